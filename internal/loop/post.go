package loop

import (
	"context"
	"sync/atomic"
	"unsafe"
)

const (
	// PostLimit bounds the posted functions that wait for one loop. Senders that race for the last place may each get one.
	PostLimit = 65536
	maxBatch  = 256
)

// postBatch is a parcel of posts, which senders go on filling while it is the newest in the inbox. A post's ticket
// chooses its slot. Nobody waits for anybody: the loop spoils a slot that is still empty, and its sender starts a new batch.
type postBatch struct {
	Parcel
	core  *Core
	first int64            // the ticket of slot zero
	slots []unsafe.Pointer // functions, in a form that can be swapped atomically
	few   [2]unsafe.Pointer
}

var spoiled = unsafe.Pointer(new(byte))

// newPostBatch sizes a batch by the demand for the one before.
func newPostBatch(c *Core, before *postBatch, ticket int64, fn unsafe.Pointer) *postBatch {
	b := &postBatch{core: c, first: ticket}
	b.Task, b.slots = b, b.few[:]
	if before != nil && ticket-before.first > 1 {
		b.slots = make([]unsafe.Pointer, min(2*(ticket-before.first), maxBatch))
	}
	b.slots[0] = fn
	return b
}

func (b *postBatch) join(ticket int64, fn unsafe.Pointer) bool {
	i := uint64(ticket - b.first)
	return i < uint64(len(b.slots)) && atomic.CompareAndSwapPointer(&b.slots[i], nil, fn)
}

func (b *postBatch) Run() {
	c := b.core
	// Once the batch has left the inbox, only senders that have their tickets already can still join it.
	for i := range min(c.tickets.Load()-b.first+1, int64(len(b.slots))) {
		slot := &b.slots[i]
		if atomic.LoadPointer(slot) == nil && atomic.CompareAndSwapPointer(slot, nil, spoiled) {
			continue
		}
		fn := *(*func())(unsafe.Pointer(slot))
		*slot = nil // its ticket is spent, so nobody else looks
		c.ran++
		c.Call(&c.root, fn)
	}
}

// countPosts makes room for as many posts as have run.
func (c *Core) countPosts() {
	c.spent.Add(c.ran)
	if c.flowMark = 0; c.ran > 1 {
		c.flowMark = c.tickets.Load()
	}
	c.ran = 0
	c.announceRoom()
}

// PostsFlowing reports, once, whether the loop has just run several posts and more have come since.
func (c *Core) PostsFlowing() bool {
	mark := c.flowMark
	c.flowMark = 0
	return mark > 0 && c.tickets.Load() > mark
}

func (c *Core) announceRoom() {
	if c.room.Load() != nil {
		close(*c.room.Swap(nil))
	}
}

// TakesPosts is false once the drain is over. The loop closes only on an empty inbox, which a function
// that posts itself would never leave it. Any goroutine may call it.
func (c *Core) TakesPosts() bool { return !c.shut.Load() }

// Post runs a user's function in the root scope. Any goroutine may call it.
func (c *Core) Post(fn func()) error {
	if !c.TakesPosts() {
		return ErrLoopClosed
	}
	// A refused post takes no ticket: giving one back would look like room to a sender that holds an earlier one.
	if issued := c.tickets.Load(); issued-c.spent.Load() >= PostLimit {
		return ErrInboxFull
	}
	ticket := c.tickets.Add(1)
	if fn == nil {
		fn = func() { panic("gyre: a nil function was posted") }
	}
	slot := *(*unsafe.Pointer)(unsafe.Pointer(&fn))
	latest := c.batch.Load()
	// Joining a batch that is not the newest parcel could overtake one of the sender's own.
	if latest != nil && c.newest.Load() == &latest.Parcel && latest.join(ticket, slot) {
		return nil
	}
	b := newPostBatch(c, latest, ticket, slot)
	if c.batch.Store(b); !c.Deliver(&b.Parcel) {
		c.spent.Add(1)
		return ErrLoopClosed
	}
	return nil
}

// PostWait is Post that waits for room.
func (c *Core) PostWait(ctx context.Context, fn func()) error {
	var room *chan struct{}
	for {
		if err := c.Post(fn); err != ErrInboxFull { //nolint:errorlint // never wrapped
			return err
		}
		if room != nil {
			select {
			case <-*room:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		// Ask to be told, then try again, in case room came in between.
		for room = c.room.Load(); room == nil; room = c.room.Load() {
			fresh := make(chan struct{})
			c.room.CompareAndSwap(nil, &fresh)
		}
	}
}

// Posts returns how many posted functions wait. Any goroutine may call it.
func (c *Core) Posts() int64 {
	spent := c.spent.Load() // first, so that the difference is not negative
	return min(c.tickets.Load()-spent, PostLimit)
}
