package handles_test

import (
	"fmt"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// runLoop calls setup on a new loop, and runs that until it has nothing left to do.
func runLoop(setup func(l *reactor.Loop)) {
	l := orExit(reactor.Options{}.NewLoop())
	defer l.Close()
	setup(l)
	if err := l.Run(); err != nil {
		log.Print(err)
	}
}

func orExit[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// connect makes one connection on loopback, and gives each end to its function.
func connect(l *reactor.Loop, server, client func(*handles.Stream)) {
	ln := orExit(net.Listen(l, "tcp", "127.0.0.1:0", server))
	net.Dial(l, "tcp", ln.Addr().String(), func(c *handles.Stream, err error) {
		client(orExit(c, err))
		c.Tie(ln)
	})
}

func printLines(c *handles.Stream) {
	c.OnLine(handles.Lines{}, func(line []byte) { fmt.Printf("%s\n", line) })
}

func ExampleTimer() {
	runLoop(func(l *reactor.Loop) {
		var timer *handles.Timer
		left := 3
		timer = handles.NewTimer(l, func() {
			fmt.Println(left)
			if left--; left == 0 {
				timer.Stop()
			}
		})
		timer.Start(0, time.Millisecond)
	})
	// Output:
	// 3
	// 2
	// 1
}

func ExampleSetTimeout() {
	runLoop(func(l *reactor.Loop) {
		giveUp := handles.SetTimeout(l, time.Hour, func() { fmt.Println("too late") })
		handles.SetTimeout(l, time.Millisecond, func() {
			fmt.Println("in time")
			giveUp.Stop()
		})
	})
	// Output: in time
}

func ExampleHook() {
	runLoop(func(l *reactor.Loop) {
		prepare := handles.NewPrepare(l, func() { fmt.Println("before the poll") })
		var check *handles.Hook
		check = handles.NewCheck(l, func() {
			fmt.Println("after the immediates")
			prepare.Stop() // or both would run in every iteration
			check.Stop()
		})
		l.SetImmediate(func() { fmt.Println("immediate") })
	})
	// Output:
	// before the poll
	// immediate
	// after the immediates
}

func ExampleAsync() {
	runLoop(func(l *reactor.Loop) {
		var percent atomic.Int32
		var progress *handles.Async
		progress = handles.NewAsync(l, func() { // once for any number of sends that come together
			if percent.Load() == 100 {
				fmt.Println("finished")
				progress.Close()
			}
		})
		go func() {
			for range 100 {
				percent.Add(1)
				progress.Send()
			}
		}()
	})
	// Output: finished
}

func ExampleStream() {
	runLoop(func(l *reactor.Loop) {
		connect(l, func(c *handles.Stream) {
			c.OnData(func(b []byte) int {
				if len(b) < 3 {
					return 0 // these bytes come again, in front of the next
				}
				fmt.Printf("record %s\n", b[:3])
				return 3
			})
			c.OnEnd(func(rest []byte) {
				fmt.Printf("left over: %s\n", rest)
				c.Close()
			})
			c.OnClose(func(cause error) { fmt.Println("closed:", cause) })
		}, func(c *handles.Stream) {
			c.WriteString("onetwoth")
			c.CloseWrite()
		})
	})
	// Output:
	// record one
	// record two
	// left over: th
	// closed: <nil>
}

func ExampleFrames() {
	format := handles.Frames{Prefix: 2}
	runLoop(func(l *reactor.Loop) {
		connect(l, func(c *handles.Stream) {
			c.WriteFrame(format, []byte("any\nbytes"))
			c.Close()
		}, func(c *handles.Stream) {
			c.OnFrame(format, func(message []byte) { fmt.Printf("%q\n", message) })
		})
	})
	// Output: "any\nbytes"
}

func ExampleReply() {
	runLoop(func(l *reactor.Loop) {
		connect(l, func(c *handles.Stream) {
			slow := c.Reserve()
			handles.SetTimeout(l, time.Millisecond, func() {
				fmt.Fprintln(slow, "reserved first")
				slow.Finish()
			})
			c.WriteString("written first\n")
			c.Close() // after both
		}, printLines)
	})
	// Output:
	// reserved first
	// written first
}

func ExampleReference() {
	runLoop(func(l *reactor.Loop) {
		connect(l, func(c *handles.Stream) {
			ref := c.Reference() // c itself may be used only on its loop
			go func() {
				fmt.Fprintln(ref, "from another goroutine")
				ref.Close()
			}()
		}, printLines)
	})
	// Output: from another goroutine
}

func ExampleCopy() {
	r, w, err := os.Pipe()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintln(w, "from a pipe to a socket")
	w.Close()

	runLoop(func(l *reactor.Loop) {
		connect(l, func(c *handles.Stream) {
			handles.Copy(c, orExit(handles.OpenStream(l, r)), func(err error) {
				if err != nil {
					c.Abort()
				}
				c.Close()
			})
		}, printLines)
	})
	// Output: from a pipe to a socket
}
