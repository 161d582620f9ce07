package bench

import (
	"encoding/binary"
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// bareUDP is the least that batching can cost: recvmmsg and sendmmsg on each socket in turn, with no poll and no copy.
// It does not use segmentation offload.
func bareUDP(t *Trial) error {
	conns, addrs, err := listenStdUDP(t.Count)
	if err != nil {
		return err
	}
	fds, names, routes := make([]uintptr, t.Count), make([]unix.RawSockaddrInet4, t.Count), make([]udpRoute, t.Count)
	for i, c := range conns {
		file, err := c.File()
		if err = errors.Join(err, c.Close()); err != nil {
			return err
		}
		fd, err := unix.Dup(int(file.Fd())) // out of Go's poller, which each packet would otherwise stir
		if err = errors.Join(err, file.Close()); err != nil {
			return err
		}
		fds[i], routes[i] = uintptr(fd), udpRoute{self: i, count: t.Count}
		names[i] = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: addrs[i].Addr().As4()}
		binary.BigEndian.PutUint16((*[2]byte)(unsafe.Pointer(&names[i].Port))[:], addrs[i].Port())
	}
	type message struct {
		unix.Msghdr
		size uint32
	}
	window := udpWindow(t)
	in, out, senders := make([]message, window), make([]message, window), make([]unix.RawSockaddrInet4, window)
	for i := range window {
		vector := &unix.Iovec{Base: &make([]byte, t.Size)[0]}
		vector.SetLen(t.Size)
		in[i].Msghdr = unix.Msghdr{Iov: vector, Iovlen: 1, Name: (*byte)(unsafe.Pointer(&senders[i])), Namelen: unix.SizeofSockaddrInet4}
		out[i] = in[i]
	}
	exchange := func(call, fd uintptr, messages []message) (int, error) {
		n, _, errno := syscall.RawSyscall6(call, fd, uintptr(unsafe.Pointer(unsafe.SliceData(messages))), uintptr(len(messages)), unix.MSG_DONTWAIT, 0, 0)
		switch errno {
		case 0:
			return int(n), nil
		case unix.EAGAIN:
			return 0, nil
		}
		return 0, os.NewSyscallError("mmsg", errno)
	}
	return measurePackets(t, func() (packets int, err error) {
		for round, start := 0, time.Now(); time.Since(start) < t.Duration; round++ {
			for self, fd := range fds {
				n := window
				if round > 0 {
					if n, err = exchange(unix.SYS_RECVMMSG, fd, in); err != nil {
						return 0, err
					}
					packets += n
				}
				for i := range n {
					out[i].Name = (*byte)(unsafe.Pointer(&names[routes[self].next()]))
				}
				if _, err = exchange(unix.SYS_SENDMMSG, fd, out[:n]); err != nil {
					return 0, err
				}
			}
		}
		return packets, nil
	})
}
