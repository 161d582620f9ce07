//go:build unix

package driver

import (
	"io"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/shrink"
	"github.com/gyre/gyre/internal/sys"
)

const (
	// acceptsPerTurn is a listener's share of one turn.
	acceptsPerTurn = 64
	eventsPerTurn  = 256
)

// Socket.state under readiness. The first three are also what a poller reports.
const (
	readable uint32 = 1 << iota // an edge came, and no read has come up short since
	writable
	// unsettled is a hang-up, an error or urgent data: a short read no longer shows that nothing is left.
	unsettled

	receiving
	accepting
	connecting
	blocked // a send waits in readiness.blocked
	queued  // in readiness.ready
	gone
	watched // kqueue has been asked to report input
)

// A poller that cannot report urgent data reports how many bytes wait, up to readBytes, in the top of the state.
// A read stops short at urgent data, so one that brings fewer does not show that nothing is left.
const (
	promisedShift        = 12
	promised      uint32 = 1<<32 - 1<<promisedShift
)

// poller is the part of a readiness back end that differs between systems. It is edge-triggered.
type poller interface {
	add(s *Socket) error
	// awaitWritable asks for one report that s is writable.
	awaitWritable(s *Socket)
	// wait calls report for each of up to eventsPerTurn events.
	wait(timeout time.Duration, report func(k key, events uint32)) error
	wake()
	close() error
}

type outgoing struct {
	socket *Socket
	bytes  []byte
}

type sendAnswer struct {
	socket *Socket
	n      int
	err    error
}

// readiness turns a poller's edges into completions. Each socket is registered once, and each call is tried first.
type readiness struct {
	unixCalls
	registry
	watches
	poller  poller
	report  func(key, uint32)
	ready   queue.FIFO[*Socket]
	sends   queue.FIFO[outgoing]
	answers queue.FIFO[sendAnswer]
	blocked shrink.Map[*Socket, []byte]
	buffer  readBuffer
}

func newReadiness(p poller) *readiness {
	r := &readiness{poller: p}
	r.report = r.note
	return r
}

func (r *readiness) Start() error { return nil }
func (r *readiness) Wake()        { r.poller.wake() }
func (r *readiness) Close() error { return r.poller.close() }

func (r *readiness) HandOver(on bool) {
	if p, can := r.poller.(Sharer); can {
		p.HandOver(on)
	}
}

func (r *readiness) Attach(s *Socket) error {
	r.add(s)
	err := r.poller.add(s)
	if err != nil {
		r.table.Remove(s.key.slot)
	}
	return err
}

func (r *readiness) Detach(s *Socket) {
	if s.state&blocked != 0 {
		r.blocked.Delete(s)
	}
	s.state = gone
	r.retire(s) // closing takes it out of the poller
}

func (r *readiness) Accept(s *Socket) {
	s.state |= accepting
	r.schedule(s)
}

func (r *readiness) Connect(s *Socket, to netip.AddrPort) error {
	err := startConnect(s.FD, to)
	if err == nil {
		s.state = connecting
		r.poller.awaitWritable(s)
	}
	return err
}

func (r *readiness) Receive(s *Socket) {
	s.state |= receiving
	r.schedule(s)
}

func (r *readiness) Cancel(s *Socket) { s.state &^= receiving }

func (r *readiness) Send(s *Socket, b []byte) { r.sends.Push(outgoing{s, b}) }

func (r *readiness) Poll(timeout time.Duration) (bool, error) {
	for r.sends.Len() > 0 {
		r.send(r.sends.Pop())
	}
	if r.hasWork() {
		timeout = 0
	}
	err := r.poller.wait(timeout, r.report)
	return r.hasWork(), err
}

func (r *readiness) hasWork() bool {
	return r.ready.Len()+r.answers.Len()+r.fired.Len()+len(r.detached) > 0
}

func (r *readiness) send(o outgoing) {
	s := o.socket
	if s.state&gone != 0 {
		return
	}
	switch n, errno := sys.Send(int(s.FD), o.bytes); errno {
	case unix.EINTR:
		r.send(o)
	case unix.EAGAIN:
		s.state |= blocked
		r.blocked.Set(s, o.bytes)
		r.poller.awaitWritable(s)
	default:
		n, err := sendResult(n, errno)
		r.answers.Push(sendAnswer{s, n, err})
	}
}

func (r *readiness) note(k key, events uint32) {
	s := r.find(k)
	if s == nil {
		return
	}
	s.state |= events
	if events&writable != 0 && s.state&blocked != 0 {
		b, _ := r.blocked.Get(s)
		r.blocked.Delete(s)
		s.state &^= blocked
		if b == nil { // AwaitRoom
			r.answers.Push(sendAnswer{socket: s})
		} else {
			r.send(outgoing{s, b})
		}
	}
	r.schedule(s)
}

func (r *readiness) schedule(s *Socket) {
	input := s.state&readable != 0 && s.state&(receiving|accepting) != 0
	if s.state&queued == 0 && (input || s.state&(connecting|writable) == connecting|writable) {
		s.state |= queued
		r.ready.Push(s)
	}
}

func (r *readiness) Dispatch() int {
	count := r.answers.Len() + r.ready.Len()
	for r.answers.Len() > 0 {
		if a := r.answers.Pop(); a.socket.state&gone == 0 {
			a.socket.Handler.Sent(a.n, a.err)
		}
	}
	for range r.ready.Len() {
		s := r.ready.Pop()
		s.state &^= queued
		switch {
		case s.state&(receiving|awaited) == receiving|awaited:
			s.state &^= receiving
			s.Handler.Received(nil, nil)
		case s.state&receiving != 0:
			r.receive(s)
		case s.state&accepting != 0:
			r.accept(s)
		case s.state&connecting != 0:
			s.state &^= connecting
			s.Handler.Connected(connectResult(s.FD))
		}
		r.schedule(s)
	}
	r.dispatchDetached()
	return count + r.dispatchWatches()
}

func (r *readiness) receive(s *Socket) {
	place := r.buffer.place(s)
	switch n, errno := sys.Receive(int(s.FD), place); {
	case errno == unix.EINTR:
	case errno == unix.EAGAIN:
		s.state &^= readable | promised
	case errno != 0:
		s.state &^= receiving
		s.Handler.Received(nil, os.NewSyscallError("recv", errno))
	case n == 0:
		s.state &^= receiving
		s.Handler.Received(nil, io.EOF)
	default:
		if n < len(place) && s.state&unsettled == 0 && n >= int(s.state>>promisedShift) {
			s.state &^= readable | promised
		}
		r.buffer.deliver(s, place[:n])
	}
}

func (r *readiness) accept(s *Socket) {
	if drained, err := acceptSome(s, accepting); drained {
		s.state &^= readable
	} else if err != nil {
		s.state &^= accepting
		s.Handler.Accepted(0, err)
	}
}

// acceptSome delivers a turn's share of connections, for as long as the socket's state has the given bit.
func acceptSome(s *Socket, while uint32) (drained bool, err error) {
	for i := 0; i < acceptsPerTurn && s.state&while != 0; i++ {
		switch fd, errno := sys.Accept(int(s.FD)); {
		case errno == 0:
			s.Handler.Accepted(FD(fd), nil)
		case errno == unix.EAGAIN:
			return true, nil
		case !lostOneConnection(errno):
			return false, os.NewSyscallError("accept", errno)
		}
	}
	return false, nil
}
