package handles

import (
	"cmp"
	"slices"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// account follows a change in the memory that the loop's streams hold. It may abort any of them.
func (h *hub) account() {
	lent := h.pool.Lent()
	h.core.Metrics.Buffered.Set(int64(lent))
	if drift := lent - h.published; drift > h.step || drift < -h.step {
		h.enforceBudget()
	}
}

// publish brings the group's total up to date, and returns it.
func (h *hub) publish() int64 {
	lent := h.pool.Lent()
	h.core.Metrics.Buffered.Set(int64(lent))
	if lent == h.published {
		return h.core.Buffered.Load()
	}
	drift := lent - h.published
	h.published = lent
	return h.core.Buffered.Add(int64(drift))
}

func (h *hub) enforceBudget() {
	c := h.core
	total := h.publish()
	if total <= c.Budget {
		return
	}
	// One callback can write without end, and the survey cannot run until it returns.
	if surplus := int64(h.published) - c.Budget/int64(len(c.Cores)); total-c.Budget > c.Budget/2 && surplus > 0 {
		for _, victim := range largest(h.holders(nil), min(total-c.Budget, surplus)) {
			victim.stream.abort(ErrMemoryBudget)
		}
	}
	if c.Reclaiming.CompareAndSwap(false, true) {
		reclaim(h.loop.Group().Loops(), c.Shared)
	}
}

// reclaim surveys every loop, and then goes round again to abort the group's largest holders.
func reclaim(loops []*reactor.Loop, group *loop.Shared) {
	var holders []holder
	visit(loops, func(h *hub) {
		h.publish()
		holders = h.holders(holders)
	}, func() {
		var victims []holder
		if excess := group.Buffered.Load() - group.Budget; excess > 0 {
			victims = largest(holders, excess+group.Budget/16) // with some slack, so that surveys stay rare
		}
		visit(loops, func(h *hub) {
			for _, victim := range victims {
				if victim.hub == h && victim.stream.footprint() > 0 {
					victim.stream.abort(ErrMemoryBudget)
				}
			}
		}, func() { group.Reclaiming.Store(false) })
	})
}

// visit runs fn on each open loop in turn, and then done on the last.
func visit(loops []*reactor.Loop, fn func(*hub), done func()) {
	if len(loops) == 0 {
		done()
		return
	}
	next := func() { visit(loops[1:], fn, done) }
	delivered := loop.Of(loops[0]).DeliverFunc(func() {
		fn(hubs.Get(loops[0]))
		next()
	})
	if !delivered {
		next()
	}
}

type holder struct {
	hub    *hub // other loops cannot ask the stream, whose origin changes with a loan
	stream *Stream
	bytes  int64
}

func (h *hub) holders(list []holder) []holder {
	for s := range h.streams.All() {
		if bytes := s.footprint(); bytes > 0 {
			list = append(list, holder{h, s, int64(bytes)})
		}
	}
	return list
}

func (s *Stream) footprint() int {
	if s.is(finished) {
		return 0
	}
	return s.input.Cap() + s.output.Cap() + s.unsent() - int(s.queued) + s.transit()
}

// largest returns the fewest holders that together hold the given number of bytes.
func largest(holders []holder, bytes int64) []holder {
	slices.SortStableFunc(holders, func(a, b holder) int { return cmp.Compare(b.bytes, a.bytes) })
	for i, h := range holders {
		if bytes -= h.bytes; bytes <= 0 {
			return holders[:i+1]
		}
	}
	return holders
}
