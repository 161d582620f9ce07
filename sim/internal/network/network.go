// Package network is a kernel's TCP and UDP in memory, and a back end over them.
//
// It does whatever one of the real back ends may do, and holds its caller to the rules of the seam, some of which
// a kernel would let pass. All of it belongs to the goroutine that runs the simulation.
package network

import (
	"fmt"
	"net/netip"
	"os"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/sim/internal/chance"
)

const (
	// firstFD is above any real descriptor, so that a system call on a simulated one fails and harms nothing.
	firstFD = 1 << 30
	// The ports that the network chooses from.
	firstPort, portCount = 32768, 28232
)

// Network is one machine that has every address.
type Network struct {
	*chance.Engine
	// Misuse is the first breach of the seam's rules. A panic on the spot would be taken for a callback's.
	Misuse error

	real      driver.Network
	files     map[driver.FD]*file
	opened    int
	listeners map[uint16][]*listener
	datagrams map[uint16][]*udpSocket
	dialling  map[uint16]int // sockets by their local port
	lastPort  int
	scratch   []byte
}

// file is what a descriptor stands for: one of a connection's ends, a listener or a UDP socket.
type file struct {
	number      int // in the trace
	local       netip.AddrPort
	descriptors int
	attached    *attachment

	conn     *conn
	listener *listener
	udp      *udpSocket
}

// New returns an empty network.
func New(engine *chance.Engine) *Network {
	return &Network{Engine: engine, real: driver.SystemNetwork(), files: map[driver.FD]*file{},
		listeners: map[uint16][]*listener{}, datagrams: map[uint16][]*udpSocket{}, dialling: map[uint16]int{}}
}

// OpenSockets describes the sockets that have not been closed.
func (n *Network) OpenSockets() (list []string) {
	for _, f := range n.files {
		list = append(list, fmt.Sprintf("socket %d on %v", f.number, f.local))
	}
	slices.Sort(list)
	return list
}

func (n *Network) require(ok bool, breach string) bool {
	if !ok && n.Misuse == nil {
		n.Misuse = fmt.Errorf("a fault in Gyre: %s\n%s", breach, debug.Stack())
	}
	return ok
}

func (n *Network) record(f *file, what string, b []byte) { n.Record(n.Now(), f.number, what, b) }

// failure records an error, and words it as the real back ends do.
func (n *Network) failure(f *file, call string, errno syscall.Errno) error {
	n.record(f, call+" fails: "+errnoNames[errno], nil)
	return os.NewSyscallError(call, errno)
}

// errnoNames keeps a trace the same on every system.
var errnoNames = map[syscall.Errno]string{
	syscall.ECONNRESET: "ECONNRESET", syscall.ECONNREFUSED: "ECONNREFUSED", syscall.EPIPE: "EPIPE",
	syscall.ETIMEDOUT: "ETIMEDOUT", syscall.EMFILE: "EMFILE", syscall.ENOMEM: "ENOMEM", syscall.EMSGSIZE: "EMSGSIZE",
	syscall.EADDRNOTAVAIL: "EADDRNOTAVAIL", syscall.EAFNOSUPPORT: "EAFNOSUPPORT", syscall.EACCES: "EACCES",
}

// describe gives f a further descriptor. Numbers are never reused, so that any use of a closed one shows.
func (n *Network) describe(f *file) driver.FD {
	if n.opened++; f.number == 0 {
		f.number = n.opened
	}
	fd := driver.FD(firstFD + n.opened)
	n.files[fd] = f
	f.descriptors++
	return fd
}

// Owns reports whether fd is a simulated descriptor.
func (*Network) Owns(fd driver.FD) bool { return fd >= firstFD }

// file returns a dead connection in place of a descriptor that is not open.
func (n *Network) file(fd driver.FD) *file {
	if f := n.files[fd]; n.require(f != nil, "a closed descriptor was used") {
		return f
	}
	c := n.newConn(netip.AddrPort{})
	c.state = dead
	return &c.file
}

// Duplicate returns a second descriptor for a socket.
func (n *Network) Duplicate(fd driver.FD) (driver.FD, error) {
	f := n.file(fd)
	if n.Strikes(chance.NoDescriptors) {
		return 0, n.failure(f, "dup", syscall.EMFILE)
	}
	return n.describe(f), nil
}

// Close closes a descriptor, and with the last one its socket.
func (n *Network) Close(fd driver.FD) {
	if !n.Owns(fd) {
		n.real.Close(fd)
		return
	}
	f := n.file(fd)
	n.require(f.attached == nil || f.attached.fd != fd, "an attached descriptor was closed")
	delete(n.files, fd)
	if f.descriptors--; f.descriptors != 0 {
		return
	}
	n.record(f, "closes", nil)
	if f.conn != nil {
		f.conn.close()
	} else if f.listener != nil {
		f.listener.close()
	}
}

