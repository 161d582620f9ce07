//go:build unix

package handles

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/reactor"
)

// A polled descriptor's share of one turn.
const (
	polledBytes = 64 << 10
	polledReads = 4
)

var polledBuffers = reactor.NewLocal(func(*reactor.Loop) []byte { return make([]byte, polledBytes) })

// sharedWire serves a socket that may have a duplicate somewhere.
type sharedWire struct {
	driver.Local
	unix bool
}

func (w sharedWire) Attach(s *driver.Socket) error {
	err := w.Local.Attach(s)
	if w.unix {
		w.Unsettle(s) // a read stops short at descriptors, whether or not they are wanted
	}
	return err
}

func (w sharedWire) Detach(s *driver.Socket) { w.Release(s) }

// polledWire makes its own calls on a non-blocking descriptor, and has the driver only wait.
// It reads until there is nothing, since a short read proves nothing here.
type polledWire struct {
	own    driver.Socket // what the driver knows
	served *driver.Socket
	driver driver.Local
	core   *loop.Core
	buffer []byte
	read   func(fd int, b []byte) (int, error)
	unsent []byte

	wanted, detached bool
	reading          bool // a read is queued, running or awaited
}

func (o *origin) polled(d driver.Local) *polledWire {
	return &polledWire{driver: d, core: o.core, buffer: polledBuffers.Get(o.loop), read: unix.Read}
}

func (w *polledWire) Attach(s *driver.Socket) error {
	w.served, w.own.FD, w.own.Handler = s, s.FD, w
	return w.driver.Attach(&w.own)
}

func (w *polledWire) Detach(*driver.Socket) {
	w.wanted, w.detached = false, true
	w.driver.Release(&w.own)
}

func (w *polledWire) Detached()                 { w.served.Handler.Detached() }
func (w *polledWire) Accepted(driver.FD, error) {}
func (w *polledWire) Connected(error)           {}
func (w *polledWire) Cancel(*driver.Socket)     { w.wanted = false }

func (w *polledWire) Receive(*driver.Socket) {
	if w.wanted = true; !w.reading {
		w.reading = true
		w.core.Defer(w)
	}
}

func (w *polledWire) Received(_ []byte, err error) {
	if err != nil && !w.detached {
		w.endInput(err)
	}
	w.Run()
}

// Run reads a turn's share.
func (w *polledWire) Run() {
	for i := 0; i < polledReads && w.wanted; i++ {
		switch n, err := w.read(int(w.own.FD), w.buffer); {
		case errors.Is(err, unix.EINTR):
		case errors.Is(err, unix.EAGAIN):
			w.driver.AwaitInput(&w.own)
			return
		case err == nil && n == 0, errors.Is(err, unix.EIO): // which is how a terminal says that its other side has closed
			w.endInput(io.EOF)
		case err != nil:
			w.endInput(os.NewSyscallError("read", err))
		default:
			w.served.Handler.Received(w.buffer[:n:n], nil)
			debug.Poison(w.buffer[:n])
		}
	}
	if w.reading = w.wanted; w.reading {
		w.core.Defer(w)
	}
}

func (w *polledWire) endInput(err error) {
	w.wanted = false
	w.served.Handler.Received(nil, err)
}

// write raises SIGPIPE on a broken pipe, which Go ignores unless os.File wrote to descriptor 1 or 2.
func (w *polledWire) write(b []byte) (int, error) {
	for {
		switch n, err := unix.Write(int(w.own.FD), b); {
		case errors.Is(err, unix.EAGAIN):
			return 0, nil
		case !errors.Is(err, unix.EINTR):
			return max(n, 0), os.NewSyscallError("write", err)
		}
	}
}

func (w *polledWire) TrySend(_ *driver.Socket, bufs [][]byte) (total int, _ error) {
	for _, b := range bufs {
		n, err := w.write(b)
		if total += n; err != nil || n < len(b) {
			return total, err
		}
	}
	return total, nil
}

func (w *polledWire) Send(_ *driver.Socket, b []byte) {
	n, err := w.write(b)
	if n == 0 && err == nil && sys.HungUp(int(w.own.FD)) {
		// A terminal's master goes on asking for another try when its last user has left.
		err = os.NewSyscallError("write", unix.EIO)
	}
	if n == 0 && err == nil {
		w.unsent = b
		w.driver.AwaitRoom(&w.own)
		return
	}
	w.core.Defer(loop.TaskFunc(func() {
		if !w.detached {
			w.served.Handler.Sent(n, err)
		}
	}))
}

// AwaitRoom is the driver's.
func (w *polledWire) AwaitRoom(*driver.Socket) { w.driver.AwaitRoom(&w.own) }

// Sent says that there is room.
func (w *polledWire) Sent(_ int, err error) {
	b := w.unsent
	if w.unsent = nil; b == nil || err != nil {
		w.served.Handler.Sent(0, err)
	} else {
		w.Send(w.served, b)
	}
}
