//go:build unix

package handles_test

import (
	"fmt"
	"log"
	"os"
	"syscall"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
)

func ExampleSignal() {
	runLoop(func(l *reactor.Loop) {
		var reload *handles.Signal
		reload = handles.NewSignal(l, func(s os.Signal) {
			fmt.Println(s)
			reload.Close()
		}, syscall.SIGHUP)
		if err := syscall.Kill(os.Getpid(), syscall.SIGHUP); err != nil {
			log.Fatal(err)
		}
	})
	// Output: hangup
}

func ExamplePoll() {
	r, w, err := os.Pipe() // as if another library owned it
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	defer w.Close()

	runLoop(func(l *reactor.Loop) {
		var poll *handles.Poll
		poll = handles.NewPoll(l, r.Fd(), func(events handles.PollEvents, err error) {
			fmt.Println("readable:", events&handles.Readable != 0, err)
			poll.Close()
		})
		if err := poll.Start(handles.Readable); err != nil {
			log.Fatal(err)
		}
		fmt.Fprint(w, "x")
	})
	// Output: readable: true <nil>
}

func ExampleProcess_sortingChild() {
	runLoop(func(l *reactor.Loop) {
		command := handles.Command{Name: "sort", Stdin: handles.Piped(), Stdout: handles.Piped()}
		p := orExit(handles.Spawn(l, command, func(err error) { fmt.Println("done:", err) }))
		printLines(p.Stdout)
		p.Stdin.WriteString("pear\napple\n")
		p.Stdin.Close()
	})
	// Output:
	// apple
	// pear
	// done: <nil>
}

// This needs a terminal, so it has no output to check.
func ExampleTTY() {
	runLoop(func(l *reactor.Loop) {
		tty := orExit(handles.OpenTTY(l, os.Stdin))
		tty.OnData(func(keys []byte) int {
			fmt.Printf("you pressed %q\r\n", keys)
			tty.Close() // which restores the mode
			return len(keys)
		})
		if err := tty.SetRaw(true); err != nil {
			log.Fatal(err)
		}
	})
}
