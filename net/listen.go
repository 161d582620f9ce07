package net

import (
	"context"
	"crypto/tls"
	"errors"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// ListenOptions configure a listener and its connections. The zero value is the default.
type ListenOptions struct {
	StreamOptions
	TCPOptions
	// MaxConnections bounds the listener's open connections, those in their handshake included.
	// A further one is reset at once, and counted as refused.
	// The default is no bound but the process's descriptor limit, at which clients wait in the kernel's backlog.
	MaxConnections int
	// SharePort lets other sockets that ask for it, in any process of the same user, listen on the same port (SO_REUSEPORT).
	SharePort bool
	// TLS, if set, encrypts every connection. The listener's callback comes after the handshake, and not if that fails.
	TLS *tls.Config
	// TrustedProxies are the peers that must begin with a PROXY protocol header, of version 1 or 2, which gives
	// the stream its RemoteAddr. Nothing that any other peer sends is taken for a header.
	TrustedProxies []netip.Prefix
	// HandshakeTimeout bounds the PROXY header and the TLS handshake together. The default is 10 s; negative is none.
	HandshakeTimeout time.Duration
	// Mode is the permissions of a Unix socket's file, in force before anyone can connect. By default the umask decides.
	Mode os.FileMode
	// File, if not nil, is a socket that is listening already, from [Activated] or [Listener.File] say.
	// Listen takes it over in place of binding the address. It is not supported on Windows.
	File *os.File
}

// Listener accepts connections. Any goroutine may call its methods.
type Listener struct {
	addr     netip.AddrPort
	acceptor *acceptor
	closed   atomic.Bool
}

// Listen is ListenOptions{}.Listen.
func Listen(on reactor.Host, network, address string, onConnection func(*Stream)) (*Listener, error) {
	return ListenOptions{}.Listen(on, network, address, onConnection)
}

// Listen binds an address, such as ":7000" or "[::1]:0", on the network "tcp", "tcp4" or "tcp6". It calls onConnection
// for each connection, on that connection's loop and in its scope.
//
// On the network "unix" the address is a path, or on Linux "@name". A socket's file that nothing listens on is replaced,
// any other file gives "address in use", and the file is removed at close. On Windows, "pipe" takes a named pipe's name.
//
// On a group, connections go to each loop in turn, so onConnection runs on several threads; any goroutine may call Listen.
// On a loop, they stay there, and the listener closes if the caller's scope ends.
// A host name is looked up before Listen returns, so give one only in set-up code.
func (o ListenOptions) Listen(on reactor.Host, network, address string, onConnection func(*Stream)) (*Listener, error) {
	ln, err := o.listen(on, network, address, onConnection)
	if err != nil {
		return nil, opError("listen", network, address, err)
	}
	return ln, nil
}

func (o ListenOptions) listen(on reactor.Host, network, address string, onConnection func(*Stream)) (*Listener, error) {
	var err error
	if err := checkServerConfig(o.TLS); o.TLS != nil && err != nil {
		return nil, err
	}
	if o.TrustedProxies, err = normalPrefixes(o.TrustedProxies); err != nil {
		return nil, err
	}
	var loops []*reactor.Loop
	group, shared := on.(*reactor.Group)
	if shared {
		loops = group.Loops()
	} else {
		loops = []*reactor.Loop{on.(*reactor.Loop)}
	}
	home := loop.Of(loops[0])
	bound, err := o.open(home, network, address)
	if err != nil {
		return nil, err
	}
	a := newAcceptor(bound, loops, o, onConnection)
	switch {
	case !shared:
		err = a.start(home.Scope())
	case !home.DeliverFunc(a.startInRoot):
		a.discard()
		err = reactor.ErrClosed
	}
	return &Listener{addr: bound.addr, acceptor: a}, err
}

func (o ListenOptions) bind(home *loop.Core, e endpoint) (driver.FD, netip.AddrPort, error) {
	network, wildcard := home.Driver.Network(), netip.IPv6Unspecified()
	if e.network == "tcp4" {
		wildcard = netip.IPv4Unspecified()
	}
	addr, isLiteral, err := e.literal(wildcard)
	if !isLiteral {
		addr, err = lookUpForListen(home, e)
	}
	if err != nil {
		return 0, netip.AddrPort{}, err
	}
	options := driver.ListenOptions{IPv6Only: e.network == "tcp6", ReusePort: o.SharePort, NoDelay: !o.Nagle, KeepAlive: o.keepAlive()}
	fd, bound, err := network.Listen(netip.AddrPortFrom(addr, e.port), options)
	if e.host == "" && e.network == "tcp" && errors.Is(err, syscall.EAFNOSUPPORT) { // a kernel without IPv6
		return network.Listen(netip.AddrPortFrom(netip.IPv4Unspecified(), e.port), options)
	}
	return fd, bound, err
}

// lookUpForListen prefers IPv4, as the standard library does.
func lookUpForListen(c *loop.Core, e endpoint) (netip.Addr, error) {
	addrs, err := c.Resolver().LookupNetIP(context.Background(), strings.Replace(e.network, "tcp", "ip", 1), e.host)
	if err != nil {
		return netip.Addr{}, err
	}
	return addrs[max(slices.IndexFunc(addrs, func(a netip.Addr) bool { return a.Unmap().Is4() }), 0)].Unmap(), nil
}

// Addr returns the address that the listener is bound to, with the port that the system chose for port 0.
func (ln *Listener) Addr() netip.AddrPort { return ln.addr }

// Close stops accepting, in the loop's next poll phase. Connections that come until then are still served,
// and all stay open. A second call does nothing.
func (ln *Listener) Close() {
	if ln.closed.CompareAndSwap(false, true) {
		ln.acceptor.core.DeliverFunc(ln.acceptor.close)
	}
}

// OnClose adds a callback that runs once the port is free, on the listener's loop, which is a group's first.
// It does not run if that loop has closed already.
func (ln *Listener) OnClose(fn func()) {
	a := ln.acceptor
	a.core.DeliverFunc(func() { a.handle.OnClose(fn) })
}

// Unref lets a loop that runs alone end although the listener is open.
func (ln *Listener) Unref() { ln.setReferenced(false) }

// Ref undoes Unref.
func (ln *Listener) Ref() { ln.setReferenced(true) }

func (ln *Listener) setReferenced(on bool) {
	a := ln.acceptor
	a.core.DeliverFunc(func() { a.handle.SetReferenced(on || a.closing) })
}
