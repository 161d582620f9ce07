package handles

import (
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// Timeout names a callback queued by [SetTimeout]. It may be copied and kept for any time. Its methods belong to
// that loop, and do nothing on the zero value, or once it has been stopped or its callback has returned.
// For a timer that can be started again after that, use [NewTimer].
type Timeout struct {
	timeout *loop.Timeout
	serial  uint64
}

// SetTimeout runs fn once after the delay, in order with the loop's timers. As in Node, less than 1 ms counts as 1 ms.
// In a steady state it allocates nothing.
func SetTimeout(l *reactor.Loop, delay time.Duration, fn func()) Timeout {
	t := loop.Of(l).StartTimeout(max(delay, time.Millisecond), fn)
	return Timeout{t, t.Serial}
}

func (t Timeout) current() bool {
	if t.timeout == nil {
		return false
	}
	t.timeout.CheckOwner()
	return t.timeout.Serial == t.serial
}

// Active reports whether the callback is still to come.
func (t Timeout) Active() bool { return t.current() && t.timeout.Active() }

// Refresh starts the wait again from now, from the callback too. It reports false if it is too late for that.
func (t Timeout) Refresh() bool {
	ok := t.current() && !t.timeout.Closed()
	if ok {
		t.timeout.Refresh()
	}
	return ok
}

// Stop cancels the callback, even if it is due in the pass that is running.
func (t Timeout) Stop() {
	if t.current() {
		t.timeout.Cancel()
	}
}

// Close is Stop, so that a timeout can be given to [Stream.Tie].
func (t Timeout) Close() { t.Stop() }

// Unref lets the loop end although the callback is still to come.
func (t Timeout) Unref() {
	if t.current() {
		t.timeout.SetReferenced(false)
	}
}

// Ref undoes Unref.
func (t Timeout) Ref() {
	if t.current() {
		t.timeout.SetReferenced(true)
	}
}
