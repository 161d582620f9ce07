package loop

import (
	"sync/atomic"

	"github.com/gyre/gyre/internal/queue"
)

// parcelsPerTurn keeps a flooded inbox from holding up sockets and timers.
const parcelsPerTurn = 1024

// Parcel carries a Task to a loop from any goroutine. It is embedded in the sender's own object,
// and may be sent again once its Task has begun.
type Parcel struct {
	Task  Task
	next  *Parcel
	check uint64 // the check phase that must come first, if immediates wait
}

// sealed stands at the head of an inbox that takes no more.
var sealed = new(Parcel)

// inbox is a lock-free stack, which the loop takes whole and reverses.
type inbox struct {
	taken    *Parcel // oldest first
	held     queue.FIFO[*Parcel]
	ran      int64 // posts run since they were last counted as spent
	flowMark int64 // the latest ticket at that time, if they were several

	_        [64]byte // senders write what follows, so it gets a cache line of its own
	newest   atomic.Pointer[Parcel]
	sleeping atomic.Bool
	shut     atomic.Bool
	tickets  atomic.Int64                  // one for each post that found room
	spent    atomic.Int64                  // those whose post has run, or came too late
	batch    atomic.Pointer[postBatch]     // the latest
	room     atomic.Pointer[chan struct{}] // closed when posts have run, for those who wait
	_        [64]byte
}

// Deliver runs p.Task in the loop's poll phase. Any goroutine may call it, and one sender's parcels arrive in order.
// It has no limit, so the sender must bound what it has in flight. It fails only once the loop has closed.
func (c *Core) Deliver(p *Parcel) bool {
	delivered := c.push(p)
	c.Wake()
	return delivered
}

func (c *Core) push(p *Parcel) bool {
	for {
		newest := c.newest.Load()
		if newest == sealed {
			return false
		}
		if p.next = newest; c.newest.CompareAndSwap(newest, p) {
			return true
		}
	}
}

// Wake makes the loop look at its inbox. It costs a system call only if the loop is asleep. Any goroutine may call it.
func (c *Core) Wake() {
	if c.sleeping.Load() && c.sleeping.CompareAndSwap(true, false) {
		c.Driver.Wake()
	}
}

// DeliverFunc is Deliver for a function that is not worth a type.
func (c *Core) DeliverFunc(task func()) bool { return c.Deliver(&Parcel{Task: TaskFunc(task)}) }

// BeginSleep asks senders for a wake-up, then looks once more: either they see the flag or this sees their parcel.
// It reports whether the loop may sleep. EndSleep follows in either case.
func (c *Core) BeginSleep() bool {
	c.sleeping.Store(true)
	return !c.MailArrived()
}

// EndSleep tells senders that the loop needs no wake-up.
func (c *Core) EndSleep() { c.sleeping.Store(false) }

// MailArrived reports whether parcels wait that the loop has not taken. Any goroutine may call it.
func (c *Core) MailArrived() bool {
	newest := c.newest.Load()
	return newest != nil && newest != sealed
}

// HasMail reports whether any parcel waits.
func (c *Core) HasMail() bool { return c.taken != nil || c.held.Len() > 0 || c.MailArrived() }

// Seal refuses parcels from now on. It fails if one waits.
func (c *Core) Seal() bool {
	if !c.newest.CompareAndSwap(nil, sealed) {
		return false
	}
	c.announceRoom()
	return true
}

// RunMail runs a turn's share of the parcels, and returns how many.
func (c *Core) RunMail() (count int) {
	for count = c.held.Len(); c.held.Len() > 0; {
		c.held.Pop().Task.Run() // a check phase has passed since
	}
	if c.taken == nil && c.MailArrived() {
		for p := c.newest.Swap(nil); p != nil; {
			p, p.next, c.taken = p.next, c.taken, p
		}
	}
	for ; c.taken != nil && count+int(c.ran) < parcelsPerTurn; count++ {
		p := c.taken
		c.taken, p.next = p.next, nil
		if p.check > c.Checks && c.Metrics.Immediates.Load() > 0 {
			c.held.Push(p)
		} else {
			p.Task.Run()
		}
	}
	if c.ran > 0 {
		c.countPosts()
	}
	return count
}
