package driver

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// More of Socket.state under io_uring.
const (
	pollsInput uint32 = 1 << (28 + iota) // the recvOp is a poll
	released
)

var _ Local = (*ringDriver)(nil)

// forget is needed because epoll watches a description until its last descriptor is closed.
func (p *epoll) forget(s *Socket) { _ = unix.EpollCtl(p.set, unix.EPOLL_CTL_DEL, int(s.FD), nil) }

// Unsettle has nothing to do: the kernel looks for itself.
func (d *ringDriver) Unsettle(*Socket) {}

func (d *ringDriver) AwaitInput(s *Socket) {
	s.state |= pollsInput
	d.submit(s, recvOp, pollOnce(unix.POLLIN))
}

func (d *ringDriver) Release(s *Socket) {
	d.Detach(s)
	s.state |= released
}

// completeLocal reports whether it has dealt with a completion.
func (d *ringDriver) completeLocal(s *Socket, op uint32, result int32, b []byte) bool {
	var err error
	if result < 0 {
		err = os.NewSyscallError("io_uring", syscall.Errno(-result))
	}
	switch {
	case s.state&released != 0:
		if op == recvOp && (len(b) > 0 || result == -int32(unix.ECONNRESET)) {
			s.Handler.Received(b, err)
		}
		if s.state&anyOp == 0 {
			d.retire(s)
		}
	case op == recvOp && s.state&pollsInput != 0:
		s.Handler.Received(nil, err)
	default:
		return false
	}
	return true
}
