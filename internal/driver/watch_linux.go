package driver

import (
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/uring"
)

// watchMark stands in an epoll event where a socket's has its generation.
const watchMark = -1

var epollBits = [...]struct {
	ours   Events
	theirs uint32
}{{Readable, unix.EPOLLIN}, {Writable, unix.EPOLLOUT}, {Disconnect, unix.EPOLLRDHUP}, {Priority, unix.EPOLLPRI},
	{broken, unix.EPOLLERR | unix.EPOLLHUP}}

// epollWatches keeps watches, level-triggered, in an epoll set.
type epollWatches struct {
	*watches
	set int
}

func (p *epollWatches) arm(w *Watch) error {
	event := unix.EpollEvent{Fd: int32(w.FD), Pad: watchMark}
	for _, bit := range epollBits {
		if w.wanted&bit.ours != 0 {
			event.Events |= bit.theirs
		}
	}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.set, unix.EPOLL_CTL_ADD, int(w.FD), &event))
}

func (p *epollWatches) disarm(w *Watch) { _ = unix.EpollCtl(p.set, unix.EPOLL_CTL_DEL, int(w.FD), nil) }

func (p *epollWatches) translate(event unix.EpollEvent) {
	var events Events
	for _, bit := range epollBits {
		if event.Events&bit.theirs != 0 {
			events |= bit.ours
		}
	}
	p.note(p.started[FD(event.Fd)], events)
}

// ringWatches is an epoll set that the ring polls. The ring's own poll would not do:
// it holds a file open until a later Enter has cancelled it, and it reports a half-close unasked, again and again.
type ringWatches struct {
	epollWatches
	ring   *uring.Ring
	events [eventsPerTurn]unix.EpollEvent
}

func (p *ringWatches) open(ws *watches, ring *uring.Ring) error {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	p.epollWatches, p.ring, ws.kernel = epollWatches{ws, set}, ring, p
	p.pollSet()
	return nil
}

func (p *ringWatches) pollSet() {
	p.ring.Push(uring.Submission{Op: uring.OpPoll, FD: int32(p.set), OpFlags: uring.PollEvents(unix.POLLIN), Tag: watchTag})
}

// watchTag has no operation and no generation, like the tag of a cancellation, but a slot.
const watchTag = 1

// collect follows the completion of pollSet.
func (p *ringWatches) collect() {
	n, _, errno := syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.set), uintptr(unsafe.Pointer(&p.events[0])), eventsPerTurn, 0, 0, 0)
	if errno == 0 {
		for _, event := range p.events[:n] {
			p.translate(event)
		}
	}
	p.pollSet()
}

func (p *ringWatches) close() error { return os.NewSyscallError("close", unix.Close(p.set)) }

// startWatch has the set, in place of the ring, wait for an attached socket.
func (d *ringDriver) startWatch(s *Socket, events Events, watcher Watcher) {
	w := &Watch{Watcher: watcher, FD: s.FD}
	s.state |= hasWatch
	d.watched[s] = w
	if err := d.Watch(w, events); err != nil {
		w.err = err
		d.note(w, 0) // answers come only from Dispatch
	}
}

func (d *ringDriver) stopWatch(s *Socket) {
	if s.state&hasWatch != 0 {
		s.state &^= hasWatch
		w := d.watched[s]
		_, w.err = d.Watch(w, 0), nil // stopping cannot fail
		delete(d.watched, s)
	}
}
