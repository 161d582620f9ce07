package network

import (
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/sim/internal/chance"
)

// Linux's limits. A SYN that finds the backlog full is sent again after a second, then after two, and so on.
const (
	backlog      = 4096
	lastSynPause = 64 * time.Second
)

type listener struct {
	file
	port
	net     *Network
	waiting queue.FIFO[*conn]
	room    int
}

// Listen meets no injected fault, so that a program's set-up can be relied on.
func (n *Network) Listen(on netip.AddrPort, options driver.ListenOptions) (driver.FD, netip.AddrPort, error) {
	l := &listener{net: n, port: port{on, options.IPv6Only, options.ReusePort}, room: backlog}
	if err := bind(n, n.listeners, &l.port); err != nil {
		return 0, netip.AddrPort{}, err
	}
	if n.Strikes(chance.FullBuffers) {
		l.room = 4
	}
	l.listener, l.local = l, l.addr
	n.listeners[l.addr.Port()] = append(n.listeners[l.addr.Port()], l)
	fd := n.describe(&l.file)
	n.record(&l.file, "listens on "+l.addr.String(), nil)
	return fd, l.addr, nil
}

func (l *listener) close() {
	table, p := l.net.listeners, l.addr.Port()
	table[p] = slices.DeleteFunc(table[p], func(other *listener) bool { return other == l })
	for l.waiting.Len() > 0 {
		l.waiting.Pop().sendReset()
	}
}

// accept takes the connection that has waited longest.
func (l *listener) accept() (driver.FD, error) {
	n := l.net
	if n.Strikes(chance.NoDescriptors) {
		return 0, n.failure(&l.file, "accept", syscall.EMFILE)
	}
	c := l.waiting.Pop()
	fd := n.describe(&c.file)
	n.record(&c.file, "is accepted from "+c.remote.String(), nil)
	return fd, nil
}

// Open makes a socket that has yet to connect.
func (n *Network) Open(from netip.AddrPort, to netip.Addr) (driver.FD, error) {
	if n.Strikes(chance.NoDescriptors) {
		return 0, os.NewSyscallError("socket", syscall.EMFILE)
	}
	switch p := from.Port(); {
	case from.IsValid() && from.Addr().Is4() != to.Is4():
		return 0, os.NewSyscallError("bind", syscall.EAFNOSUPPORT)
	case p != 0 && len(n.listeners[p])+n.dialling[p] > 0:
		return 0, os.NewSyscallError("bind", syscall.EADDRINUSE)
	case p == 0:
		from = netip.AddrPortFrom(from.Addr(), n.freePort())
	}
	c := n.newConn(specific(from, to))
	c.dialled = true
	n.dialling[from.Port()]++
	return n.describe(&c.file), nil
}

func (c *conn) connect(to netip.AddrPort) error {
	n := c.net
	if c.local.Port() == 0 || n.Strikes(chance.NoDescriptors) {
		return n.failure(&c.file, "connect", syscall.EADDRNOTAVAIL)
	}
	c.remote = specific(to, to.Addr())
	n.record(&c.file, "dials "+c.remote.String()+" from "+c.local.String(), nil)
	n.After(n.Lag(), func() { c.knock(time.Second) })
	return nil
}

// knock is the arrival of a SYN.
func (c *conn) knock(pause time.Duration) {
	n := c.net
	switch l, ok := reach(n.listeners[c.remote.Port()], c.local, c.remote); {
	case c.closed:
	case !ok:
		c.die(syscall.ECONNREFUSED)
	case l.waiting.Len() < l.room:
		peer := n.newConn(c.remote)
		c.state, peer.state = established, established
		c.peer, peer.peer, peer.remote = peer, c, c.local
		l.waiting.Push(peer)
		l.notify()
		c.notify()
	case pause > lastSynPause:
		c.die(syscall.ETIMEDOUT)
	default:
		n.After(pause, func() { c.knock(2 * pause) })
	}
}
