package driver

import (
	"errors"
	"math"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/sys"
)

type epoll struct {
	eventFD
	set       int
	handsOver bool
	watches   epollWatches
	events    [eventsPerTurn]unix.EpollEvent
}

func openEpoll() (Driver, error) {
	set, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	p := &epoll{set: set}
	if err := p.open(); err != nil {
		return nil, errors.Join(err, unix.Close(set))
	}
	if err := p.register(p.fd, key{}, unix.EPOLLIN); err != nil {
		return nil, errors.Join(err, p.close())
	}
	r := newReadiness(p)
	p.watches, r.kernel = epollWatches{&r.watches, set}, &p.watches
	return r, nil
}

func (p *epoll) HandOver(on bool) { p.handsOver = on }

func (p *epoll) add(s *Socket) error {
	return p.register(int(s.FD), s.key, unix.EPOLLIN|unix.EPOLLOUT|unix.EPOLLRDHUP|unix.EPOLLPRI)
}

// awaitWritable has nothing to do: Linux reports room only after a send has found none.
func (p *epoll) awaitWritable(*Socket) {}

func (p *epoll) register(fd int, k key, events uint32) error {
	event := unix.EpollEvent{Events: events | unix.EPOLLET, Fd: int32(k.slot), Pad: int32(k.generation)}
	return os.NewSyscallError("epoll_ctl", unix.EpollCtl(p.set, unix.EPOLL_CTL_ADD, fd, &event))
}

func (p *epoll) wait(timeout time.Duration, report func(key, uint32)) error {
	var n uintptr
	var errno syscall.Errno
	if timeout == 0 {
		n, _, errno = syscall.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(p.set), uintptr(unsafe.Pointer(&p.events)), eventsPerTurn, 0, 0, 0)
	} else {
		ms := -1
		if timeout > 0 {
			ms = int(min((timeout-1)/time.Millisecond+1, math.MaxInt32)) // rounded up: a timer is never early
		}
		n, errno = sys.Sleep(p.handsOver, unix.SYS_EPOLL_PWAIT, uintptr(p.set), uintptr(unsafe.Pointer(&p.events)), eventsPerTurn, uintptr(ms), 0, 0)
	}
	if errno == unix.EINTR {
		return nil
	}
	if errno != 0 {
		return os.NewSyscallError("epoll_pwait", errno)
	}
	for _, event := range p.events[:n] {
		if event.Pad == watchMark {
			p.watches.translate(event)
			continue
		}
		var events uint32
		if event.Events&unix.EPOLLIN != 0 {
			events |= readable
		}
		if event.Events&(unix.EPOLLOUT|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
			events |= writable
		}
		if event.Events&(unix.EPOLLRDHUP|unix.EPOLLPRI|unix.EPOLLHUP|unix.EPOLLERR) != 0 {
			events |= readable | unsettled
		}
		report(key{uint32(event.Fd), uint32(event.Pad)}, events)
	}
	return nil
}

func (p *epoll) close() error {
	return errors.Join(p.eventFD.close(), os.NewSyscallError("close", unix.Close(p.set)))
}
