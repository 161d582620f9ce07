package actor

import (
	"sync"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// bagSize is small enough for the receiver to start on a long turn's news before that is over.
const bagSize = 61

// news is what one loop tells another: that an inlet has a message, or that a call is settled.
type news interface {
	arrive()
	// miss is for the sender, if the other loop has closed.
	miss()
}

// bag carries a turn's news from one loop to another in one parcel, since each parcel
// waits for the inbox's cache line to come from the receiver's core.
type bag struct {
	parcel loop.Parcel
	count  int
	items  [bagSize]news
}

var bags = sync.Pool{New: func() any {
	b := new(bag)
	b.parcel.Task = b
	return b
}}

// Run is the bag's arrival.
func (b *bag) Run() { b.unpack(news.arrive) }

func (b *bag) unpack(each func(news)) {
	for _, item := range b.items[:b.count] {
		each(item)
	}
	clear(b.items[:b.count])
	b.count = 0
	bags.Put(b)
}

// courier has a hub's bag for one other loop, until the turn is over.
type courier struct {
	to   *reactor.Loop
	bag  *bag // nil unless news waits
	told int
}

// courierTo searches, since the other loop's index shares a cache line with what that loop writes.
func (h *hub) courierTo(to *reactor.Loop) *courier {
	for i := range h.couriers {
		if h.couriers[i].to == to {
			return &h.couriers[i]
		}
	}
	h.flushSoon()
	h.couriers = append(h.couriers, courier{to: to})
	return &h.couriers[len(h.couriers)-1]
}

// latest returns the news that was added last, if it has yet to leave.
func (c *courier) latest() news {
	if c.bag == nil {
		return nil
	}
	return c.bag.items[c.bag.count-1]
}

// add passes on news when this slice ends, or before this loop polls.
func (c *courier) add(item news) {
	if c.bag == nil {
		c.bag = bags.Get().(*bag)
	}
	b := c.bag
	b.items[b.count] = item
	c.told++
	if b.count++; b.count == bagSize {
		c.leave()
	}
}

func (c *courier) leave() {
	if b := c.bag; b != nil {
		if c.bag = nil; !loop.Of(c.to).Deliver(&b.parcel) {
			b.unpack(news.miss)
		}
	}
}
