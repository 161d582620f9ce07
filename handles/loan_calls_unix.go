//go:build unix

package handles

import (
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/sys"
)

// rawBytes bounds one system call, during which the collector cannot stop the goroutine.
const rawBytes = 1 << 20

// loanCall is one direction's system call, kept here so that it allocates nothing.
type loanCall struct {
	try     func(fd uintptr) (done bool)
	b       []byte
	n       int
	errno   syscall.Errno
	moved   atomic.Int64 // bytes since the last tally
	blocked atomic.Bool
}

func (l *loan) SetReadDeadline(t time.Time) error  { return l.file.SetReadDeadline(t) }
func (l *loan) SetWriteDeadline(t time.Time) error { return l.file.SetWriteDeadline(t) }

func (l *loan) Read(b []byte) (int, error) {
	n, err := l.in.make(l.raw.Read, "read", b)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (l *loan) Write(b []byte) (n int, err error) {
	for more := 0; n < len(b) && err == nil; n += more {
		more, err = l.out.make(l.raw.Write, "write", b[n:])
	}
	if l.out.blocked.Load() {
		l.out.blocked.Store(false)
	}
	return n, err
}

func (c *loanCall) make(await func(func(uintptr) bool) error, name string, b []byte) (int, error) {
	c.b = b[:min(len(b), rawBytes)]
	err := await(c.try)
	if c.b = nil; err != nil {
		return 0, err
	}
	if c.errno != 0 {
		return 0, os.NewSyscallError(name, c.errno)
	}
	c.moved.Add(int64(c.n))
	return c.n, nil
}

func (c *loanCall) receive(fd uintptr) bool {
	for c.errno = syscall.EINTR; c.errno == syscall.EINTR; {
		c.n, c.errno = sys.Receive(int(fd), c.b)
	}
	return c.errno != syscall.EAGAIN
}

func (c *loanCall) send(fd uintptr) bool {
	for c.errno = syscall.EINTR; c.errno == syscall.EINTR; {
		c.n, c.errno = sys.Send(int(fd), c.b)
	}
	if c.errno == syscall.EAGAIN {
		c.blocked.Store(true)
	}
	return c.errno != syscall.EAGAIN
}
