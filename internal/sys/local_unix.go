//go:build unix

package sys

import (
	"errors"
	"io"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// MaxRights is the most descriptors that one message carries on every system.
const MaxRights = 253

// SendRights sends some of b with descriptors, which go if any byte does. With no room it returns 0 and nil.
func SendRights(fd int, b []byte, rights []int) (int, error) {
	for {
		switch n, err := unix.SendmsgN(fd, b, unix.UnixRights(rights...), nil, 0); {
		case errors.Is(err, unix.EAGAIN), errors.Is(err, unix.EMSGSIZE) && runtime.GOOS == "darwin":
			return 0, nil
		case !errors.Is(err, unix.EINTR):
			return n, os.NewSyscallError("sendmsg", err)
		}
	}
}

// ReceiveRights reads from a Unix socket, and appends the descriptors that came to rights, even with an error.
func ReceiveRights(fd int, b []byte, rights []int) (int, []int, error) {
	var control [4*MaxRights + 256]byte
	syscall.ForkLock.RLock() // not every system can mark them close-on-exec as they arrive
	defer syscall.ForkLock.RUnlock()
	n, size, flags, _, err := unix.Recvmsg(fd, b, control[:], 0)
	if err != nil {
		return 0, rights, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	for i := range messages {
		came, _ := unix.ParseUnixRights(&messages[i]) // fails for other kinds of message
		for _, right := range came {
			unix.CloseOnExec(right)
		}
		rights = append(rights, came...)
	}
	if flags&unix.MSG_CTRUNC != 0 {
		err = unix.EMFILE // there was room for them all, so the kernel dropped some for want of numbers
	}
	return n, rights, err
}

// HasRoom reports whether a write to fd is worth trying now.
func HasRoom(fd int) bool {
	events, err := pollOutput(fd)
	return events != 0 || err != nil
}

// HungUp reports whether fd has no room, and nobody at its other end to make any.
func HungUp(fd int) bool {
	events, _ := pollOutput(fd)
	return events&(unix.POLLOUT|unix.POLLHUP) == unix.POLLHUP
}

func pollOutput(fd int) (events int16, _ error) {
	state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
	_, err := unix.Poll(state, 0)
	return state[0].Revents, err
}

// SendFile sends part of a file to a non-blocking socket until that has no room. It waits for the disk.
// It returns io.EOF if the file ends first, and errors.ErrUnsupported if the kernel declines the pair.
func SendFile(socket int, f *os.File, offset int64, size int) (sent int, err error) {
	err = Control(f, func(file uintptr) error {
		for sent < size {
			at := offset + int64(sent)
			n, err := unix.Sendfile(socket, int(file), &at, size-sent)
			switch sent += max(n, 0); {
			case errors.Is(err, unix.EINTR):
			case errors.Is(err, unix.EAGAIN):
				return nil
			case errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENOTSOCK):
				return errors.ErrUnsupported
			case err != nil:
				return os.NewSyscallError("sendfile", err)
			case n == 0:
				return io.EOF
			}
		}
		return nil
	})
	return sent, err
}
