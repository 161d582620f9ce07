//go:build unix

package handles

import (
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/link"
	"github.com/gyre/gyre/internal/loop"
)

// loanTally is how often, at the least, a loan's traffic is added to the loop's metrics.
const loanTally = 5 * time.Second

// loan is a stream's socket while goroutines use it through Go's own poller. The stream stays open, with its scope
// and its limits, and has the loan for its wire and its network. Whatever needs the socket on the loop recalls it.
//
// The socket leaves the driver as a duplicate, and there is no loan if that cannot be had. It comes back as it is,
// still its os.File's, since a process that is out of descriptors must be able to close its connections.
type loan struct {
	driver.Network
	*streamEvents
	home     *origin
	borrower link.Borrower
	fd       driver.FD
	granted  bool // the borrower has it
	left     bool // the driver has let go
	unwanted bool // the stream waits for Detached
	unsent   []byte

	timer          loop.Timer
	progressAt     time.Duration
	unacknowledged int

	file    *os.File
	raw     syscall.RawConn
	in, out loanCall
	ended   atomic.Bool
}

func (s *Stream) lendable() bool {
	o := s.origin
	_, local := o.core.Driver.(driver.Local)
	return local && o.core.World == nil && s.isSocket() && o.MaxFiles == 0
}

// atRest reports whether the stream holds nothing and has nothing to do.
func (s *Stream) atRest() bool {
	return s.input == nil && s.unsent() == 0 && !s.is(inputHeld|socketEnded|inputEnded|sending|hasReplies) &&
		s.is(outputEnded) == s.is(finSent) && (s.cold == nil || s.cold.marks == nil || s.cold.marks.Len() == 0)
}

func (p *plumbing) Lend(to link.Borrower) bool {
	s := (*Stream)(p)
	if !s.lendable() || !s.atRest() || s.is(transformed) && !s.cold.transform.ready {
		return false
	}
	fd, err := duplicate(s.socket.FD)
	if err != nil {
		return false
	}
	l := &loan{Network: s.origin.network, streamEvents: (*streamEvents)(s), home: s.origin, borrower: to, fd: fd}
	s.warm()
	s.origin, s.socket.Handler = s.origin.through((*loanWire)(l)), l
	s.origin.network = l
	l.home.core.Driver.(driver.Local).Release(&s.socket)
	return true
}

func (l *loan) stream() *Stream { return (*Stream)(l.streamEvents) }

// Detached follows the last input that the driver had taken, which may have given the stream something to do.
func (l *loan) Detached() {
	s := l.stream()
	l.left, l.file = true, os.NewFile(uintptr(l.fd), "lent connection")
	l.raw, _ = l.file.SyscallConn() // fails only for a nil file
	if polled := l.file.SetDeadline(time.Time{}) == nil; !polled || !s.atRest() {
		l.Return()
		l.borrower.Granted(nil)
		return
	}
	l.in.try, l.out.try, l.timer.Value = l.in.receive, l.out.send, loop.TaskFunc(l.tally)
	l.granted, l.progressAt = true, l.home.core.Now
	l.holdTransform(true)
	l.tally()
	l.borrower.Granted(l)
}

func (l *loan) holdTransform(held bool) {
	if t := l.cold.transform; t != nil {
		t.ready = !held
	}
}

// heldByLoan reports whether the socket is lent, and recalls it if the stream needs it.
func (s *Stream) heldByLoan() bool {
	l, lent := s.origin.wire.(*loanWire)
	if lent && l.granted && !s.atRest() {
		l.borrower.Recall()
	}
	return lent
}

// reviewLoan follows a change of timeouts, by which a loan's tallies are paced.
func (s *Stream) reviewLoan() {
	if l, lent := s.origin.wire.(*loanWire); lent && l.granted {
		s.origin.core.StartTimer(&l.timer, 0)
	}
}

