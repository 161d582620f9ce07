package loop

import (
	"sync"
	"time"
)

// timeoutBatch is how many spare timeouts a loop keeps. Whole batches beyond that go where the collector can take them.
const timeoutBatch = 1024

// Timeout is a timer that is recycled once it has fired or been stopped, because allocating and collecting one
// costs more than all the rest of its life. It never leaves its loop, so a stale name may still read its serial.
type Timeout struct {
	Handle
	// Serial changes when the timeout is recycled.
	Serial uint64
	entry  Timer
	fn     func()
	delay  time.Duration
}

type spareTimeouts struct {
	batch []*Timeout
	empty []*Timeout // the last batch to be used up, or a load that hovers at a batch's edge would make one each time
	full  sync.Pool
}

// StartTimeout runs fn after the delay, in the current scope.
func (c *Core) StartTimeout(delay time.Duration, fn func()) *Timeout {
	scope := c.Scope()
	t := c.timeouts.take()
	t.Init(scope, KindTimer, t)
	t.fn, t.delay = fn, delay
	t.Refresh()
	return t
}

// Refresh starts the wait again.
func (t *Timeout) Refresh() {
	t.scope.core.StartTimer(&t.entry, t.delay)
	t.Start()
}

// Cancel recycles the timeout.
func (t *Timeout) Cancel() {
	c := t.scope.core
	c.StopTimer(&t.entry)
	t.Stop()
	t.Serial++
	t.scope, t.fn, t.unref = &c.root, nil, false
	c.timeouts.put(t)
}

// End ignores a call that was meant for an earlier use.
func (t *Timeout) End(error) {
	if t.active && t.Closed() {
		t.Cancel()
	}
}

// Run keeps the timeout until its callback has returned, since that may refresh it.
func (t *Timeout) Run() {
	serial := t.Serial
	if t.Stop(); !t.Closed() {
		t.Call(t.fn)
	}
	if t.Serial == serial && !t.active {
		t.Cancel()
	}
}

func (s *spareTimeouts) take() *Timeout {
	if len(s.batch) == 0 {
		full, ok := s.full.Get().(*[timeoutBatch]*Timeout)
		if !ok {
			t := new(Timeout)
			t.entry.Value = t
			return t
		}
		s.batch, s.empty = full[:], s.batch
	}
	last := len(s.batch) - 1
	t := s.batch[last]
	s.batch[last], s.batch = nil, s.batch[:last]
	return t
}

func (s *spareTimeouts) put(t *Timeout) {
	if len(s.batch) == timeoutBatch {
		s.full.Put((*[timeoutBatch]*Timeout)(s.batch))
		if s.batch, s.empty = s.empty, nil; s.batch == nil {
			s.batch = make([]*Timeout, 0, timeoutBatch)
		}
	}
	s.batch = append(s.batch, t)
}
