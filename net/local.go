package net

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
)

// A local listener with no room refuses at once, where TCP's would stay silent, so a dial tries again after a pause that doubles.
const (
	firstDialPause = time.Millisecond
	lastDialPause  = 50 * time.Millisecond
)

var errNoRoom = errors.New("the listener has no room")

// binding is a listening socket or pipe.
type binding struct {
	fd   driver.FD
	addr netip.AddrPort
	path string
	// local says that connections are not TCP's, and shared that another process may be listening too.
	local, shared bool
	source        acceptSource
	network       driver.Network
	remove        func() // deletes the socket's file, if there is one of ours
}

// acceptSource is the part of a driver that a listener uses.
type acceptSource interface {
	Attach(s *driver.Socket) error
	Accept(s *driver.Socket)
	Detach(s *driver.Socket)
}

// exports guards a binding between its loop, which closes it, and Listener.File.
type exports struct {
	sync.Mutex
	closed bool
}

func (b *binding) name() string {
	if b.local {
		return b.path
	}
	return b.addr.String()
}

// localPath reports whether the network is a local one, and if so returns the address as a path.
func localPath(network, address string) (path string, local bool, err error) {
	switch network, path = strings.ToLower(strings.TrimSpace(network)), strings.TrimSpace(address); {
	case network != "unix" && network != "pipe":
		return "", false, nil
	case network != localNetwork:
		err = fmt.Errorf("the local network on this system is %q: %w", localNetwork, errors.ErrUnsupported)
	case path == "" || strings.ContainsRune(path, 0):
		err = errors.New("the path is empty, or has a NUL in it")
	}
	return path, true, err
}

// open binds or adopts what the options and the address name.
func (o ListenOptions) open(home *loop.Core, network, address string) (b binding, err error) {
	b.source, b.network = home.Driver, home.Driver.Network()
	path, local, err := localPath(network, address)
	switch {
	case o.File != nil:
		err = b.adopt(o.File, o.TCPOptions)
	case err != nil:
	case local:
		b.path, b.local = path, true
		err = b.listenLocal(home, o.Mode)
	default:
		var e endpoint
		if e, err = parseEndpoint(network, address); err == nil {
			b.fd, b.addr, err = o.bind(home, e)
		}
	}
	return b, err
}

// unbind comes just before the descriptor closes. It reports whether that is shared, and then leaves the socket's file.
func (a *acceptor) unbind() (shared bool) {
	a.exports.Lock()
	defer a.exports.Unlock()
	if a.exports.closed = true; !a.shared && a.remove != nil {
		a.remove()
	}
	return a.shared
}

// discard closes a descriptor that was never attached.
func (a *acceptor) discard() {
	a.unbind()
	a.network.Close(a.fd)
}

func (a *acceptor) detach() {
	if a.unbind() {
		a.source.(driver.Local).Release(&a.socket) // Release also takes it out of the poller, which closing does not while a duplicate is open
	} else {
		a.source.Detach(&a.socket)
	}
}

func (in *intake) open(fd driver.FD) (*Stream, *loop.Scope, error) {
	if in.acceptor.local {
		return in.opener.Adopt(loop.Of(in.loop).Root(), fd)
	}
	return in.opener.Accept(fd)
}

// Path returns the name of a Unix socket or a named pipe, and "" for TCP.
func (ln *Listener) Path() string { return ln.acceptor.path }

// File returns a duplicate of the listening socket, which is the caller's to close, for a successor's ListenOptions.File.
// While any duplicate is open, clients wait in the backlog rather than being refused. From now on, closing the listener
// leaves a Unix socket's file in place. It is not supported on Windows.
func (ln *Listener) File() (*os.File, error) {
	a := ln.acceptor
	a.exports.Lock()
	defer a.exports.Unlock()
	if a.exports.closed || ln.closed.Load() {
		return nil, ErrClosed
	}
	f, err := a.export()
	a.shared = a.shared || err == nil
	return f, err
}

// connectLocal tries once, and again after pause if the listener has no room.
func (d *dial) connectLocal(path string, pause time.Duration) {
	fd, err := dialLocal(path)
	if errors.Is(err, errNoRoom) {
		d.primary.after(pause, func() { d.connectLocal(path, min(2*pause, lastDialPause)) })
		return
	}
	var s *Stream
	var scope *loop.Scope
	if err == nil {
		s, scope, err = d.opener.Adopt(d.handle.Scope(), fd)
	}
	if err != nil {
		d.fail(err)
		return
	}
	door.Plumbing(s).MarkDialled()
	d.connected(s, scope)
}

func (d *dial) startLocal(path string) {
	d.opener, d.primary.dial = door.NewOpener(d.loop, d.options.StreamOptions, nil), d
	d.handle.Core().Defer(loop.TaskFunc(func() {
		if !d.decided {
			d.connectLocal(path, firstDialPause)
		}
	}))
}

// SocketPair returns two connected ends, each for [handles.OpenStream] on any loop, or for a child process.
// They are Unix sockets, or on Windows an overlapped named pipe. Any goroutine may call it.
func SocketPair() (a, b *os.File, err error) { return socketPair() }
