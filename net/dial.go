package net

import (
	"cmp"
	"context"
	"crypto/tls"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/gyre/gyre/internal/link"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// DialOptions configure an outgoing connection. The zero value is the default.
type DialOptions struct {
	StreamOptions
	TCPOptions
	// Timeout bounds the whole dial, whose error then matches [os.ErrDeadlineExceeded]. The default is 30 s; negative is none.
	Timeout time.Duration
	// LocalAddr is the address to connect from; its port may be 0. By default the system chooses.
	LocalAddr netip.AddrPort
	// TLS, if not nil, has the dial shake hands as a client before it reports. Without a ServerName, the address's host is used.
	TLS *tls.Config
	// Resolver looks up a host name, in place of the standard one.
	Resolver Resolver
	// FallbackDelay is the head start of a name's preferred address family over the other.
	// The default is 300 ms; negative tries all addresses in turn.
	FallbackDelay time.Duration
}

// Dial is DialOptions{}.Dial.
func Dial(l *reactor.Loop, network, address string, done func(*Stream, error)) requests.Request {
	return DialOptions{}.Dial(l, network, address, done)
}

// Dial connects to an address, such as "127.0.0.1:7000" or "localhost:7000", on the network "tcp", "tcp4" or "tcp6",
// and calls done once. A name is looked up on the pool, and its IPv6 and IPv4 addresses race as in Go's own Dial;
// if all fail, the error is the first address's. A literal address needs no worker.
// The networks "unix" and "pipe" take what Listen does.
// The connection belongs to the caller's scope, or if that is the root, is a scope of its own.
func (o DialOptions) Dial(l *reactor.Loop, network, address string, done func(*Stream, error)) requests.Request {
	c := loop.Of(l)
	d := &dial{options: o, loop: l, network: network, address: address, done: done}
	d.handle.Init(c.Scope(), loop.KindConnect, d)
	d.handle.Start()
	if timeout := cmp.Or(o.Timeout, 30*time.Second); timeout > 0 {
		d.timer.Value = loop.TaskFunc(func() { d.fail(os.ErrDeadlineExceeded) })
		c.StartTimer(&d.timer, timeout)
		d.deadline = c.Now + timeout
	}
	if err := d.start(); err != nil {
		d.fail(err)
	}
	return d
}

type dial struct {
	handle           loop.Handle
	timer            loop.Timer
	deadline         time.Duration // on the loop's clock; zero is none
	options          DialOptions
	loop             *reactor.Loop
	network, address string
	host             string
	handshaking      *Stream
	done             func(*Stream, error)
	opener           link.Opener[*Stream]
	lookup           requests.Request
	primary          route
	fallback         *route // the other family, if the name has both
	decided          bool
}

func (d *dial) start() error {
	if path, local, err := localPath(d.network, d.address); local {
		if err == nil {
			d.startLocal(path)
		}
		return err
	}
	e, err := parseEndpoint(d.network, d.address)
	if err != nil {
		return err
	}
	local := netip.AddrFrom4([4]byte{127, 0, 0, 1})
	if e.network == "tcp6" {
		local = netip.IPv6Loopback()
	}
	addr, isLiteral, err := e.literal(local)
	if err != nil {
		return err
	}
	d.opener = door.NewOpener(d.loop, d.options.StreamOptions, nil)
	d.primary.dial, d.host = d, e.host
	if isLiteral {
		d.primary.connect(netip.AddrPortFrom(addr, e.port))
	} else {
		d.lookUp(e)
	}
	return nil
}

func (d *dial) lookUp(e endpoint) {
	// The dial's own timer bounds the look-up.
	options := LookupOptions{Resolver: d.options.Resolver, Network: strings.Replace(e.network, "tcp", "ip", 1), Timeout: -1}
	if from := d.options.LocalAddr.Addr().Unmap(); from.IsValid() && e.network == "tcp" {
		if options.Network = "ip6"; from.Is4() {
			options.Network = "ip4"
		}
	}
	d.lookup = options.GetAddrInfo(d.loop, e.host, strconv.Itoa(int(e.port)), func(addrs []netip.AddrPort, err error) {
		if err != nil {
			d.fail(err)
		} else if !d.decided {
			d.race(addrs)
		}
	})
}

// connected takes the winner of the race. It is not for use inside a callback.
func (d *dial) connected(s *Stream, scope *loop.Scope) {
	if d.options.TLS == nil {
		scope.Core().Call(scope, func() { d.succeed(s) })
		return
	}
	d.stopRoutes()
	d.handshaking = s
	startDialTLS(s, d.options.TLS, d.host, func(err error) {
		if d.handshaking = nil; err != nil {
			d.fail(err)
		} else {
			d.succeed(s)
		}
	})
}

func (d *dial) succeed(s *Stream) {
	if d.decide() {
		d.handle.Stop()
		d.done(s, nil)
	}
}

// decide stops whatever is still going on, and reports whether the outcome was open.
func (d *dial) decide() bool {
	if d.decided {
		return false
	}
	d.decided = true
	d.handle.Core().StopTimer(&d.timer)
	if d.lookup != nil {
		d.lookup.Cancel()
	}
	if d.handshaking != nil {
		d.handshaking.Abort()
	}
	d.stopRoutes()
	return true
}

// fail reports in the pending phase, unless the outcome is decided.
func (d *dial) fail(err error) bool {
	if !d.decide() {
		return false
	}
	d.handle.Core().Defer(loop.TaskFunc(func() {
		d.handle.Stop()
		d.handle.Call(func() { d.done(nil, opError("dial", d.network, d.address, err)) })
	}))
	return true
}

func (d *dial) Cancel() bool { return d.fail(context.Canceled) }

func (d *dial) End(error) { d.fail(d.handle.Scope().Cause()) }
