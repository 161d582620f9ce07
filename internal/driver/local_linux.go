package driver

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// More of Socket.state under io_uring.
const (
	pollsInput uint32 = 1 << (28 + iota) // the recvOp is a poll
	pollsEnd                             // the connectOp is a poll for the end of input
	oneShot                              // that has come, so receives are made singly
	released
)

var _ Local = (*ringDriver)(nil)

// forget is needed because epoll watches a description until its last descriptor is closed.
func (p *epoll) forget(s *Socket) { _ = unix.EpollCtl(p.set, unix.EPOLL_CTL_DEL, int(s.FD), nil) }

// Unsettle polls for the end of input, which on some kernels a multishot receive misses if it comes with the last bytes.
func (d *ringDriver) Unsettle(s *Socket) {
	s.state |= pollsEnd
	d.submit(s, connectOp, pollOnce(unix.POLLRDHUP))
}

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
	case op == connectOp && s.state&pollsEnd != 0:
		s.state |= oneShot
		d.cancelReceive(s)
	default:
		return false
	}
	return true
}
