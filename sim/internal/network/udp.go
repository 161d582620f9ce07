package network

import (
	"bytes"
	"cmp"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/sim/internal/chance"
)

const (
	maxIPv4Datagram = 65507
	// datagramOverhead is what a datagram takes of a receive buffer beyond its bytes.
	datagramOverhead = 256
)

var broadcastAddr = netip.AddrFrom4([4]byte{255, 255, 255, 255})

type udpSocket struct {
	file
	port
	net      *Network
	fd       driver.FD
	peer     netip.AddrPort
	inbox    queue.FIFO[driver.Incoming]
	room     int
	refused  bool // a connected peer's port was closed
	blocked  bool
	follower bool // of a set, whose first takes the broadcasts

	broadcasts, muted bool
	groups            []membership

	backend *backend
	watch   *driver.Watch
	wanted  driver.Events
	due     bool
}

type membership struct{ group, source netip.Addr }

// BindDatagrams spreads a port's peers over count sockets, as Linux does.
func (n *Network) BindDatagrams(on netip.AddrPort, options driver.DatagramOptions, count int) ([]driver.DatagramSocket, error) {
	p := port{on, options.IPv6Only, options.SharePort}
	if err := bind(n, n.datagrams, &p); err != nil {
		return nil, err
	}
	sockets := make([]driver.DatagramSocket, count)
	for i := range sockets {
		u := &udpSocket{net: n, port: p, follower: i > 0, room: cmp.Or(options.ReceiveBuffer, bufferBytes)}
		u.local, u.fd = p.addr, n.describe(&u.file)
		n.record(&u.file, "binds UDP "+p.addr.String(), nil)
		n.datagrams[p.addr.Port()] = append(n.datagrams[p.addr.Port()], u)
		u.udp, sockets[i] = u, u
	}
	return sockets, nil
}

func (u *udpSocket) FD() driver.FD             { return u.fd }
func (u *udpSocket) LocalAddr() netip.AddrPort { return u.local }

func (u *udpSocket) Close() {
	n, p := u.net, u.addr.Port()
	n.require(u.wanted == 0, "a watched descriptor was closed")
	n.datagrams[p] = slices.DeleteFunc(n.datagrams[p], func(other *udpSocket) bool { return other == u })
	n.Close(u.fd)
}

func (u *udpSocket) Connect(to netip.AddrPort) error {
	if !to.IsValid() {
		u.peer, u.local = to, u.addr
		return nil
	}
	to, errno := u.route(to)
	if errno != 0 {
		return u.net.failure(&u.file, "connect", errno)
	}
	u.peer, u.local = to, specific(u.addr, to.Addr())
	return nil
}

// route returns the address that the kernel would send to.
func (u *udpSocket) route(to netip.AddrPort) (netip.AddrPort, syscall.Errno) {
	addr := to.Addr().Unmap()
	switch {
	case addr.Is4() != u.addr.Addr().Is4() && !u.covers(addr):
		return to, syscall.EAFNOSUPPORT
	case addr == broadcastAddr && !u.broadcasts:
		return to, syscall.EACCES
	}
	return specific(netip.AddrPortFrom(addr, to.Port()), addr), 0
}

func (u *udpSocket) takeRefusal(call string) error {
	if !u.refused {
		return nil
	}
	u.refused = false
	return u.net.failure(&u.file, call, syscall.ECONNREFUSED)
}

func (u *udpSocket) Receive(*driver.Batch) ([]driver.Incoming, error) {
	n := u.net
	n.file(u.fd)
	if err := u.takeRefusal("recvmsg"); err != nil {
		return nil, err
	}
	var batch []driver.Incoming
	for range n.Cut(min(u.inbox.Len(), driver.DatagramsPerTurn)) {
		d := u.inbox.Pop()
		u.room += len(d.Data) + datagramOverhead
		n.record(&u.file, "receives a datagram", d.Data)
		batch = append(batch, d)
	}
	if d := u.backend; d != nil { // the loop's last batch has had its time
		for _, old := range d.lent {
			clear(old)
		}
		d.lent = d.lent[:0]
		for _, in := range batch {
			d.lent = append(d.lent, in.Data)
		}
	}
	return batch, nil
}

