package network

import (
	"hash/crc32"
	"net/netip"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/sim/internal/chance"
)

// backend is one loop's driver. Left alone it behaves as epoll does: it reads in Dispatch, and Cancel and Detach
// take effect at once. LateData and CancelRaces make it behave as io_uring and IOCP may.
type backend struct {
	outside
	net      *Network
	attached map[*driver.Socket]*attachment
	touched  queue.FIFO[*attachment] // for Poll to look at
	sent     queue.FIFO[func()]      // the answers to sends, which come first: a read finds no trace of a reset that a send has reported
	answers  queue.FIFO[func()]
	watches  []*udpSocket
	lent     [][]byte // the latest batch of datagrams
}

// attachment is the state of an attached socket.
type attachment struct {
	*file
	backend *backend
	socket  *driver.Socket
	fd      driver.FD

	queued                           bool // in backend.touched
	accepting, connecting, receiving bool
	cancelling                       bool // the kernel hears of the Cancel only in the next Poll
	due                              int  // answers that wait with input or connections
	sending                          bool // until the answer
	output                           []byte
	outputSum                        uint32
	detached, released               bool
}

// NewDriver returns a driver for one loop. It opens the named real one only if it is given a real descriptor.
func (n *Network) NewDriver(realBackend string) driver.Driver {
	return &backend{outside: outside{name: realBackend}, net: n, attached: map[*driver.Socket]*attachment{}}
}

func (d *backend) Start() error            { return nil }
func (d *backend) Wake()                   {} // nothing sleeps
func (d *backend) Network() driver.Network { return d.net }

func (d *backend) Close() error {
	d.net.require(len(d.attached)+len(d.watches) == 0, "a driver was closed with sockets attached")
	return d.close()
}

func (a *attachment) touch() {
	if !a.queued {
		a.queued = true
		a.backend.touched.Push(a)
	}
}

// find returns nil for a real socket, and an attachment that gets no answers for one that is not attached.
func (d *backend) find(s *driver.Socket) *attachment {
	if !d.net.Owns(s.FD) {
		return nil
	}
	if a := d.attached[s]; d.net.require(a != nil && !a.detached, "a socket was used that is not attached") {
		return a
	}
	return &attachment{file: &d.net.newConn(netip.AddrPort{}).file, backend: d, queued: true, detached: true}
}

func (d *backend) Attach(s *driver.Socket) error {
	n := d.net
	if !n.Owns(s.FD) {
		return d.attach(s)
	}
	f := n.file(s.FD)
	n.require(f.attached == nil, "a socket was attached twice")
	if f.conn != nil && n.IntN(4) == 0 && n.Strikes(chance.NoDescriptors) {
		return n.failure(f, "epoll_ctl", syscall.ENOMEM)
	}
	f.attached = &attachment{file: f, backend: d, socket: s, fd: s.FD}
	d.attached[s] = f.attached
	return nil
}

func (d *backend) Detach(s *driver.Socket) {
	if a := d.find(s); a != nil {
		a.detach()
	} else {
		d.real.Detach(s)
	}
}

func (d *backend) Release(s *driver.Socket) {
	if a := d.find(s); a != nil {
		a.released = true
		a.detach()
	} else {
		d.real.(driver.Local).Release(s)
	}
}

func (d *backend) Unsettle(s *driver.Socket) {
	if d.find(s) == nil {
		d.real.(driver.Local).Unsettle(s)
	}
}

// detach may lose the race with what is outstanding: a send still leaves, and the descriptor closes only later.
func (a *attachment) detach() {
	if a.detached {
		return
	}
	n := a.backend.net
	a.detached = true
	if !a.sending && !a.receiving && !a.connecting || !n.Strikes(chance.CancelRaces) {
		a.retire()
		return
	}
	n.After(n.Lag(), func() {
		if a.output != nil {
			a.send()
		}
		if a.receiving && a.conn.in.Len() > 0 {
			a.readAhead()
		}
		a.retire()
	})
}

func (a *attachment) retire() {
	d := a.backend
	a.checkOutput()
	a.attached = nil
	d.net.Close(a.fd)
	d.answers.Push(func() {
		delete(d.attached, a.socket)
		a.socket.Handler.Detached()
	})
}

func (d *backend) Accept(s *driver.Socket) {
	if a := d.find(s); a != nil {
		a.accepting = true
		a.touch()
	} else {
		d.real.Accept(s)
	}
}

func (d *backend) Connect(s *driver.Socket, to netip.AddrPort) error {
	a := d.find(s)
	if a == nil {
		return d.real.Connect(s, to)
	}
	err := a.conn.connect(to)
	a.connecting = err == nil
	return err
}

func (d *backend) Receive(s *driver.Socket) {
	if a := d.find(s); a != nil {
		d.net.require(!a.connecting, "Receive came before Connect's answer")
		a.receiving = true
		a.touch()
	} else {
		d.real.Receive(s)
	}
}

func (d *backend) Cancel(s *driver.Socket) {
	if a := d.find(s); a == nil {
		d.real.Cancel(s)
	} else if a.receiving {
		a.receiving, a.cancelling = false, true
		a.touch()
	}
}

func (d *backend) Send(s *driver.Socket, b []byte) {
	if a := d.find(s); a == nil {
		d.real.Send(s, b)
	} else if d.net.require(!a.sending && len(b) > 0, "a Send was empty, or came while another was outstanding") {
		a.sending, a.output, a.outputSum = true, b, crc32.ChecksumIEEE(b)
		a.touch()
	}
}

func (d *backend) TrySend(s *driver.Socket, bufs [][]byte) (int, error) {
	a := d.find(s)
	if a == nil {
		return d.real.TrySend(s, bufs)
	}
	ok := d.net.require(!a.sending && len(bufs) <= sys.MaxVectors, "a TrySend had too many slices, or came while a Send was outstanding")
	if !ok || d.net.Strikes(chance.FullBuffers) {
		return 0, nil
	}
	return a.conn.write(bufs...)
}

// Poll never waits, since time passes only in the world's Step.
func (d *backend) Poll(time.Duration) (bool, error) {
	for d.touched.Len() > 0 {
		a := d.touched.Pop()
		if a.queued = false; !a.detached {
			a.progress()
		}
	}
	for _, u := range d.watches {
		d.pollWatch(u)
	}
	ready, err := d.poll()
	return ready || d.sent.Len()+d.answers.Len() > 0, err
}

func (d *backend) Dispatch() int {
	sent, others := d.sent.Len(), d.answers.Len()
	for range sent {
		d.sent.Pop()()
	}
	for range others {
		d.answers.Pop()()
	}
	return sent + others + d.dispatch()
}