func (l *loan) tally() {
	s, c := l.stream(), l.home.core
	period, timeout := loanTally, s.writeTimeout()
	if timeout > 0 {
		period = min(period, timeout/checksPerWriteTimeout)
	}
	if w := l.cold.idle; w != nil && w.timer.Armed() {
		period = min(period, w.timeout/checksPerWriteTimeout)
	}
	c.StartTimer(&l.timer, period)
	stalled := !l.count() && l.out.blocked.Load()
	if stalled {
		before := l.unacknowledged
		_, l.unacknowledged = l.Network.Backlog(l.fd)
		stalled = l.unacknowledged == before
	}
	if !stalled {
		l.progressAt = c.Now
	} else if timeout > 0 && c.Now-l.progressAt >= timeout {
		s.abort(ErrWriteTimeout)
	}
	s.heldByLoan()
}

// count reports whether anything was sent since it was last called.
func (l *loan) count() bool {
	metrics, read, written := &l.home.core.Metrics, l.in.moved.Swap(0), l.out.moved.Swap(0)
	metrics.BytesRead.Add(read)
	metrics.BytesWritten.Add(written)
	if read > 0 {
		l.stream().heard()
	}
	return written > 0
}

func (l *loan) Return() {
	s := l.stream()
	l.granted = false
	l.home.core.StopTimer(&l.timer)
	l.count()
	if !s.is(finished) {
		if err := l.reattach(); err != nil {
			s.finish(err) // with no reset, so what the kernel has is still sent
		}
	}
	if l.unwanted {
		l.close()
	}
}

func (l *loan) reattach() error {
	s := l.stream()
	s.socket = driver.Socket{FD: l.fd, Handler: l.streamEvents}
	if err := l.home.wire.Attach(&s.socket); err != nil {
		return err
	}
	s.origin, s.ending().file = l.home, l.file
	s.flags &^= receiving
	if l.unsent != nil {
		s.origin.wire.Send(&s.socket, l.unsent)
	}
	l.holdTransform(false)
	if s.is(transformed) {
		s.encodeStaged()
	}
	s.schedule()
	return nil
}

func (e *streamEvents) CloseOwned() bool {
	if e.cold == nil || e.cold.ending == nil || e.cold.ending.file == nil {
		return false
	}
	_ = e.cold.ending.file.Close() // nothing is using it, so it neither waits nor fails
	e.cold.ending.file = nil
	return true
}

func (l *loan) close() {
	_ = l.file.Close() // as in CloseOwned
	l.home.core.Defer(loop.TaskFunc(l.streamEvents.Detached))
}

// loanWire keeps what the stream asks of its driver until the socket is back.
type loanWire loan

func (*loanWire) Attach(*driver.Socket) error                   { return ErrClosed }
func (*loanWire) Receive(*driver.Socket)                        {}
func (*loanWire) Cancel(*driver.Socket)                         {}
func (*loanWire) TrySend(*driver.Socket, [][]byte) (int, error) { return 0, nil }

func (w *loanWire) Send(_ *driver.Socket, b []byte) {
	w.unsent = b
	(*loan)(w).stream().heldByLoan()
}

func (w *loanWire) Detach(*driver.Socket) {
	if w.unwanted = true; w.granted {
		w.borrower.Recall()
	} else if w.left {
		(*loan)(w).close()
	}
}

// The stream's own descriptor has been closed.

func (l *loan) SetNoDelay(_ driver.FD, on bool) error { return l.Network.SetNoDelay(l.fd, on) }
func (l *loan) ResetOnClose(driver.FD)                { l.Network.ResetOnClose(l.fd) }
func (l *loan) LocalAddr(driver.FD) netip.AddrPort    { return l.Network.LocalAddr(l.fd) }
func (l *loan) RemoteAddr(driver.FD) netip.AddrPort   { return l.Network.RemoteAddr(l.fd) }

func (l *loan) SetKeepAlive(_ driver.FD, period time.Duration) error {
	return l.Network.SetKeepAlive(l.fd, period)
}

func (l *loan) InputEnded() { l.ended.Store(true) }

// Backlog counts as unread what the borrower has read since the last tally, and the end, or the idle timeout would miss them.
func (l *loan) Backlog(driver.FD) (unread, unacknowledged int) {
	if unread, unacknowledged = l.Network.Backlog(l.fd); l.in.moved.Load() > 0 || l.ended.Load() {
		unread++
	}
	return unread, unacknowledged
}
