package net

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// UDPOptions configure a UDP socket. The zero value is the default.
type UDPOptions struct {
	// MaxSize cuts longer datagrams that arrive, which are then Truncated. By default every datagram is whole.
	MaxSize int
	// SendLimit bounds the bytes that wait while the kernel has no room, at 64 more for each datagram. The default is 1 MiB.
	SendLimit int
	// ReceiveBuffer and SendBuffer size the kernel's buffers, within its limits. The default is the system's.
	ReceiveBuffer, SendBuffer int
	// SharePort lets other sockets that ask for it bind the same port, as several members of a multicast group must.
	// It is SO_REUSEPORT on Unix, and SO_REUSEADDR on Windows, where any process may then take the port's datagrams.
	SharePort bool
	// File, if not nil, is a socket that is bound already, from [Activated] say. It is taken over in place of binding
	// an address, and Serve has only that one socket. It is not supported on Windows.
	File *os.File
}

// ListenUDP is UDPOptions{}.Listen.
func ListenUDP(l *reactor.Loop, network, address string) (*UDP, error) {
	return UDPOptions{}.Listen(l, network, address)
}

// DialUDP is UDPOptions{}.Dial.
func DialUDP(l *reactor.Loop, network, address string) (*UDP, error) {
	return UDPOptions{}.Dial(l, network, address)
}

// ServeUDP is UDPOptions{}.Serve.
func ServeUDP(g *reactor.Group, network, address string, onSocket func(*UDP)) (*UDPServer, error) {
	return UDPOptions{}.Serve(g, network, address, onSocket)
}

// Listen binds an address, such as ":5353" or "[::1]:0", on the network "udp", "udp4" or "udp6".
// A host name is looked up before it returns, so give one only in set-up code.
func (o UDPOptions) Listen(l *reactor.Loop, network, address string) (*UDP, error) {
	sockets, err := o.listen(l, network, address, 1)
	if err != nil {
		return nil, err
	}
	return newUDP(l, sockets[0], o), nil
}

// Dial returns a socket on a port of the system's choice that is connected to address. It takes host names as Listen does.
func (o UDPOptions) Dial(l *reactor.Loop, network, address string) (*UDP, error) {
	e, to, err := resolveUDP(l, network, address)
	if err == nil && e.port == 0 {
		err = &net.AddrError{Err: "a peer needs a port"}
	}
	if err != nil {
		return nil, opError("dial", network, address, err)
	}
	from := netip.IPv6Unspecified()
	if to.Is4() || e.host == "" && e.network == "tcp" {
		from = netip.IPv4Unspecified()
	}
	if e.host == "" {
		to = from
	}
	sockets, err := o.bind(l, netip.AddrPortFrom(from, 0), false, 1)
	if err != nil {
		return nil, opError("dial", network, address, err)
	}
	u := newUDP(l, sockets[0], o)
	if err := u.Connect(netip.AddrPortFrom(to, e.port)); err != nil {
		u.Close()
		return nil, opError("dial", network, address, errors.Unwrap(err))
	}
	return u, nil
}

// UDPServer is the sockets that serve one port for a group. Any goroutine may call its methods.
type UDPServer struct {
	addr    netip.AddrPort
	loops   []*reactor.Loop
	sockets []*UDP // each is its loop's to touch
}

// Serve is Listen with a socket on each of a group's loops, where it calls onSocket. Any goroutine may call it.
// The kernel keeps each peer to one socket, and a broadcast arrives once. Off Linux there is one socket, on the first loop.
func (o UDPOptions) Serve(g *reactor.Group, network, address string, onSocket func(*UDP)) (*UDPServer, error) {
	loops := g.Loops()
	sockets, err := o.listen(loops[0], network, address, len(loops))
	if err != nil {
		return nil, err
	}
	s := &UDPServer{addr: sockets[0].LocalAddr(), loops: loops[:len(sockets)], sockets: make([]*UDP, len(sockets))}
	for i, l := range s.loops {
		start := func() {
			u := newUDP(l, sockets[i], o)
			s.sockets[i] = u
			u.handle.Call(func() { onSocket(u) })
		}
		if !loop.Of(l).DeliverFunc(start) {
			sockets[i].Close()
			err = opError("listen", network, address, reactor.ErrClosed)
		}
	}
	if err != nil {
		return nil, err // the other loops are closing too
	}
	return s, nil
}

// Addr returns the address that the sockets are bound to, with the port that the system chose for port 0.
func (s *UDPServer) Addr() netip.AddrPort { return s.addr }

// Close closes each socket, in its loop's next poll phase.
func (s *UDPServer) Close() {
	for i, l := range s.loops {
		loop.Of(l).DeliverFunc(func() { s.sockets[i].Close() })
	}
}

func (o *UDPOptions) listen(l *reactor.Loop, network, address string, count int) (sockets []driver.DatagramSocket, _ error) {
	var e endpoint
	var addr netip.Addr
	var err error
	if o.File == nil {
		e, addr, err = resolveUDP(l, network, address)
	}
	if err == nil {
		sockets, err = o.bind(l, netip.AddrPortFrom(addr, e.port), e.network == "tcp6", count)
	}
	if e.host == "" && e.network == "tcp" && errors.Is(err, syscall.EAFNOSUPPORT) { // a kernel without IPv6
		sockets, err = o.bind(l, netip.AddrPortFrom(netip.IPv4Unspecified(), e.port), false, count)
	}
	if err != nil {
		return nil, opError("listen", network, address, err)
	}
	return sockets, nil
}

// bind also fills in the defaults.
func (o *UDPOptions) bind(l *reactor.Loop, on netip.AddrPort, ipv6Only bool, count int) ([]driver.DatagramSocket, error) {
	if min(o.MaxSize, o.SendLimit, o.ReceiveBuffer, o.SendBuffer) < 0 {
		return nil, errors.New("a size in UDPOptions is negative")
	}
	o.MaxSize, o.SendLimit = cmp.Or(o.MaxSize, maxDatagramBytes), cmp.Or(o.SendLimit, 1<<20)
	options := driver.DatagramOptions{IPv6Only: ipv6Only, SharePort: o.SharePort, ReceiveBuffer: o.ReceiveBuffer, SendBuffer: o.SendBuffer}
	if o.File != nil {
		if loop.Of(l).World != nil {
			return nil, errors.ErrUnsupported
		}
		socket, err := driver.AdoptDatagrams(o.File, options)
		return []driver.DatagramSocket{socket}, err
	}
	return loop.Of(l).Driver.Network().BindDatagrams(on, options, count)
}

// resolveUDP reads an address as TCP's, so the endpoint's network is tcp, tcp4 or tcp6. An empty host is the wildcard.
func resolveUDP(l *reactor.Loop, network, address string) (e endpoint, addr netip.Addr, err error) {
	version, isUDP := strings.CutPrefix(strings.ToLower(strings.TrimSpace(network)), "udp")
	if !isUDP || version != "" && version != "4" && version != "6" {
		return e, addr, net.UnknownNetworkError(network)
	}
	if e, err = parseEndpoint("tcp"+version, address); err != nil {
		return e, addr, err
	}
	wildcard := netip.IPv6Unspecified()
	if version == "4" {
		wildcard = netip.IPv4Unspecified()
	}
	addr, isLiteral, err := e.literal(wildcard)
	if !isLiteral {
		addr, err = lookUpForListen(loop.Of(l), e)
	} else if err != nil {
		err = &net.AddrError{Err: "not an address for udp" + version, Addr: e.host}
	}
	return e, addr, err
}
