package actor_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

func Example() {
	type add struct {
		n     int
		total actor.Reply[int]
	}
	err := reactor.Options{}.Run(context.Background(), func(g *reactor.Group) error {
		counter, err := actor.Spawn(g, func(c *actor.Context[add]) actor.Handler[add] {
			total := 0
			return func(m add) {
				total += m.n
				m.total.Tell(c.Loop(), total)
			}
		})
		if err != nil {
			return err
		}
		go func() {
			defer g.Shutdown()
			fmt.Println(counter.Send(add{n: 1}))
			fmt.Println(actor.AskWait(context.Background(), counter, func(r actor.Reply[int]) add { return add{2, r} }))
		}()
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// <nil>
	// 3 <nil>
}

// run sets up a loop of its own, and returns when its actors have stopped.
func run(setup func(l *reactor.Loop) error) {
	l, err := reactor.Options{Logger: zap.NewNop()}.NewLoop()
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(setup(l), l.Run(), l.Close()); err != nil {
		log.Fatal(err)
	}
}

func ExampleAsk() {
	type measure struct {
		text   string
		length actor.Reply[int]
	}
	run(func(l *reactor.Loop) error {
		ruler, err := actor.Spawn(l, func(*actor.Context[measure]) actor.Handler[measure] {
			return func(m measure) { m.length.Tell(l, len(m.text)) }
		})
		build := func(r actor.Reply[int]) measure { return measure{"gyre", r} }
		actor.Ask(l, ruler, time.Minute, build, func(length int, err error) {
			fmt.Println(length, err)
			ruler.Stop()
		})
		return err
	})
	// Output: 4 <nil>
}

func ExampleRef() {
	run(func(l *reactor.Loop) error {
		printer, err := actor.Options[string]{Mailbox: 2}.Spawn(l, func(*actor.Context[string]) actor.Handler[string] {
			return func(text string) { fmt.Println("got", text) }
		})
		for _, text := range []string{"a", "b", "c"} {
			fmt.Println(text, printer.Tell(l, text))
		}
		printer.Watch(l, func(cause error) { fmt.Println("stopped:", cause) })
		printer.Stop()
		return err
	})
	// Output:
	// a <nil>
	// b <nil>
	// c gyre: the actor's mailbox is full
	// got a
	// got b
	// stopped: <nil>
}

// A gate sets messages aside until it is opened.
func ExampleContext() {
	run(func(l *reactor.Loop) error {
		gate, err := actor.Spawn(l, func(c *actor.Context[string]) actor.Handler[string] {
			return func(text string) {
				if text != "open" {
					fmt.Println("kept", text, c.Stash(text))
					return
				}
				c.Become(func(text string) { fmt.Println("passed", text) })
				c.Unstash()
				c.Stop()
			}
		})
		return errors.Join(err, gate.Tell(l, "a"), gate.Tell(l, "open"), gate.Tell(l, "b"))
	})
	// Output:
	// kept a <nil>
	// passed a
	// passed b
}

// A restart makes the state afresh, and keeps the messages that wait.
func ExampleSupervisor() {
	run(func(l *reactor.Loop) error {
		policy := actor.Supervisor{MaxRestarts: 1, Within: time.Hour}
		adder, err := actor.Options[int]{Supervisor: policy}.Spawn(l, func(c *actor.Context[int]) actor.Handler[int] {
			total := 0
			return func(n int) {
				if total += n; n < 0 {
					c.Fail(errors.New("negative"))
				} else {
					fmt.Println(total)
				}
			}
		})
		for _, n := range []int{1, 2, -1, 4, -1} {
			err = errors.Join(err, adder.Tell(l, n))
		}
		adder.Watch(l, func(cause error) { fmt.Println(cause) })
		return err
	})
	// Output:
	// 1
	// 3
	// 4
	// gyre: too many restarts: negative
}

func ExampleTopic() {
	run(func(l *reactor.Loop) error {
		news := actor.NewTopic[string](l)
		for _, name := range []string{"first", "second"} {
			reader, err := actor.Spawn(l, func(c *actor.Context[string]) actor.Handler[string] {
				return func(text string) {
					fmt.Println(name, "read", text)
					c.Stop()
				}
			})
			if err != nil {
				return err
			}
			news.Subscribe(reader)
		}
		return news.Tell(l, "hello")
	})
	// Output:
	// first read hello
	// second read hello
}

func ExampleLookup() {
	run(func(l *reactor.Loop) error {
		spawned, err := actor.Options[string]{Name: "log"}.Spawn(l, func(*actor.Context[string]) actor.Handler[string] { return nil })
		if err != nil {
			return err
		}
		found, err := actor.Lookup[string](l, "log")
		fmt.Println(found == spawned, err)
		spawned.Stop()
		_, err = actor.Lookup[string](l, "log")
		fmt.Println(err)
		return nil
	})
	// Output:
	// true <nil>
	// gyre: no actor has the name "log"
}
