package main

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/scheduler"

	"github.com/gyre/gyre/bench"
)

const protoTimeout = 5 * time.Second

func spawnFor[M any](root *actor.RootContext, handle func(actor.Context, M)) *actor.PID {
	return root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		if m, ok := c.Message().(M); ok {
			handle(c, m)
		}
	}))
}

// protoLargeRing passes its messages by value, as the scenario asks, so each is copied into an interface.
func protoLargeRing[P any](t *bench.Trial, root *actor.RootContext) error {
	ring, finished := make([]*actor.PID, t.Count), make(chan struct{}, t.Pipeline)
	for i := range ring {
		next := &ring[(i+1)%len(ring)]
		ring[i] = spawnFor(root, func(c actor.Context, m bench.Large[P]) {
			if m.N--; m.N > 0 {
				c.Send(*next, m)
			} else {
				finished <- struct{}{}
			}
		})
	}
	return t.Repeat(bench.LargeHops, func() error {
		for token := range t.Pipeline {
			root.Send(ring[token%len(ring)], bench.Large[P]{N: int64(bench.LargeHops / t.Pipeline)})
		}
		for range t.Pipeline {
			<-finished
		}
		return nil
	})
}

func protoLargeStream[P any](t *bench.Trial, root *actor.RootContext) error {
	var total int64
	totals := make(chan int64, 1)
	adder := spawnFor(root, func(_ actor.Context, m bench.Large[P]) {
		if total += m.N; m.N == int64(t.Count) {
			totals <- total
			total = 0
		}
	})
	return t.Repeat(t.Count, func() error {
		for next := (bench.Large[P]{N: 1}); next.N <= int64(t.Count); next.N++ {
			root.Send(adder, next)
		}
		return t.CheckSum(<-totals)
	})
}

func checkProtoAnswer(question int, answer any, err error) error {
	if err != nil {
		return err
	}
	return bench.CheckAnswer(question, *answer.(*int), nil)
}

func protoAskWait(t *bench.Trial, root *actor.RootContext) error {
	server := spawnProtoAnswerer(root)
	askers, each := t.Senders()
	return t.Repeat(askers*each, func() error {
		return t.EachSender(func() func(int) error {
			question := new(int)
			return func(n int) error {
				*question = n
				answer, err := root.RequestFuture(server, question, protoTimeout).Result()
				return checkProtoAnswer(n, answer, err)
			}
		})
	})
}

func protoAskPromise(t *bench.Trial, root *actor.RootContext) error {
	server, outcome := spawnProtoAnswerer(root), make(chan error, 1)
	var ask func(c actor.Context, n *int)
	ask = func(c actor.Context, n *int) {
		question := *n
		c.ReenterAfter(c.RequestFuture(server, n, protoTimeout), func(answer any, err error) {
			if err = checkProtoAnswer(question, answer, err); err != nil || *n == t.Count {
				outcome <- err
			} else {
				ask(c, n)
			}
		})
	}
	client := spawnFor(root, ask)
	return t.Repeat(t.Count, func() error {
		root.Send(client, new(int))
		return <-outcome
	})
}

// protoTopic sends to each subscriber itself, which is faster than a broadcast router or the event stream.
func protoTopic(t *bench.Trial, root *actor.RootContext) error {
	var caughtUp sync.WaitGroup
	subscribers := make([]*actor.PID, t.Count)
	for i := range subscribers {
		handle := t.Subscriber(&caughtUp)
		subscribers[i] = spawnFor(root, func(_ actor.Context, n int) { handle(n) })
	}
	return t.RepeatPublishing(&caughtUp, func(n int) error {
		message := any(n)
		for _, subscriber := range subscribers {
			root.Send(subscriber, message)
		}
		return nil
	})
}

func protoLookup(t *bench.Trial, root *actor.RootContext) error {
	registry, props := root.ActorSystem().ProcessRegistry, actor.PropsFromFunc(func(actor.Context) {})
	find := func(name string) (actor.Process, error) {
		if process, ok := registry.GetLocal(name); ok {
			return process, nil
		}
		return nil, errors.New("no such name")
	}
	return bench.RepeatLookups(t, func(name string) (actor.Process, error) {
		if _, err := root.SpawnNamed(props, name); err != nil {
			return nil, err
		}
		return find(name)
	}, find)
}

type alwaysRestart struct{}

func (alwaysRestart) HandleFailure(_ *actor.ActorSystem, s actor.Supervisor, child *actor.PID, _ *actor.RestartStatistics, _, _ any) {
	s.RestartChildren(child)
}

// protoRestart records no stack, which Proto.Actor does not by default.
func protoRestart(t *bench.Trial, root *actor.RootContext) error {
	survived := make(chan struct{})
	fragile := root.WithGuardian(alwaysRestart{}).Spawn(actor.PropsFromFunc(func(c actor.Context) {
		if harmful, ok := c.Message().(bool); harmful {
			panic("on purpose")
		} else if ok {
			survived <- struct{}{}
		}
	}))
	return t.Repeat(t.Count, func() error {
		for n := t.Count; n >= 0; n-- {
			root.Send(fragile, n > 0)
		}
		<-survived
		return nil
	})
}

func protoTimers(t *bench.Trial, root *actor.RootContext) error {
	var waiting sync.WaitGroup
	pids, timers := make([]*actor.PID, t.Count), scheduler.NewTimerScheduler(root)
	for i := range pids {
		pids[i] = spawnFor(root, func(c actor.Context, delayed bool) {
			if delayed {
				waiting.Done()
			} else {
				timers.SendOnce(bench.ActorDelay, c.Self(), true)
			}
		})
	}
	return t.Repeat(t.Count, func() error {
		waiting.Add(len(pids))
		for _, pid := range pids {
			root.Send(pid, false)
		}
		waiting.Wait()
		return nil
	})
}

// protoTCP has a goroutine for each connection, since Proto.Actor has no sockets. A channel is faster than a future.
func protoTCP(t *bench.Trial, root *actor.RootContext) error {
	type request struct {
		body  []byte
		reply chan []byte
	}
	service := spawnFor(root, func(_ actor.Context, r *request) { r.reply <- r.body })
	listener, err := net.Listen("tcp", bench.ListenAddress)
	if err != nil {
		return err
	}
	t.Listening(listener.Addr().String())
	for {
		c, err := listener.Accept()
		if err != nil {
			return fmt.Errorf("accept: %w", err)
		}
		go func() {
			defer c.Close()
			buffer, r := make([]byte, max(t.Size*t.Pipeline, 1<<10)), &request{reply: make(chan []byte, 1)}
			for n, err := c.Read(buffer); err == nil; n, err = c.Read(buffer) {
				r.body = buffer[:n]
				root.Send(service, r)
				_, _ = c.Write(<-r.reply) // the next Read reports a failure
			}
		}()
	}
}
