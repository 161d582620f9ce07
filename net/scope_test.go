package net_test

import (
	"errors"
	"io"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

func TestPanicEndsOnlyItsConnection(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.Loops = 1
		boom, causes, trace := errors.New("boom"), make(chan error, 2), t.Trace()
		g, addr := serve(t, net.ListenOptions{}, func(c *net.Stream) {
			l := c.Loop()
			c.OnClose(func(cause error) { causes <- cause })
			c.OnLine(net.Lines{}, func(line []byte) {
				if c.Write(line); string(line) != "panic" {
					return
				}
				handles.SetInterval(l, time.Hour, nil).OnClose(trace.Note("timer closed"))
				l.InRoot(func() { handles.NewAsync(l, nil) })
				reply := c.Reserve()
				c.OnPanic(func(*reactor.PanicError) {
					reply.Write([]byte(" sorry"))
					handles.SetTimeout(l, 0, trace.Note("late timer"))
				})
				handles.SetTimeout(l, 0, func() { // the scope is inherited twice over
					l.NextTick(func() {
						l.NextTick(trace.Note("tick"))
						l.SetImmediate(trace.Note("immediate"))
						panic(boom)
					})
				})
			})
		})
		bystander, victim := t.Dial(addr), t.Dial(addr)
		t.Send(victim, "panic\n")
		t.ExpectEnd(victim, "panic sorry")
		t.Must(victim.Close())
		t.WantError(looptest.Await(t, causes), boom)
		t.Send(bystander, "fine\n")
		t.Expect(bystander, "fine")
		if left := g.Resources(); left["timer"] != 0 || left["async"] != 1 {
			t.Errorf("left open: %v", left)
		}
		trace.Want("timer closed")
		t.WantPanics(1)
	})
}

func TestWritesLostBehindAReplyEndInAReset(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			c.WriteString("before")
			c.Reserve()
			c.WriteString("behind")
			c.OnData(func([]byte) int { panic("boom") })
		})
		t.Expect(s.client, "before")
		t.Send(s.client, "go")
		wantReset(t, s.client)
		if looptest.Await(t, s.closed) == nil {
			t.Error("the close has no cause")
		}
		t.WantPanics(1)
	})
}

func TestOrdinaryCloseLeavesUntiedHandles(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		fired := make(chan string, 2)
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			tied, free := handles.NewTimer(c.Loop(), func() { fired <- "tied" }), handles.NewTimer(c.Loop(), func() { fired <- "free" })
			c.Tie(tied)
			c.OnClose(func(error) {
				tied.Start(0, 0)
				free.Start(0, 0)
			})
		})
		t.Must(s.client.Close())
		if got := looptest.Await(t, fired); got != "free" {
			t.Errorf("the %s timer fired", got)
		}
	})
}

func TestBadCountFromTheDataCallbackIsAPanic(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) { c.OnData(func(b []byte) int { return len(b) + 1 }) })
		sendAll(s.client, []byte("x"))
		if _, ok := errors.AsType[*reactor.PanicError](looptest.Await(t, s.closed)); !ok {
			t.Error("the cause is no panic")
		}
		t.WantPanics(1)
	})
}

func TestShutdownLetsConnectionsSayGoodbye(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = time.Hour
		g, addr := serve(t, net.ListenOptions{}, func(c *net.Stream) {
			c.OnLine(net.Lines{}, func(line []byte) {
				c.Write(line)
				if string(line) == "polite" {
					c.OnShutdown(func() {
						handles.SetTimeout(c.Loop(), 30*time.Millisecond, func() {
							c.WriteString("bye")
							c.Close()
						})
					})
				}
			})
		})
		polite, plain := t.Dial(addr), t.Dial(addr)
		t.Send(polite, "polite\n")
		t.Send(plain, "plain\n")
		t.Expect(polite, "polite")
		t.Expect(plain, "plain")
		g.Shutdown()
		t.ExpectEnd(plain, "")
		t.ExpectEnd(polite, "bye")
		t.Must(errors.Join(plain.Close(), polite.Close(), g.Wait()))
	})
}

func TestShutdownAnswersTheInputThatHasArrived(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = time.Hour
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			echo(c)
			c.Pause()
			c.Loop().OnShutdown(func() { handles.SetTimeout(c.Loop(), 50*time.Millisecond, c.Resume) })
		})
		t.Send(s.client, "waiting")
		t.Eventually("it has arrived", func() bool { return s.Stats().BytesRead > 0 })
		s.Shutdown()
		t.ExpectEnd(s.client, "waiting")
	})
}

func TestShutdownLetsAProducerFinish(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = time.Hour
		data := looptest.Noise(11, 24<<20)
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			rest := data
			produce := func() {
				for ; len(rest) > 0 && !c.Full(); rest = rest[1<<16:] {
					c.Write(rest[:1<<16])
				}
			}
			c.OnDrain(produce)
			produce()
		})
		s.Shutdown()
		time.Sleep(50 * time.Millisecond) // for a sweep or two
		t.ExpectEnd(s.client, string(data))
	})
}

func TestShutdownAbortsAtItsDeadline(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = 50 * time.Millisecond
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) { c.Write(make([]byte, 60<<20)) })
		s.Shutdown()
		t.Must(s.Wait())
		s.wantCause(t, reactor.ErrClosed)
		wantReset(t, s.client)
	})
}

func TestClosingALoopDeliversWhatWasWritten(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, data := t.Loop(), looptest.Noise(8, 10<<20)
		ln, err := net.Listen(l, "tcp", "127.0.0.1:0", func(c *net.Stream) {
			c.Write(data)
			l.Stop()
		})
		t.Must(err)
		client, got := t.Dial(ln.Addr()), make(chan []byte, 1)
		go func() {
			b, _ := io.ReadAll(client)
			_ = client.Close()
			got <- b
		}()
		t.Must(errors.Join(l.Run(), l.Close()))
		if b := looptest.Await(t, got); string(b) != string(data) {
			t.Errorf("%d bytes arrived", len(b))
		}
	})
}
