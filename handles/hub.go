package handles

import (
	"time"

	"github.com/gyre/gyre/internal/buffer"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/slots"
	"github.com/gyre/gyre/reactor"
)

const (
	// sendsPerTurn spreads a broadcast over several turns, so that it holds up no timer and overflows no ring.
	sendsPerTurn = 1024
	// sweepPeriod is how often a draining loop looks for streams that can be closed.
	sweepPeriod = 20 * time.Millisecond
)

// hub is what all the streams of one loop share.
type hub struct {
	core      *loop.Core
	answering *Stream // whose input is being delivered
	pool      buffer.Pool
	quiet     traffic
	spare     []*traffic
	published int // the part of Core.Buffered that is this loop's
	step      int // how far that may be out

	dirty       queue.FIFO[*Stream] // have output for this turn's flush
	flushQueued bool
	flushed     queue.FIFO[*Stream] // were in the last flush

	// The latest run of direct sends: by one callback, to one stream.
	streak      *Stream
	streakCall  int64
	streakBytes int

	loop       *reactor.Loop
	streams    slots.Table[Stream]
	sweeper    loop.Timer
	drainBegan time.Duration
}

var hubs *reactor.Local[*hub]

func init() { hubs = reactor.NewLocal(newHub) } // as an initialiser it would be a cycle

func newHub(l *reactor.Loop) *hub {
	c := loop.Of(l)
	h := &hub{core: c, loop: l, step: int(min(c.Budget/64, 256<<10))}
	h.sweeper.Value = loop.TaskFunc(h.sweep)
	c.AtShutdown(func() {
		h.drainBegan = c.Clock()
		c.Defer(h.sweeper.Value) // after the loop's other shutdown callbacks
	})
	return h
}

func (h *hub) markDirty(s *Stream) {
	s.flags |= dirty
	h.dirty.Push(s)
	h.flushSoon()
}

func (h *hub) flushSoon() {
	if !h.flushQueued {
		h.flushQueued = true
		h.core.BeforePoll((*hubFlush)(h))
	}
}

type hubFlush hub

func (h *hubFlush) Run() {
	for h.dirty.Len() > 0 && h.flushed.Len() < sendsPerTurn {
		if s := h.dirty.Pop(); s.flush() {
			h.flushed.Push(s)
		}
	}
	h.flushQueued = false
	if h.flushed.Len() > 0 {
		h.core.Defer((*hubReview)(h))
	}
}

// hubReview runs after the poll. Nearly every send has completed by then, and only the rest need a deadline.
type hubReview hub

func (h *hubReview) Run() {
	for h.flushed.Len() > 0 {
		if s := h.flushed.Pop(); s.is(sending) {
			s.watchOutput()
		}
	}
	if h.dirty.Len() > 0 {
		(*hub)(h).flushSoon()
	}
}

func (h *hub) allowDirect(s *Stream, size int) bool {
	if call := h.core.Metrics.Calls.Load(); h.streak != s || h.streakCall != call {
		h.streak, h.streakCall, h.streakBytes = s, call, 0
	}
	if h.streakBytes >= directStreakBytes {
		return false
	}
	h.streakBytes += size
	return true
}

func (h *hub) keepSweeping() {
	if !h.sweeper.Armed() {
		h.core.StartTimer(&h.sweeper, sweepPeriod)
	}
}

// sweep tells streams of the shutdown, and closes those that have no callback for it: an accepted one when it has
// handled its input, a dialled one when no accepted one could still need it, and either when half the time has gone.
// It leaves a producer to finish.
func (h *hub) sweep() {
	late := h.core.Clock()-h.drainBegan >= h.core.DrainTimeout/2
	serving := false
	for s := range h.streams.All() {
		switch {
		case s.is(closing):
		case s.hasShutdownCallback():
			if !s.is(toldOfShutdown) {
				s.flags |= toldOfShutdown
				s.handle.Call(s.cold.onShutdown)
			}
		case s.producing(): // a FIN would pass half a transfer off as whole; the deadline's reset does not
		case late || !s.is(dialled) && s.caughtUp():
			s.closeWith(nil)
		}
		serving = serving || !s.is(dialled|finSent|finished)
	}
	for s := range h.streams.All() {
		if !serving && !s.is(closing) && !s.hasShutdownCallback() && !s.producing() && s.caughtUp() {
			s.closeWith(nil)
		}
		if !s.is(closing) {
			h.keepSweeping()
		}
	}
}

func (s *Stream) hasShutdownCallback() bool { return s.cold != nil && s.cold.onShutdown != nil }

// producing reports whether a callback is waiting for output to leave, and so may write more.
func (s *Stream) producing() bool {
	c := s.cold
	return c != nil && !s.is(outputEnded) && (c.onDrain != nil && s.is(wrote) || c.marks != nil && c.marks.Len() > 0)
}

// caughtUp reports whether all the input that has arrived has been dealt with, or nobody listens for it.
func (s *Stream) caughtUp() bool {
	if !s.listens() {
		return true
	}
	if s.is(paused) && !s.is(endReported|outputEnded) { // it is working on an answer
		return false
	}
	if s.input != nil && (s.is(inputHeld) || s.is(scheduled)) {
		return false
	}
	unread, _ := s.origin.network.Backlog(s.socket.FD)
	return unread == 0
}
