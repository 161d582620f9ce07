package network

import (
	"bytes"
	"io"
	"net/netip"
	"syscall"

	"github.com/gyre/gyre/sim/internal/chance"
)

// bufferBytes is the size of each of a socket's two buffers, unless FullBuffers shrinks them.
const bufferBytes = 256 << 10

type connState uint8

const (
	unconnected connState = iota
	established
	dead // refused or reset
)

// conn is one end of a TCP connection. Bytes stay in out until they arrive, so it also holds those in flight.
type conn struct {
	file
	net      *Network
	peer     *conn
	remote   netip.AddrPort
	state    connState
	in, out  bytes.Buffer
	capacity int
	// fault is reported once, to whichever call comes first. After that a read finds the end, and a write EPIPE.
	fault syscall.Errno

	dialled, closed, resetsOnClose bool
	finQueued, finReceived         bool
	inFlight                       bool // an arrival is on the agenda
	arrival                        func()
}

func (n *Network) newConn(local netip.AddrPort) *conn {
	c := &conn{net: n, capacity: bufferBytes}
	c.conn, c.local, c.arrival = c, local, c.arrive
	if n.Strikes(chance.FullBuffers) {
		c.capacity = 1 << 10 << n.IntN(6)
	}
	return c
}

func (c *conn) takeFault() (fault syscall.Errno) {
	fault, c.fault = c.fault, 0
	return fault
}

// write takes what fits, perhaps nothing.
func (c *conn) write(bufs ...[]byte) (int, error) {
	n := c.net
	switch {
	case c.fault != 0:
		return 0, n.failure(&c.file, "send", c.takeFault())
	case c.state != established || c.finQueued:
		return 0, n.failure(&c.file, "send", syscall.EPIPE)
	}
	size := 0
	for _, b := range bufs {
		size += len(b)
	}
	size = n.Cut(min(size, c.capacity-c.out.Len()))
	if size == 0 {
		return 0, nil
	}
	left := size
	for _, b := range bufs {
		taken, _ := c.out.Write(b[:min(len(b), left)])
		left -= taken
	}
	n.record(&c.file, "sends", c.out.Bytes()[c.out.Len()-size:])
	c.transmit()
	return size, nil
}

func (c *conn) readable() bool { return c.in.Len() > 0 || c.finReceived || c.state == dead }

// read returns up to limit bytes, which are valid until the next event, or an error. The socket must be readable.
func (c *conn) read(limit int) ([]byte, error) {
	n := c.net
	switch {
	case c.in.Len() > 0:
		b := c.in.Next(n.Cut(min(limit, c.in.Len())))
		n.record(&c.file, "receives", b)
		c.peer.transmit()
		return b, nil
	case c.fault != 0 && !c.finReceived:
		return nil, n.failure(&c.file, "recv", c.takeFault())
	}
	n.record(&c.file, "receives the end", nil)
	return nil, io.EOF
}

func (c *conn) closeWrite() error {
	if c.state != established {
		return c.net.failure(&c.file, "shutdown", syscall.ECONNRESET)
	}
	c.net.record(&c.file, "ends its output", nil)
	c.finQueued = true
	c.transmit()
	return nil
}

// close leaves the kernel to send the rest, unless input is unread: that makes it a reset.
func (c *conn) close() {
	if c.closed = true; c.dialled {
		c.net.dialling[c.local.Port()]--
	}
	if c.resetsOnClose || c.in.Len() > 0 {
		c.sendReset()
		return
	}
	c.finQueued = true
	c.transmit()
}

func (c *conn) finWaits() bool { return c.state == established && c.finQueued && !c.peer.finReceived }

// transmit puts a segment on its way, if there is something to send and the peer's window is open.
func (c *conn) transmit() {
	if c.inFlight || c.state != established {
		return
	}
	if c.out.Len() > 0 && c.peer.in.Len() < c.peer.capacity || c.out.Len() == 0 && c.finWaits() {
		c.inFlight = true
		c.net.After(c.net.Lag(), c.arrival)
	}
}

func (c *conn) arrive() {
	n, peer := c.net, c.peer
	switch c.inFlight = false; {
	case c.state == dead || peer.state == dead: // a reset is on its way here
		return
	case n.Strikes(chance.Resets):
		c.sendReset()
		c.receiveReset()
		return
	case peer.closed && c.out.Len() > 0:
		peer.sendReset()
		return
	}
	peer.in.Write(c.out.Next(n.Cut(min(c.out.Len(), peer.capacity-peer.in.Len()))))
	if c.out.Len() == 0 && c.finQueued && (peer.in.Len() == 0 || !n.Strikes(chance.ShortIO)) {
		peer.finReceived = true
	}
	peer.notify()
	c.notify()
	c.transmit()
}

// sendReset discards what has not arrived.
func (c *conn) sendReset() {
	if c.state == established {
		c.net.record(&c.file, "resets its connection", nil)
		c.net.After(c.net.Lag(), c.peer.receiveReset)
		c.die(syscall.ECONNRESET)
	}
}

// receiveReset keeps unread input, as Linux does, or drops it, as Windows does.
func (c *conn) receiveReset() {
	switch {
	case c.finReceived && c.finQueued && c.peer.finReceived: // the connection is over already
	case c.in.Len() > 0 && c.net.Strikes(chance.CancelRaces):
		c.in.Reset()
		c.finReceived = false
		c.die(syscall.ECONNRESET)
	case c.finReceived:
		c.die(syscall.EPIPE)
	case c.state != dead:
		c.die(syscall.ECONNRESET)
	}
}

func (c *conn) die(fault syscall.Errno) {
	c.state, c.fault = dead, fault
	c.out.Reset()
	c.notify()
}
