package actor

import (
	"slices"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/shrink"
	"github.com/gyre/gyre/reactor"
)

const (
	// A loop's actors run for timeSlice, or for stepsPerSlice on a clock that stands still, before sockets and timers do.
	timeSlice     = 100 * time.Microsecond
	stepsPerSlice = 16384
	// stepsPerTurn is about how many messages one actor handles before the next has its turn.
	stepsPerTurn = 512
	// maxFuel is the most steps between two readings of the clock. A slice works up to it, in case handlers are slow.
	maxFuel = 64
	// sweepPeriod is how soon the memory of a burst is given back.
	sweepPeriod = time.Second
)

// hub runs the actors of one loop.
type hub struct {
	core *loop.Core
	loop *reactor.Loop
	_    cacheLine // whoever answers an ask reads those

	ready    queue.FIFO[loop.Task]
	sliceEnd time.Duration
	steps    int     // allowed so far in this slice
	fuel     int     // those of them that are left
	deferred bool    // it is in the pending queue, or running
	asked    *call   // what the message in hand carries
	unarmed  []*call // made since the last slice ended; nil once concluded

	couriers []courier
	toWake   []waker
	flushing bool

	pools                                      map[any]any // a *T for each (*T)(nil)
	lastNodes, lastAsks, lastBurst, lastCrates any
	toSweep                                    []sweeper
	sweeper                                    loop.Timer

	paused shrink.Map[*handles.Stream, int] // for how many mailboxes each waits
	roots  family
	shutdown
}

type (
	waker   interface{ wake() }
	sweeper interface{ sweep() (again bool) }
)

var hubs *reactor.Local[*hub]

func init() {
	hubs = reactor.NewLocal(func(l *reactor.Loop) *hub {
		h := &hub{core: loop.Of(l), loop: l, pools: map[any]any{}}
		h.sweeper.Value = loop.TaskFunc(h.sweep)
		h.awaitShutdown()
		return h
	})
}

// poolOf returns the hub's one T. Last remembers it, since the next call is likely to want the same.
func poolOf[T any](h *hub, last *any) *T {
	pool, ok := (*last).(*T)
	if !ok {
		if pool, ok = h.pools[(*T)(nil)].(*T); !ok {
			pool = new(T)
			h.pools[(*T)(nil)] = pool
		}
		*last = pool
	}
	return pool
}

// enqueue runs t among the actors' turns.
func (h *hub) enqueue(t loop.Task) {
	h.ready.Push(t)
	h.runSoon()
}

func (h *hub) runSoon() {
	if !h.deferred {
		h.deferred = true
		h.core.Defer(h)
	}
}

// post runs t on a loop, and reports false if that has closed. From is the caller's loop, or nil.
func post(from, to *reactor.Loop, t loop.Task) bool {
	if from == to {
		hubs.Get(to).enqueue(t)
		return true
	}
	if from == nil {
		return loop.Of(to).Deliver(&loop.Parcel{Task: t})
	}
	// It keeps its place behind the answers that this loop has given.
	hubs.Get(from).courierTo(to).leave()
	return loop.Of(to).DeliverFunc(func() { hubs.Get(to).enqueue(t) })
}

// Run is one slice.
func (h *hub) Run() {
	h.core.Batch((*slice)(h))
	h.wakeAll()
	for _, c := range h.unarmed {
		if c != nil {
			c.arm()
		}
	}
	h.unarmed = emptied(h.unarmed)
	if h.deferred = h.ready.Len() > 0; h.deferred {
		h.core.Defer(h)
	}
}

type slice hub

func (s *slice) Run() {
	h := (*hub)(s)
	h.sliceEnd, h.steps, h.fuel = h.core.Clock()+timeSlice, 1, 1
	for h.ready.Len() > 0 && (h.fuel > 0 || h.refuel(stepsPerSlice)) {
		before := h.steps - h.fuel
		if h.ready.Pop().Run(); h.steps-h.fuel == before {
			h.fuel-- // a turn with no message is a step too
		}
	}
}

// refuel allows some more steps, unless the slice's time is up or it has had so many.
func (h *hub) refuel(limit int) bool {
	if h.steps -= h.fuel; h.steps >= min(limit, stepsPerSlice) || h.core.Clock() >= h.sliceEnd {
		h.fuel = 0
		return false
	}
	h.fuel = min(h.steps, maxFuel)
	h.steps += h.fuel
	return true
}

// wakeLater sends what has been gathered for another loop when this slice ends, or before this loop polls.
func (h *hub) wakeLater(w waker) {
	if n := len(h.toWake); n > 0 && h.toWake[n-1] == w {
		return
	}
	h.toWake = append(h.toWake, w)
	h.flushSoon()
}

func (h *hub) flushSoon() {
	if !h.flushing {
		h.flushing = true
		h.core.BeforePoll((*flush)(h))
	}
}

type flush hub

func (h *flush) Run() {
	h.flushing = false
	(*hub)(h).wakeAll()
}

func (h *hub) wakeAll() {
	for _, w := range h.toWake {
		w.wake()
	}
	for i := range h.couriers {
		h.couriers[i].leave()
	}
	h.toWake, h.couriers = emptied(h.toWake), emptied(h.couriers)
}

// emptied keeps a slice's room for the next turn, unless a burst has made it large.
func emptied[T any](s []T) []T {
	if cap(s) > keptNodes {
		return nil
	}
	clear(s)
	return s[:0]
}

func (h *hub) sweepLater(s sweeper) {
	if h.toSweep = append(h.toSweep, s); !h.sweeper.Armed() {
		h.core.StartTimer(&h.sweeper, sweepPeriod)
	}
}

func (h *hub) sweep() {
	if h.toSweep = slices.DeleteFunc(h.toSweep, func(s sweeper) bool { return !s.sweep() }); len(h.toSweep) > 0 {
		h.core.StartTimer(&h.sweeper, sweepPeriod)
	} else {
		h.toSweep = nil
	}
}
