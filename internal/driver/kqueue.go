//go:build darwin || freebsd || openbsd || (linux && gyre_kqueue)

package driver

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/queue"
)

// longestWait is within what every kernel accepts: macOS refuses a very long timeout.
const longestWait = 24 * time.Hour

// filter is one direction of a socket.
type filter struct {
	socket *Socket
	write  bool
	err    error // why the kernel refused to watch it
}

// kqueue is a poller whose registrations travel with the next wait, and so cost no call of their own.
//
// An event carries a pointer to its Socket, since udata is too small for a key on some machines. That cannot be stale:
// the registry holds the socket until its descriptor is closed, and closing removes the descriptor's events.
type kqueue struct {
	queue   int
	waker   kqueueWaker
	watches kqueueWatches
	wanted  queue.FIFO[filter]
	refused queue.FIFO[filter]
	changes [eventsPerTurn]kevent // no longer than events, so that each refusal has room
	events  [eventsPerTurn]kevent
}

// kqueueDriver adds to readiness what follows from registering late: a refusal comes as the operation's answer.
type kqueueDriver struct {
	*readiness
	kqueue *kqueue
}

func openKqueue(userEvents bool) (Driver, error) {
	fd, err := newQueue()
	if err != nil {
		return nil, os.NewSyscallError("kqueue", err)
	}
	p := &kqueue{queue: fd}
	if err := p.waker.open(fd, userEvents); err != nil {
		return nil, errors.Join(err, p.close())
	}
	r := newReadiness(p)
	p.watches, r.kernel = kqueueWatches{&r.watches, fd}, &p.watches
	return &kqueueDriver{r, p}, nil
}

func (d *kqueueDriver) Accept(s *Socket) {
	d.watch(s)
	d.readiness.Accept(s)
}

func (d *kqueueDriver) Receive(s *Socket) {
	d.watch(s)
	d.readiness.Receive(s)
}

func (d *kqueueDriver) watch(s *Socket) {
	if s.state&watched == 0 {
		s.state |= watched
		d.kqueue.wanted.Push(filter{socket: s})
	}
}

func (d *kqueueDriver) Poll(timeout time.Duration) (bool, error) {
	ready, err := d.readiness.Poll(timeout)
	return ready || d.kqueue.refused.Len() > 0, err
}

func (d *kqueueDriver) Dispatch() int {
	count := d.kqueue.refused.Len()
	for range count {
		d.answerRefusal(d.kqueue.refused.Pop())
	}
	return count + d.readiness.Dispatch()
}

func (d *kqueueDriver) answerRefusal(f filter) {
	s, concerned := f.socket, watched|accepting|receiving
	if f.write {
		concerned = connecting | blocked
	}
	waiting := s.state & concerned
	s.state &^= concerned
	switch {
	case waiting&accepting != 0:
		s.Handler.Accepted(0, f.err)
	case waiting&receiving != 0:
		s.Handler.Received(nil, f.err)
	case waiting&connecting != 0:
		s.Handler.Connected(f.err)
	case waiting&blocked != 0:
		d.blocked.Delete(s)
		s.Handler.Sent(0, f.err)
	}
}

// add leaves each filter until it is needed.
func (p *kqueue) add(*Socket) error { return nil }

// awaitWritable asks for one event, because a lasting filter would wake the loop for every acknowledgement.
func (p *kqueue) awaitWritable(s *Socket) { p.wanted.Push(filter{socket: s, write: true}) }

func (p *kqueue) wait(timeout time.Duration, report func(key, uint32)) error {
	for batches := p.wanted.Len() / len(p.changes); batches > 0; batches-- {
		timeout = 0 // an early batch may bring events
		if err := p.exchange(0, report); err != nil {
			return err
		}
	}
	return p.exchange(timeout, report)
}

// exchange hands over one batch of changes, and takes one of events.
func (p *kqueue) exchange(timeout time.Duration, report func(key, uint32)) error {
	var limit *unix.Timespec
	if timeout >= 0 {
		limit = new(unix.NsecToTimespec(int64(min(timeout, longestWait))))
	}
	changes := p.takeChanges()
	n, err := callKevent(p.queue, changes, p.events[:], limit)
	clear(changes)
	if errors.Is(err, unix.EINTR) { // the changes have been made all the same
		return nil
	}
	if err != nil {
		return os.NewSyscallError("kevent", err)
	}
	for i := range p.events[:n] {
		p.translate(&p.events[i], report)
	}
	clear(p.events[:n])
	return nil
}

func (p *kqueue) takeChanges() []kevent {
	n := 0
	for n < len(p.changes) && p.wanted.Len() > 0 {
		f, change := p.wanted.Pop(), &p.changes[n]
		switch {
		case f.socket.state&gone != 0: // its number may be another descriptor's by now
			continue
		case f.write:
			setKevent(change, int(f.socket.FD), filterWrite, flagAdd|flagOneShot)
		default:
			setKevent(change, int(f.socket.FD), filterRead, flagAdd|flagClear)
		}
		change.Udata = (*byte)(unsafe.Pointer(f.socket))
		n++
	}
	return p.changes[:n]
}

func (p *kqueue) translate(e *kevent, report func(key, uint32)) {
	switch s := (*Socket)(unsafe.Pointer(e.Udata)); {
	case s == nil:
		p.waker.drain()
	case s == watchUdata:
		p.watches.translate(e)
	case e.Flags&flagError != 0:
		p.refused.Push(filter{s, e.Filter == filterWrite, os.NewSyscallError("kevent", syscall.Errno(e.Data))})
	case e.Filter == filterWrite:
		report(s.key, writable)
	case e.Flags&flagEOF != 0: // bytes may still wait in front of the end
		report(s.key, readable|unsettled)
	default:
		report(s.key, readable|uint32(min(e.Data, readBytes))<<promisedShift)
	}
}

func (p *kqueue) wake() { p.waker.wake() }

func (p *kqueue) close() error {
	return errors.Join(p.waker.close(), os.NewSyscallError("close", closeQueue(p.queue)))
}
