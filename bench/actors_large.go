package bench

import (
	"errors"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/reactor"
)

// Large is a message that is passed by value.
type Large[Padding any] struct {
	N       int64
	Padding Padding
}

// Padding256B brings a [Large] to 256 bytes.
type Padding256B [256 - 8]byte

// Padding4KiB brings a [Large] to 4 KiB.
type Padding4KiB [4096 - 8]byte

func gyreLargeRing[P any](t *Trial, l *reactor.Loop) (err error) {
	ring := make([]actor.Ref[Large[P]], t.Count)
	var inFlight int
	var refused error
	for i := 0; i < len(ring) && err == nil; i++ {
		ring[i], err = actor.Spawn(l, func(*actor.Context[Large[P]]) actor.Handler[Large[P]] {
			next := ring[(i+1)%len(ring)]
			return func(m Large[P]) {
				if m.N--; m.N == 0 {
					inFlight--
				} else if err := next.Tell(l, m); err != nil {
					refused, inFlight = err, 0
				}
				if inFlight == 0 {
					l.Stop()
				}
			}
		})
	}
	if err != nil {
		return err
	}
	return t.Repeat(LargeHops, func() error {
		for inFlight = 0; inFlight < t.Pipeline; inFlight++ {
			refused = errors.Join(refused, ring[inFlight%len(ring)].Tell(l, Large[P]{N: int64(LargeHops / t.Pipeline)}))
		}
		return errors.Join(l.Run(), refused)
	})
}

func channelLargeRing[P any](t *Trial) error {
	ring, finished := make([]chan Large[P], t.Count), make(chan struct{}, t.Pipeline)
	for i := range ring {
		ring[i] = make(chan Large[P], t.Pipeline)
	}
	for i := range ring {
		go func(inbox, next chan Large[P]) {
			for m := range inbox {
				if m.N--; m.N == 0 {
					finished <- struct{}{}
				} else {
					next <- m
				}
			}
		}(ring[i], ring[(i+1)%len(ring)])
	}
	return t.Repeat(LargeHops, func() error {
		for token := range t.Pipeline {
			ring[token%len(ring)] <- Large[P]{N: int64(LargeHops / t.Pipeline)}
		}
		for range t.Pipeline {
			<-finished
		}
		return nil
	})
}

func gyreLargeStream[P any](t *Trial, first, last *reactor.Loop) error {
	totals := make(chan int64, 1)
	adder, err := actor.Options[Large[P]]{Mailbox: LargeCapacity}.Spawn(last, func(*actor.Context[Large[P]]) actor.Handler[Large[P]] {
		var total int64
		return func(m Large[P]) {
			if total += m.N; m.N == int64(t.Count) {
				totals <- total
				total = 0
			}
		}
	})
	if err != nil {
		return err
	}
	var next Large[P]
	var produce func()
	produce = func() {
		for next.N <= int64(t.Count) && adder.TellOrWait(first, next, produce) == nil {
			next.N++
		}
	}
	return t.Repeat(t.Count, func() error {
		err := first.Post(func() {
			next.N = 1
			produce()
		})
		if err != nil {
			return err
		}
		return t.CheckSum(<-totals)
	})
}

func channelLargeStream[P any](t *Trial) error {
	inbox := make(chan Large[P], LargeCapacity)
	return t.Repeat(t.Count, func() error {
		go func() {
			for next := (Large[P]{N: 1}); next.N <= int64(t.Count); next.N++ {
				inbox <- next
			}
		}()
		var total int64
		for range t.Count {
			total += (<-inbox).N
		}
		return t.CheckSum(total)
	})
}
