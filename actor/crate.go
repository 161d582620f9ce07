package actor

import (
	"sync"
	"unsafe"
)

const (
	// scatterLength is how much news for one loop, in one turn, shows that the turn is sending to many actors there.
	scatterLength = 16
	crateSize     = 64
	// A larger message would gain less by a crate than the second copy costs.
	maxCratedBytes = 128
)

// crate carries messages for many actors on one loop, which puts each in the slot that its sender has claimed.
// The slots then stay on the receiver's core, and what crosses lies in a row.
type crate[M any] struct {
	spares *crates[M]
	count  int
	items  [crateSize]crated[M]
}

type crated[M any] struct {
	inlet    *inlet[M]
	ring     *ring[M]
	position uint64
	letter[M]
}

// crates holds a hub's empty ones.
type crates[M any] struct{ sync.Pool }

// fillFrom completes a send from another loop, which has claimed the position.
func (in *inlet[M]) fillFrom(h *hub, r *ring[M], position uint64, m *M, ask *call) {
	courier := h.courierTo(in.cell.loop)
	latest := courier.latest()
	// An actor that others keep busy is not made to wait for this turn's end.
	if courier.told < scatterLength || unsafe.Sizeof(*m) > maxCratedBytes || in.awake.Load() {
		if r.fill(position, m, ask); latest != news(in) {
			courier.add(in)
		}
		return
	}
	c, isOpen := latest.(*crate[M])
	if !isOpen {
		spares := poolOf[crates[M]](h, &h.lastCrates)
		if c, _ = spares.Get().(*crate[M]); c == nil {
			c = &crate[M]{spares: spares}
		}
	}
	item := &c.items[c.count]
	item.inlet, item.ring, item.position, item.message, item.ask = in, r, position, *m, ask
	if c.count++; !isOpen {
		courier.add(c)
	} else if c.count == crateSize {
		courier.leave()
	}
}

func (c *crate[M]) arrive() {
	for i := range c.count {
		item := &c.items[i]
		s := item.ring.at(item.position)
		s.letter, s.filled = item.letter, item.ring.mark(item.position)
		item.inlet.arrive()
	}
	clear(c.items[:c.count])
	c.count = 0
	c.spares.Put(c)
}

func (c *crate[M]) miss() {
	for i := range c.count {
		c.items[i].inlet.miss()
	}
}
