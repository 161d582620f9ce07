package driver

import (
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/uring"
)

// Send does not let the ring wait for room by itself. Each of the ring's polls ends at once if the peer has half-closed,
// and after some tries the kernel would block a thread on the send, one for each such connection.
func (d *ringDriver) Send(s *Socket, b []byte) {
	d.submit(s, sendOp, uring.Submission{Op: uring.OpSend, Addr: uint64(uintptr(unsafe.Pointer(&b[0]))), Len: uint32(len(b)),
		OpFlags: unix.MSG_NOSIGNAL | unix.MSG_DONTWAIT})
}

func (d *ringDriver) AwaitRoom(s *Socket) {
	s.state |= pollsRoom
	d.submit(s, sendOp, pollOnce(unix.POLLOUT))
}

// sent takes the completion of a send, or of a wait for room.
func (d *ringDriver) sent(s *Socket, result int32, errno syscall.Errno) {
	polled := s.state&pollsRoom != 0
	s.state &^= pollsRoom
	switch {
	case errno == unix.EAGAIN, errno == unix.EINTR:
		d.AwaitRoom(s)
	case !polled || errno != 0:
		s.Handler.Sent(sendResult(int(result), errno))
	case result&(unix.POLLOUT|unix.POLLERR|unix.POLLHUP) == 0:
		d.startWatch(s, Writable, roomWatcher{d, s})
	default:
		s.Handler.Sent(0, nil)
	}
}

// roomWatcher waits for room in a socket whose peer has half-closed.
type roomWatcher struct {
	driver *ringDriver
	socket *Socket
}

func (w roomWatcher) Ready(_ Events, err error) {
	w.driver.stopWatch(w.socket)
	w.socket.Handler.Sent(0, err)
}
