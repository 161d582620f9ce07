package actor

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/shrink"
	"github.com/gyre/gyre/reactor"
)

// call is something that is waited for: a reply, a death, or room. Any goroutine may settle it, and the first wins.
// The waiter is a callback on a loop, or a goroutine.
type call struct {
	// claims passes serial when the call is settled. An ask that is used again starts from there,
	// so an old Reply cannot answer it.
	claims atomic.Uint64
	serial uint64
	// released is 1 if it was settled by the time its message had been handled, so that no actor holds it.
	// An actor on another loop writes it atomically.
	released uint32
	finished bool
	isNotice bool // it is no request: it holds no loop, and if it is cancelled nothing runs
	place    int  // in hub.unarmed, or isArmed
	timeout  time.Duration
	err      error
	done     chan struct{} // for a goroutine
	hub      *hub
	scope    *loop.Scope
	finish   loop.Task
	armed    *armedCall // kept for its next use
}

const isArmed = -1

// armedCall is what a call needs only if it outlasts the slice that made it. Most asks within a loop do not,
// and so never read the clock or touch the timers.
type armedCall struct {
	handle loop.Handle
	timer  loop.Timer
}

func (c *call) begin(h *hub, finish loop.Task) {
	c.hub, c.scope, c.finish, c.place = h, h.core.Scope(), finish, len(h.unarmed)
	h.unarmed = append(h.unarmed, c)
	h.runSoon()
}

func (c *call) arm() {
	if c.place = isArmed; c.armed == nil {
		c.armed = new(armedCall)
	}
	c.armed.handle.Init(c.scope, loop.KindActor, (*callEvents)(c))
	if c.isNotice {
		c.armed.handle.Enlist()
		return
	}
	c.armed.handle.Start()
	if c.timeout > 0 {
		c.armed.timer.Value = (*callEvents)(c)
		c.hub.core.StartTimer(&c.armed.timer, c.timeout)
	}
}

// conclude comes before the callback.
func (c *call) conclude() {
	h := c.hub
	c.finished = true
	if c.place == isArmed {
		h.core.StopTimer(&c.armed.timer)
		c.armed.handle.Stop()
		*c.armed = armedCall{}
	} else if h.unarmed[c.place] = nil; c.place == len(h.unarmed)-1 {
		h.unarmed = h.unarmed[:c.place]
	}
}

type callEvents call

func (c *callEvents) End(error) { (*call)(c).fail(c.hub.loop, c.scope.Cause()) }
func (c *callEvents) Run()      { (*call)(c).fail(c.hub.loop, ErrTimeout) }

// loop returns the waiter's loop, or nil.
func (c *call) loop() *reactor.Loop {
	if c.hub == nil {
		return nil
	}
	return c.hub.loop
}

func (c *call) settled() bool { return c.claims.Load() != c.serial }

// claim reports whether the caller is the one to settle c. If so it fills in the outcome and calls handBack.
func (c *call) claim(serial uint64) bool { return c.claims.CompareAndSwap(serial, serial+1) }

func (c *call) handBack(from *reactor.Loop) {
	switch {
	case c.hub == nil && c.finish != nil: // a transport's
		c.finish.Run()
	case c.hub == nil:
		c.done <- struct{}{}
	case c.hub.loop == from:
		c.hub.core.CheckOwner()
		c.hub.enqueue(c.finish)
	case from != nil:
		hubs.Get(from).courierTo(c.hub.loop).add(c)
	default:
		post(nil, c.hub.loop, c.finish)
	}
}

func (c *call) arrive() { c.hub.enqueue(c.finish) }
func (c *call) miss()   {}

// fail settles c with an error, or with none and no value. From is the caller's loop, or nil.
func (c *call) fail(from *reactor.Loop, err error) { c.failUse(c.serial, from, err) }

// failUse is fail for a caller that may have outlasted its use of c. It reports whether it came first.
func (c *call) failUse(serial uint64, from *reactor.Loop, err error) bool {
	if !c.claim(serial) {
		return false
	}
	c.err = err
	c.handBack(from)
	return true
}

// Request is an ask or a watch in progress, as a requests.Request. It belongs to the loop that made it.
// The zero value has finished.
type Request struct {
	call   *call
	serial uint64
}

// Cancel gives up, and reports whether it was in time. If so, an ask's callback gets a cancellation,
// and a watch's is never called.
func (r Request) Cancel() bool {
	c := r.call
	if c == nil {
		return false
	}
	if c.hub.core.CheckOwner(); !c.isNotice {
		return c.failUse(r.serial, c.hub.loop, context.Canceled)
	}
	if c.finished {
		return false
	}
	c.claim(r.serial)
	c.conclude()
	return true
}

// notice returns a call that passes its error to fn.
func notice(l *reactor.Loop, fn func(error)) *call {
	c := &call{isNotice: true}
	c.begin(hubs.Get(l), loop.TaskFunc(func() {
		if c.finished {
			return
		}
		if c.conclude(); !c.scope.Ended() {
			c.hub.core.Call(c.scope, func() { fn(c.err) })
		}
	}))
	return c
}

// calls are those that an actor must settle. Those that were settled elsewhere are dropped when it would grow.
type calls []*call

func (list *calls) add(c *call) {
	if len(*list) == cap(*list) {
		*list = slices.DeleteFunc(*list, (*call).settled)
		*list = slices.Grow(*list, len(*list))
	}
	*list = append(*list, c)
}

// addOn is add for a list that belongs to a loop, which sweeps it for as long as it is large.
func (list *calls) addOn(h *hub, c *call) {
	small := cap(*list) <= keptNodes
	if list.add(c); small && cap(*list) > keptNodes {
		h.sweepLater(list)
	}
}

// sweep goes through the list only if a sample says that much of it has been settled.
func (list *calls) sweep() (again bool) {
	const samples = 16
	settled := 0
	for i := range min(samples, len(*list)) {
		if (*list)[len(*list)/samples*i].settled() {
			settled++
		}
	}
	if settled >= samples/4 || len(*list) <= keptNodes {
		*list = shrink.Slice(slices.DeleteFunc(*list, (*call).settled))
	}
	return cap(*list) > keptNodes
}

func (list *calls) failAll(from *reactor.Loop, err error) {
	for _, c := range *list {
		c.fail(from, err)
	}
	*list = nil
}
