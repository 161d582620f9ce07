package bench

import (
	"context"
	"errors"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

// onGroup runs work on a goroutine beside a group with a loop for each core.
func onGroup(work func(t *Trial, first, last *reactor.Loop) error) func(*Trial) error {
	return func(t *Trial) error {
		outcome := make(chan error, 1)
		err := reactor.Options{Loops: t.Cores}.Run(context.Background(), func(g *reactor.Group) error {
			go func() {
				defer g.Shutdown()
				outcome <- work(t, g.Loops()[0], g.Loops()[t.Cores-1])
			}()
			return nil
		})
		if err != nil {
			return err
		}
		return <-outcome
	}
}

func gyreRing(t *Trial, l *reactor.Loop) (err error) {
	ring := make([]actor.Ref[int], t.Count)
	var inFlight int
	var refused error
	for i := 0; i < len(ring) && err == nil; i++ {
		ring[i], err = actor.Options[int]{Mailbox: t.Pipeline}.Spawn(l, func(*actor.Context[int]) actor.Handler[int] {
			next := ring[(i+1)%len(ring)]
			return func(hops int) {
				if hops > 1 {
					if err := next.Tell(l, hops-1); err != nil {
						refused = err
						l.Stop()
					}
				} else if inFlight--; inFlight == 0 {
					l.Stop()
				}
			}
		})
	}
	if err != nil {
		return err
	}
	return t.Repeat(RingHops, func() error {
		for inFlight = 0; inFlight < t.Pipeline; inFlight++ {
			if err := ring[inFlight%len(ring)].Tell(l, RingHops/t.Pipeline); err != nil {
				return err
			}
		}
		err := l.Run()
		return errors.Join(err, refused)
	})
}

func gyreRingAcross(t *Trial, first, last *reactor.Loop) error {
	ring, finished := make([]actor.Ref[int], t.Count), make(chan error, t.Pipeline)
	for i := range ring {
		l := [...]*reactor.Loop{first, last}[i%2]
		var err error
		ring[i], err = actor.Spawn(l, func(*actor.Context[int]) actor.Handler[int] {
			next := &ring[(i+1)%len(ring)]
			return func(hops int) {
				if hops == 1 {
					finished <- nil
				} else if err := next.Tell(l, hops-1); err != nil {
					finished <- err
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return t.Repeat(RingHops, func() (err error) {
		for token := 0; token < t.Pipeline && err == nil; token++ {
			err = ring[token%len(ring)].Send(RingHops / t.Pipeline)
		}
		for token := 0; token < t.Pipeline && err == nil; token++ {
			err = <-finished
		}
		return err
	})
}

// spawnAdder makes the receiver of a scenario of many to one. It reports the total of each batch.
func spawnAdder(t *Trial, l *reactor.Loop, totals chan<- int64) (actor.Ref[int], error) {
	return actor.Options[int]{Mailbox: StreamCapacity}.Spawn(l, func(*actor.Context[int]) actor.Handler[int] {
		senders, each := t.Senders()
		var total int64
		count := 0
		return func(n int) {
			total += int64(n)
			if count++; count == senders*each {
				totals <- total
				total, count = 0, 0
			}
		}
	})
}

func gyreStream(t *Trial, first, last *reactor.Loop) error {
	totals := make(chan int64, 1)
	adder, err := spawnAdder(t, last, totals)
	if err != nil {
		return err
	}
	producer, err := actor.Spawn(first, func(*actor.Context[int]) actor.Handler[int] {
		var sent, count int
		var produce func()
		produce = func() {
			for sent < count && adder.TellOrWait(first, sent+1, produce) == nil {
				sent++
			}
		}
		return func(n int) {
			sent, count = 0, n
			produce()
		}
	})
	if err != nil {
		return err
	}
	return t.Repeat(t.Count, func() error {
		if err := producer.Send(t.Count); err != nil {
			return err
		}
		return t.CheckSum(<-totals)
	})
}

func gyreFanIn(t *Trial, _, last *reactor.Loop) error {
	senders, each := t.Senders()
	totals, failures := make(chan int64, 1), make(chan error, senders)
	adder, err := spawnAdder(t, last, totals)
	if err != nil {
		return err
	}
	return t.Repeat(senders*each, func() error {
		for range senders {
			go func() {
				for n := range each {
					if err := adder.SendWait(context.Background(), n+1); err != nil {
						failures <- err
						return
					}
				}
			}()
		}
		select {
		case total := <-totals:
			return t.CheckSum(total)
		case err := <-failures:
			return err
		}
	})
}

// spawnCounters returns once an actor has started for each Ref.
func spawnCounters(l *reactor.Loop, refs []actor.Ref[int]) (err error) {
	started := 0
	counter := func(*actor.Context[int]) actor.Handler[int] {
		if started++; started == len(refs) {
			l.Stop()
		}
		total := 0
		return func(n int) { total += n }
	}
	for i := range refs {
		if refs[i], err = actor.Spawn(l, counter); err != nil {
			return err
		}
	}
	return l.Run()
}

func gyreSpawn(t *Trial, l *reactor.Loop) error {
	refs := make([]actor.Ref[int], t.Count)
	return t.Repeat(t.Count, func() error {
		if err := spawnCounters(l, refs); err != nil {
			return err
		}
		for _, ref := range refs {
			ref.Stop()
		}
		return l.Run() // until the last has stopped
	})
}

func gyreIdle(t *Trial, l *reactor.Loop) error {
	refs := make([]actor.Ref[int], t.Count)
	return t.Footprint(func() error { return spawnCounters(l, refs) })
}
