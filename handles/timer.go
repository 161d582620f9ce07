package handles

import (
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// Timer runs a callback after a delay, once or repeatedly. It never fires early, and timers with equal deadlines
// fire in the order they were started. One that is started by a timer waits for the next pass.
// A timer that is not running needs no Close.
type Timer struct {
	base
	entry         loop.Timer
	fn            func()
	delay, repeat time.Duration
}

// NewTimer returns a stopped timer that runs fn.
func NewTimer(l *reactor.Loop, fn func()) *Timer {
	t := &Timer{fn: fn}
	t.init(l, loop.KindTimer, (*timerEvents)(t))
	t.entry.Value = (*timerEvents)(t)
	return t
}

// SetInterval runs fn once every period, until Stop or Close. As in Node, less than 1 ms counts as 1 ms.
// It outlives the ordinary close of the connection that started it, unless it is given to [Stream.Tie].
func SetInterval(l *reactor.Loop, period time.Duration, fn func()) *Timer {
	t := NewTimer(l, fn)
	period = max(period, time.Millisecond)
	t.Start(period, period)
	return t
}

// Start arms the timer, in place of any earlier deadline. If repeat is positive, the timer is re-armed with it as
// each callback begins; missed periods are not made up. It does nothing to a closed timer.
func (t *Timer) Start(delay, repeat time.Duration) {
	t.delay, t.repeat = max(delay, 0), repeat
	t.arm(t.delay)
}

// Refresh starts the timer's wait again from now: its repeat if it has one, or else its delay.
// It also revives a timer that has fired or been stopped. It is Node's refresh and libuv's again.
func (t *Timer) Refresh() {
	if t.repeat > 0 {
		t.arm(t.repeat)
	} else {
		t.arm(t.delay)
	}
}

// SetRepeat changes the period. The shot that is armed keeps its deadline.
func (t *Timer) SetRepeat(repeat time.Duration) { t.repeat = repeat }

func (t *Timer) arm(delay time.Duration) {
	if c := t.handle.Core(); !t.handle.Closed() {
		c.StartTimer(&t.entry, delay)
		t.handle.Start()
	}
}

// Remaining returns the time until the timer fires, or zero if it is stopped or overdue.
func (t *Timer) Remaining() time.Duration {
	if c := t.handle.Core(); t.entry.Armed() {
		return max(t.entry.Deadline()-c.Clock(), 0)
	}
	return 0
}

// Stop disarms the timer, even if it is due in the pass that is running.
func (t *Timer) Stop() {
	t.handle.Core().StopTimer(&t.entry)
	t.handle.Stop()
}

// Close stops the timer for good.
func (t *Timer) Close() {
	t.Stop()
	t.handle.Close()
}

// timerEvents is a Timer as its loop sees it.
type timerEvents Timer

func (e *timerEvents) End(error) { (*Timer)(e).Close() }

func (e *timerEvents) Run() {
	t := (*Timer)(e)
	if t.repeat <= 0 {
		t.handle.Stop()
		t.handle.Call(t.fn)
		return
	}
	t.arm(t.repeat)
	t.handle.Call(t.runRepeating)
}

// runRepeating keeps Node's order: an interval goes behind the timers of its own period that its callback started.
func (t *Timer) runRepeating() {
	c, period, deadline := t.handle.Core(), t.repeat, t.entry.Deadline()
	t.fn()
	if !t.entry.Armed() || t.entry.Deadline() != deadline {
		return
	}
	if latest, ok := c.Timers.Latest(&t.entry); ok && latest >= deadline && latest-period <= c.Clock() {
		c.Timers.Remove(&t.entry)
		c.Timers.Add(&t.entry, latest, period)
	}
}
