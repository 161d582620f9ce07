package handles

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/reactor"
)

// childPipe does without os.Pipe, which would put both ends into Go's poller only for them to be taken out again.
func (o StreamOptions) childPipe(l *reactor.Loop, childReads bool) (s *Stream, theirs *os.File, err error) {
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return nil, nil, os.NewSyscallError("pipe2", err)
	}
	if childReads {
		ends[0], ends[1] = ends[1], ends[0]
	}
	ours, theirs := ends[0], os.NewFile(uintptr(ends[1]), "pipe")
	if _, err := unix.FcntlInt(uintptr(ours), unix.F_SETFL, unix.O_NONBLOCK); err != nil {
		_ = unix.Close(ours) // nothing was written
		return nil, theirs, os.NewSyscallError("fcntl", err)
	}
	c, from := loop.Of(l), o.fileOrigin(l)
	from = from.through(from.polled(c.Driver.(driver.Local)))
	if s, err = from.adopt(driver.FD(ours), c.Scope(), sys.Access{Read: !childReads, Write: childReads}); err == nil {
		s.flags |= dialled
	}
	return s, theirs, err
}
