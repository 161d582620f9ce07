package main

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/gyre/gyre/bench"
)

// Messages are pointers that are made once, so that Proto.Actor pays nothing to put them in an interface.
// Its mailboxes are the default, unbounded ones, which are its fastest.
func init() {
	for work, run := range map[string]func(*bench.Trial, *actor.RootContext) error{
		"ring-across": protoRing, "ask-across": protoAsk, "ask-wait": protoAskWait, "ask-promise": protoAskPromise,
		"ring-256b": protoLargeRing[bench.Padding256B], "ring-4kib": protoLargeRing[bench.Padding4KiB],
		"stream-256b": protoLargeStream[bench.Padding256B], "stream-4kib": protoLargeStream[bench.Padding4KiB],
		"topic": protoTopic, "lookup": protoLookup, "restart": protoRestart, "actor-timers": protoTimers, "actor-tcp": protoTCP,
		"ring": protoRing, "actor-stream": protoFanIn, "fan-in": protoFanIn, "ask": protoAsk, "spawn": protoSpawn, "idle-actor": protoIdle,
	} {
		rivals = append(rivals, bench.Contender{Work: work, Name: "protoactor", Run: func(t *bench.Trial) error {
			quiet := actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) })
			return run(t, actor.NewActorSystem(quiet).Root)
		}})
	}
}

func protoRing(t *bench.Trial, root *actor.RootContext) error {
	ring, finished := make([]*actor.PID, t.Count), make(chan struct{}, t.Pipeline)
	for i := range ring {
		next := &ring[(i+1)%len(ring)]
		ring[i] = root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
			if hops, ok := c.Message().(*int); !ok {
				return
			} else if *hops--; *hops > 0 {
				c.Send(*next, hops)
			} else {
				finished <- struct{}{}
			}
		}))
	}
	tokens := make([]int, t.Pipeline)
	return t.Repeat(bench.RingHops, func() error {
		for i := range tokens {
			tokens[i] = bench.RingHops / t.Pipeline
			root.Send(ring[i%len(ring)], &tokens[i])
		}
		for range tokens {
			<-finished
		}
		return nil
	})
}

func protoFanIn(t *bench.Trial, root *actor.RootContext) error {
	senders, each := t.Senders()
	numbers, totals := make([]int, each), make(chan int64, 1)
	for i := range numbers {
		numbers[i] = i + 1
	}
	var total int64
	count := 0
	adder := root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		if n, ok := c.Message().(*int); ok {
			total += int64(*n)
			if count++; count == senders*each {
				totals <- total
				total, count = 0, 0
			}
		}
	}))
	return t.Repeat(senders*each, func() error {
		for range senders {
			go func() {
				for i := range numbers {
					root.Send(adder, &numbers[i])
				}
			}()
		}
		return t.CheckSum(<-totals)
	})
}

func spawnProtoAnswerer(root *actor.RootContext) *actor.PID {
	return root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		if n, ok := c.Message().(*int); ok {
			*n++
			c.Respond(n)
		}
	}))
}

// protoAsk uses Request and Respond between two actors. That has no timeout, and is faster than a future.
func protoAsk(t *bench.Trial, root *actor.RootContext) error {
	type begin struct{}
	chains, each := t.Senders()
	server, outcomes := spawnProtoAnswerer(root), make(chan struct{}, chains)
	client := root.Spawn(actor.PropsFromFunc(func(c actor.Context) {
		switch m := c.Message().(type) {
		case begin:
			c.Request(server, new(int))
		case *int:
			if *m == each {
				outcomes <- struct{}{}
			} else {
				c.Request(server, m)
			}
		}
	}))
	return t.Repeat(chains*each, func() error {
		for range chains {
			root.Send(client, begin{})
		}
		for range chains {
			<-outcomes
		}
		return nil
	})
}

type protoCounter struct {
	total int
	life  *sync.WaitGroup // told of the start and of the stop
}

func (a *protoCounter) Receive(c actor.Context) {
	switch m := c.Message().(type) {
	case *actor.Started, *actor.Stopped:
		a.life.Done()
	case *int:
		a.total += *m
	}
}

func spawnProtoCounters(root *actor.RootContext, pids []*actor.PID, life *sync.WaitGroup) {
	props := actor.PropsFromProducer(func() actor.Actor { return &protoCounter{life: life} })
	life.Add(len(pids))
	for i := range pids {
		pids[i] = root.Spawn(props)
	}
	life.Wait()
}

func protoSpawn(t *bench.Trial, root *actor.RootContext) error {
	pids := make([]*actor.PID, t.Count)
	return t.Repeat(t.Count, func() error {
		var life sync.WaitGroup
		spawnProtoCounters(root, pids, &life)
		life.Add(len(pids))
		for _, pid := range pids {
			root.Stop(pid)
		}
		life.Wait()
		return nil
	})
}

func protoIdle(t *bench.Trial, root *actor.RootContext) error {
	pids := make([]*actor.PID, t.Count)
	return t.Footprint(func() error {
		// A few at a time, or the goroutines of a burst, which Go never frees, would count as the actors'.
		for few := range slices.Chunk(pids, 100) {
			spawnProtoCounters(root, few, new(sync.WaitGroup))
		}
		return nil
	})
}