func (u *udpSocket) Send(_ *driver.Batch, datagrams []driver.Outgoing, payload []byte) (int, error) {
	n := u.net
	n.file(u.fd)
	for i, d := range datagrams {
		if !u.blocked && n.Strikes(chance.FullBuffers) {
			u.blocked = true
			n.After(n.Lag(), func() { u.blocked = false })
		}
		if u.blocked {
			return i, nil
		}
		if err := u.takeRefusal("sendmsg"); err != nil {
			return i, err
		}
		to, errno := u.route(cmp.Or(d.To, u.peer))
		if errno == 0 && to.Addr().Is4() && d.Size > maxIPv4Datagram {
			errno = syscall.EMSGSIZE
		}
		if errno != 0 {
			return i, n.failure(&u.file, "sendmsg", errno)
		}
		u.launch(bytes.Clone(payload[:d.Size]), to)
		payload = payload[d.Size:]
	}
	return len(datagrams), nil
}

func (u *udpSocket) launch(b []byte, to netip.AddrPort) {
	n, copies := u.net, 1
	n.record(&u.file, "sends a datagram", b)
	if n.Strikes(chance.DatagramLoss) {
		copies = [...]int{0, 0, 0, 2}[n.IntN(4)]
	}
	for range copies {
		delay := n.Lag()
		if n.Strikes(chance.Reordering) {
			delay += n.Within(time.Millisecond)
		}
		n.After(delay, func() { u.deliver(b, to) })
	}
}

func (u *udpSocket) deliver(b []byte, to netip.AddrPort) {
	from, group := specific(u.addr, to.Addr()), to.Addr()
	takers := slices.DeleteFunc(slices.Clone(u.net.datagrams[to.Port()]), func(r *udpSocket) bool { return r.peer.IsValid() && r.peer != from })
	if group == broadcastAddr || group.IsMulticast() {
		for _, r := range takers {
			joined := slices.Contains(r.groups, membership{group: group}) || slices.Contains(r.groups, membership{group, from.Addr()})
			if r.covers(group) && (joined && !u.muted || group == broadcastAddr && !r.follower) {
				r.take(b, from)
			}
		}
	} else if r, ok := reach(takers, from, to); ok {
		r.take(b, from)
	} else if u.peer == to {
		u.refused = true
	}
}

func (u *udpSocket) take(b []byte, from netip.AddrPort) {
	if u.room <= 0 {
		u.net.record(&u.file, "has no room for a datagram", b)
		return
	}
	u.room -= len(b) + datagramOverhead
	u.inbox.Push(driver.Incoming{Data: slices.Clip(bytes.Clone(b)), From: from})
}

func (u *udpSocket) SetBroadcast(on bool) error {
	u.broadcasts = on
	return nil
}

func (u *udpSocket) SetMulticastLoop(on bool) error {
	u.muted = !on
	return nil
}

// Every peer is on this machine, so neither hops nor interfaces matter.
func (*udpSocket) SetTTL(int) error                           { return nil }
func (*udpSocket) SetMulticastTTL(int) error                  { return nil }
func (*udpSocket) SetMulticastInterface(*net.Interface) error { return nil }

func (u *udpSocket) SetMembership(join bool, group, source netip.Addr, _ *net.Interface) error {
	switch i := slices.Index(u.groups, membership{group, source}); {
	case join && i >= 0:
		return os.NewSyscallError("setsockopt", syscall.EADDRINUSE)
	case join:
		u.groups = append(u.groups, membership{group, source})
	case i < 0:
		return os.NewSyscallError("setsockopt", syscall.EADDRNOTAVAIL)
	default:
		u.groups = slices.Delete(u.groups, i, i+1)
	}
	return nil
}

func (u *udpSocket) events() (events driver.Events) {
	if u.inbox.Len() > 0 || u.refused {
		events = driver.Readable
	}
	if !u.blocked {
		events |= driver.Writable
	}
	return events & u.wanted
}

func (d *backend) Watch(w *driver.Watch, events driver.Events) error {
	if !d.net.Owns(w.FD) {
		return d.watch(w, events)
	}
	u := d.net.file(w.FD).udp
	switch {
	case u == nil:
		return os.NewSyscallError("watch", syscall.EBADF)
	case u.wanted == 0 && events != 0:
		d.watches = append(d.watches, u)
	case events == 0:
		d.watches = slices.DeleteFunc(d.watches, func(other *udpSocket) bool { return other == u })
	}
	u.backend, u.watch, u.wanted = d, w, events
	return nil
}

func (d *backend) pollWatch(u *udpSocket) {
	if found := u.events(); found != 0 && !u.due {
		u.due = true
		d.answers.Push(func() {
			if u.due = false; found&u.wanted != 0 {
				u.watch.Watcher.Ready(found&u.wanted, nil)
			}
		})
	}
}
