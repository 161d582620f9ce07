package handles

import (
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// ErrMoved is the cause of a stream's close when its connection lives on elsewhere, after MoveTo or Export.
var ErrMoved = errors.New("gyre: the connection has moved")

// departure takes a stream's place before the driver once its output has left, and gathers what the kernel still delivers.
type departure struct {
	*streamEvents
	fd     driver.FD // a duplicate, which outlives the stream's
	unread []byte
	fault  error // the kernel reports a reset only once
	gone   func(*departure)
}

// MoveTo moves a connection to another loop. Input stops and writes are refused at once. When what was written has left,
// s closes with the cause [ErrMoved], and arrived runs on the other loop with a new stream, in a scope of its own. That has
// the options and State of s and no callbacks, and its input begins with what s had not consumed.
//
// Move before writing much: a peer that reads only once its own writes are taken would stall until WriteTimeout.
// If s closes for another cause first, arrived does not run. If MoveTo returns an error, s is as it was.
// Only a socket can move, with neither TLS nor MaxFiles, and not on Windows.
func (s *Stream) MoveTo(to *reactor.Loop, arrived func(*Stream)) error {
	return s.depart(func(d *departure) {
		from, cold, role := s.origin, *s.cold, s.flags&dialled
		lost := func(err error) {
			from.core.Log.Error("a connection was lost as it moved", zap.Error(err))
			from.release()
		}
		delivered := loop.Of(to).DeliverFunc(func() {
			moved, scope, err := newOrigin(to, from.StreamOptions, from.released).Adopt(loop.Of(to).Root(), d.fd)
			if err != nil {
				lost(err)
				return
			}
			moved.flags |= role
			if cold.state != nil || cold.client != nil || cold.readLimit != 0 {
				moved.warm().state, moved.cold.client, moved.cold.readLimit = cold.state, cold.client, cold.readLimit
			}
			if len(d.unread) > 0 {
				moved.keepInput(d.unread)
			}
			scope.Core().Call(scope, func() { arrived(moved) })
			if moved.pumpInput(); d.fault != nil {
				moved.finish(d.fault)
			}
		})
		if !delivered {
			from.network.Close(d.fd)
			lost(reactor.ErrClosed)
		}
	})
}

// Export gives up a connection without ending it, so that another process or library can carry on with it.
// It works as MoveTo does, and done runs once, in the caller's scope: with the socket, which is then the caller's
// to close, and the input that s had not consumed, or with an error.
func (s *Stream) Export(done func(socket *os.File, unread []byte, err error)) {
	c := s.handle.Core()
	scope := c.Scope()
	fail := func(err error) {
		c.Defer(loop.TaskFunc(func() { c.Call(scope, func() { done(nil, nil, err) }) }))
	}
	if s.simulated() != nil {
		fail(fmt.Errorf("gyre: a simulated connection is no file: %w", errors.ErrUnsupported))
		return
	}
	err := s.depart(func(d *departure) {
		if s.origin.release(); d.fault != nil {
			s.origin.network.Close(d.fd)
			fail(d.fault)
		} else {
			c.Call(scope, func() { done(os.NewFile(uintptr(d.fd), "exported connection"), d.unread, nil) })
		}
	})
	if err != nil {
		fail(err)
		return
	}
	s.OnClose(func(error) {
		if !s.departed() {
			fail(s.failure())
		}
	})
}

func (s *Stream) depart(gone func(*departure)) error {
	_, movable := s.handle.Core().Driver.(driver.Local)
	switch {
	case s.is(outputEnded):
		return ErrClosed
	case !movable || runtime.GOOS == "windows" || !s.isSocket() || s.is(transformed) || s.origin.MaxFiles > 0:
		return fmt.Errorf("gyre: only a socket with neither TLS nor MaxFiles can move, and not on Windows: %w", errors.ErrUnsupported)
	}
	s.ending().departure = &departure{streamEvents: (*streamEvents)(s), gone: gone}
	s.flags |= leaving
	s.refuseWrites()
	s.handle.SetReferenced(true)
	s.schedule()
	return nil
}

// leave follows the last of the output.
func (s *Stream) leave() {
	d := s.cold.ending.departure
	var err error
	if d.fd, err = s.duplicate(); err != nil {
		s.abort(err)
		return
	}
	if s.input != nil {
		d.unread = append(d.unread, s.input.Bytes()...)
	}
	s.socket.Handler = d
	s.finish(ErrMoved)
}

func (s *Stream) duplicate() (driver.FD, error) {
	if network := s.simulated(); network != nil {
		return network.Duplicate(s.socket.FD)
	}
	return duplicate(s.socket.FD)
}

func (s *Stream) departed() bool {
	_, ok := s.socket.Handler.(*departure)
	return ok
}

// Received drops the end of input, which the next reader finds again.
func (d *departure) Received(b []byte, err error) {
	if d.unread = append(d.unread, b...); err != nil && !errors.Is(err, io.EOF) {
		d.fault = err
	}
}

func (d *departure) Detached() {
	d.streamEvents.Detached()
	d.gone(&departure{fd: d.fd, unread: d.unread, fault: d.fault})
	d.unread, d.gone = nil, nil // a stale reference to the stream should keep neither
}

// detach gives up the descriptor of a stream whose close callbacks have run.
func (s *Stream) detach() {
	if o := s.origin; s.is(leaving) && s.departed() {
		o.core.Driver.(driver.Local).Release(&s.socket)
	} else {
		o.wire.Detach(&s.socket)
		o.release()
	}
}

func (o *origin) release() {
	if o.released != nil {
		o.released()
	}
}
