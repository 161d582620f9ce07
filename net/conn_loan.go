package net

import (
	"cmp"
	"errors"
	"io"
	"os"
	"time"

	"github.com/gyre/gyre/internal/link"
)

// Each crossing between a loop and a goroutine costs a copy and a thread's wake-up. So a conn that has made a few
// borrows its stream's socket, and from then on costs what the standard library's does. It returns the socket
// for anything but reading and writing, and the stream closes it as it does any other.
const (
	crossingsBeforeLoan = 4
	// After a refusal the wait doubles, since it may be for good.
	maxCrossingsBeforeLoan = 1 << 20
)

// loanPhase goes round in this order. Writers wait unless it is onLoop or lent.
type loanPhase uint8

const (
	onLoop    loanPhase = iota
	flushing            // output is leaving first
	asking              // the driver is letting go
	lent                // goroutines make the system calls
	returning           // those that are in one have been interrupted
)

// borrowing is a conn's use of its stream's socket.
type borrowing struct {
	phase  loanPhase
	loan   link.Loan
	direct io.ReadWriter // the loan, or TLS on it
	users  int           // goroutines that are in direct
	fault  error         // what one of them met, which the stream has yet to learn

	// These are the loop's alone.
	crossings, patience int
	awaitsFlush         bool
}

// longAgo is a deadline that interrupts.
var longAgo = time.Unix(1, 0)

// callDirect is called with the lock held, and releases it meanwhile. It leaves any error in d.
func (c *conn) callDirect(d *direction, b []byte) (n int) {
	direct := c.direct
	c.users++
	c.mu.Unlock()
	var err error
	if d == &c.in {
		n, err = direct.Read(b)
	} else {
		n, err = direct.Write(b)
	}
	c.mu.Lock()
	c.users--
	switch {
	case err == nil:
	case err == io.EOF: //nolint:errorlint // a wrapped one is a failure
		c.loan.InputEnded()
		if d.err = cmp.Or(d.err, err); c.sendsFIN {
			c.recall() // so that the stream finds both ends, and closes
		}
	case errors.Is(err, os.ErrDeadlineExceeded):
		// TLS may be left with part of a record to send, which only the loop can see to.
		if c.setDeadline(d, d.deadline); d == &c.out || !d.expired {
			c.recall()
		}
	default:
		c.fault, c.in.err, c.out.err = cmp.Or(c.fault, err), cmp.Or(c.in.err, err), cmp.Or(c.out.err, err)
		c.recall()
	}
	if c.phase == returning && c.users == 0 {
		c.post()
	}
	return n
}

// recall starts to end a loan. The loop finishes that once nobody is using it.
func (c *conn) recall() {
	if c.phase == lent {
		_, _ = c.loan.SetReadDeadline(longAgo), c.loan.SetWriteDeadline(longAgo) // they fail only after Return
		c.enter(returning)
	}
}

// enter also moves the deadlines between the loan and the conn's own timers.
func (c *conn) enter(phase loanPhase) {
	c.phase = phase
	for _, d := range []*direction{&c.in, &c.out} {
		c.setDeadline(d, d.deadline)
		d.changed.Broadcast()
	}
}

// crossed counts a crossing, with the lock held, and reports whether that has begun a loan.
func (e *connEvents) crossed() bool {
	e.crossings++
	due := e.phase == onLoop && e.crossings >= e.patience && !e.closed && !e.in.held && e.in.err == nil
	if due {
		e.phase = flushing
	}
	return due
}

// askForLoan runs when the output has left.
func (e *connEvents) askForLoan(error) {
	if e.awaitsFlush = false; !door.Plumbing(e.stream).Lend(e) {
		e.Granted(nil)
		return
	}
	e.mu.Lock()
	e.phase = asking
	e.mu.Unlock()
}

func (e *connEvents) Granted(loan link.Loan) {
	e.mu.Lock()
	defer e.mu.Unlock()
	c := (*conn)(e)
	if e.crossings = 0; loan == nil {
		e.patience = min(2*e.patience, maxCrossingsBeforeLoan)
		c.enter(onLoop)
		return
	}
	e.loan, e.direct = loan, loan
	if t, encrypted := door.Plumbing(e.stream).Transform().(*session); encrypted {
		e.direct = t.lend(loan)
	}
	c.enter(lent)
}

func (e *connEvents) Recall() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if c := (*conn)(e); c.phase == lent {
		c.recall()
		c.post()
	}
}

// returnLoan gives the socket back, if that is due.
func (e *connEvents) returnLoan() {
	e.mu.Lock()
	loan, direct, fault, due := e.loan, e.direct, e.fault, e.phase == returning && e.users == 0
	if due {
		e.loan, e.direct, e.fault = nil, nil, nil
		(*conn)(e).enter(onLoop)
	}
	e.mu.Unlock()
	switch secure, encrypted := direct.(*lentSession); {
	case !due:
	case encrypted:
		secure.reclaim(fault)
	case fault != nil:
		door.Plumbing(e.stream).Abort(fault)
		fallthrough
	default:
		loan.Return()
	}
}
