package actor

import (
	"sync/atomic"

	"github.com/gyre/gyre/reactor"
)

const (
	burstSize = 64
	// A smaller mailbox would lose too much of its room to positions that are claimed and not used.
	leastBurstMailbox = 4 * burstSize
)

// vacant marks a slot that a burst claimed, and could neither fill nor give back.
var vacant = new(call)

// burst batches one loop's run of messages to one actor on another. An atomic write waits for the slot's cache line
// to come from the receiver's core, so a burst claims many positions at once, fills them with plain writes,
// and marks the first of them last.
type burst[M any] struct {
	cell   *cell[M]
	streak int // of messages to it

	inlet            *inlet[M]
	ring             *ring[M] // nil unless positions are claimed
	first, next, end uint64
}

// putInBurst reports whether it took the message.
func (a *cell[M]) putInBurst(from *reactor.Loop, m *M, ask *call) bool {
	h := hubs.Get(from)
	b := poolOf[burst[M]](h, &h.lastBurst)
	if b.cell != a {
		b.wake()
		b.cell = a
	}
	// Once anyone has claimed a later position, this loop's own Send included, filling an earlier one would overtake.
	if b.ring == nil || b.next == b.end || b.ring.tail.Load() != b.end {
		b.publish()
		if b.streak++; b.streak < streamLength || !b.claim() {
			return false
		}
		h.wakeLater(b)
	}
	s := b.ring.at(b.next)
	s.message = *m
	s.ask = ask
	b.next++
	return true
}

func (b *burst[M]) claim() bool {
	a := b.cell
	in := a.inlet.Load() // before the state, as in putInInlet
	if in == nil || a.is(stopping) || a.limit < leastBurstMailbox {
		return false
	}
	r := in.newest.Load()
	tail := r.tail.Load()
	end, freed := tail+burstSize, in.freed.Load()
	switch {
	case tail > positionMask || int64(end-freed)+a.queued.Load()+burstSize > int64(a.limit):
		return false
	case int64(end-max(freed, r.base)) > int64(len(r.slots)):
		r.tail.CompareAndSwap(tail, tail|outgrown)
		return false
	case !r.tail.CompareAndSwap(tail, end):
		return false
	}
	b.inlet, b.ring, b.first, b.next, b.end = in, r, tail, tail, end
	return true
}

func (b *burst[M]) publish() {
	r := b.ring
	if r == nil {
		return
	}
	if b.next != b.end && !r.tail.CompareAndSwap(b.end, b.next) {
		b.streak = 0 // others are sending too
		for ; b.next != b.end; b.next++ {
			r.at(b.next).ask = vacant
		}
	}
	// The receiver looks at no later slot until it has seen the first.
	for position := b.first + 1; position != b.next; position++ {
		r.at(position).filled = r.mark(position)
	}
	atomic.StoreUint32(&r.at(b.first).filled, r.mark(b.first))
	b.inlet.wake()
	b.inlet, b.ring = nil, nil
}

// wake ends the run, at the latest when the sender's turn is over.
func (b *burst[M]) wake() {
	b.publish()
	b.cell, b.streak = nil, 0
}