// SetNoDelay changes nothing: segments are merged and split at random.
func (n *Network) SetNoDelay(fd driver.FD, on bool) error {
	if !n.Owns(fd) {
		return n.real.SetNoDelay(fd, on)
	}
	n.file(fd)
	return nil
}

// SetKeepAlive changes nothing: no peer vanishes without a reset.
func (n *Network) SetKeepAlive(fd driver.FD, period time.Duration) error {
	if !n.Owns(fd) {
		return n.real.SetKeepAlive(fd, period)
	}
	n.file(fd)
	return nil
}

// ResetOnClose is SO_LINGER with no time.
func (n *Network) ResetOnClose(fd driver.FD) {
	if n.Owns(fd) {
		n.file(fd).conn.resetsOnClose = true
	} else {
		n.real.ResetOnClose(fd)
	}
}

// CloseWrite queues the FIN.
func (n *Network) CloseWrite(fd driver.FD) error {
	if !n.Owns(fd) {
		return n.real.CloseWrite(fd)
	}
	return n.file(fd).conn.closeWrite()
}

// LocalAddr returns a socket's own address.
func (n *Network) LocalAddr(fd driver.FD) netip.AddrPort {
	if !n.Owns(fd) {
		return n.real.LocalAddr(fd)
	}
	return n.file(fd).local
}

// RemoteAddr returns a connection's peer.
func (n *Network) RemoteAddr(fd driver.FD) netip.AddrPort {
	if !n.Owns(fd) {
		return n.real.RemoteAddr(fd)
	}
	return n.file(fd).conn.remote
}

// Backlog counts a FIN that has not arrived as a byte, as Linux does.
func (n *Network) Backlog(fd driver.FD) (unread, unacknowledged int) {
	if !n.Owns(fd) {
		return n.real.Backlog(fd)
	}
	c := n.file(fd).conn
	if c.finWaits() {
		unacknowledged = 1
	}
	return c.in.Len(), c.out.Len() + unacknowledged
}

// port is an address that a socket has bound.
type port struct {
	addr             netip.AddrPort
	ipv6Only, shared bool
}

func (p port) covers(a netip.Addr) bool {
	own := p.addr.Addr()
	return own == a || own.IsUnspecified() && (own.Is4() == a.Is4() || own.Is6() && !p.ipv6Only)
}

func (p port) bound() port { return p }

type binder interface{ bound() port }

// bind gives p a port if it has none, and checks that it is free.
func bind[S binder](n *Network, table map[uint16][]S, p *port) error {
	if p.addr.Port() == 0 {
		p.addr = netip.AddrPortFrom(p.addr.Addr(), n.freePort())
	}
	clashes := func(s S) bool {
		other := s.bound()
		return (other.covers(p.addr.Addr()) || p.covers(other.addr.Addr())) && (!other.shared || !p.shared)
	}
	if p.addr.Port() == 0 || slices.ContainsFunc(table[p.addr.Port()], clashes) {
		return os.NewSyscallError("bind", syscall.EADDRINUSE)
	}
	return nil
}

// reach returns the socket that takes what one address sends to another. Those that share a port divide the senders.
func reach[S binder](sockets []S, from, to netip.AddrPort) (found S, ok bool) {
	var exact, wild []S
	for _, s := range sockets {
		if p := s.bound(); p.addr == to {
			exact = append(exact, s)
		} else if p.covers(to.Addr()) {
			wild = append(wild, s)
		}
	}
	if exact == nil {
		exact = wild
	}
	if exact == nil {
		return found, false
	}
	return exact[int(from.Port())%len(exact)], true
}

// freePort returns zero if there is none.
func (n *Network) freePort() uint16 {
	for range portCount {
		n.lastPort = (n.lastPort + 1) % portCount
		if p := uint16(firstPort + n.lastPort); len(n.listeners[p])+len(n.datagrams[p])+n.dialling[p] == 0 {
			return p
		}
	}
	return 0
}

func loopbackFor(a netip.Addr) netip.Addr {
	if a.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// specific puts the loopback address of a peer's family in place of a wildcard.
func specific(a netip.AddrPort, peer netip.Addr) netip.AddrPort {
	if !a.IsValid() || a.Addr().IsUnspecified() {
		return netip.AddrPortFrom(loopbackFor(peer), a.Port())
	}
	return a
}

func (f *file) notify() {
	if f.attached != nil {
		f.attached.touch()
	}
}
