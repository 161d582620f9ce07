package net

import (
	"bytes"
	"net/netip"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

const (
	udpLogPeriod = 10 * time.Second
	// A watch costs the kernel a wake-up for each datagram. A socket that brings busyBatch of them busyTurns
	// times in a row is therefore read in every turn unasked, until it brings fewer.
	busyBatch = driver.DatagramsPerTurn / 2
	busyTurns = 4
)

// Datagram is one received message.
type Datagram struct {
	// Data is valid during the callback, which may change it. It may be empty.
	Data []byte
	// From is the sender. An IPv4 one is plain IPv4, even on a socket for both families.
	From netip.AddrPort
	// Truncated says that the datagram was over UDPOptions.MaxSize, and that Data is its start.
	Truncated bool
}

// UDP is a datagram socket. It belongs to one loop, and its callbacks run in the scope that opened it, with which it closes.
// It keeps the loop alive while it receives or has datagrams to send.
type UDP struct {
	handle  loop.Handle
	loop    *reactor.Loop
	core    *loop.Core
	socket  driver.DatagramSocket
	watch   driver.Watch
	batch   *driver.Batch
	options UDPOptions
	addr    netip.AddrPort
	peer    netip.AddrPort

	onDatagram func(Datagram)
	onError    func(error)
	unread     []driver.Incoming // in the loop's batch during a delivery, and copies after a pause in one
	paused     bool
	streak     int  // of turns with a busy batch
	unwatched  bool // a udpTurn is queued
	quietTill  time.Duration

	sendQueue
	closing, closed bool
}

var udpBatches = reactor.NewLocal(func(*reactor.Loop) *driver.Batch { return new(driver.Batch) })

func newUDP(l *reactor.Loop, socket driver.DatagramSocket, options UDPOptions) *UDP {
	c := loop.Of(l)
	u := &UDP{loop: l, core: c, socket: socket, batch: udpBatches.Get(l), options: options, addr: socket.LocalAddr()}
	if options.File != nil {
		u.peer, u.options.File = c.Driver.Network().RemoteAddr(socket.FD()), nil
	}
	u.watch.FD, u.watch.Watcher = socket.FD(), (*udpEvents)(u)
	u.handle.Init(c.Scope(), loop.KindUDP, (*udpEvents)(u))
	u.handle.Enlist()
	return u
}

// Loop returns the socket's loop. Any goroutine may call it.
func (u *UDP) Loop() *reactor.Loop { return u.loop }

// LocalAddr returns the address that the socket is bound to, with the port that the system chose for port 0.
func (u *UDP) LocalAddr() netip.AddrPort { return u.addr }

// RemoteAddr returns the peer of a connected socket, or else the zero address.
func (u *UDP) RemoteAddr() netip.AddrPort { return u.peer }

// OnDatagram sets the callback for each datagram, and so starts receiving. Until then they wait in the kernel.
// Once shutdown has begun, only a connected socket receives.
func (u *UDP) OnDatagram(fn func(Datagram)) {
	u.handle.CheckOwner()
	u.onDatagram = fn
	u.update()
}

// OnError sets the callback for errors that no send's own callback takes, such as a connected peer's refusal.
// They leave the socket open. Without a callback, one is logged every ten seconds at most.
func (u *UDP) OnError(fn func(error)) {
	u.handle.CheckOwner()
	u.onError = fn
}

// Pause stops the datagram callback at once. Datagrams wait, until the kernel's buffer is full and it drops them.
func (u *UDP) Pause() { u.setPaused(true) }

// Resume undoes Pause.
func (u *UDP) Resume() { u.setPaused(false) }

func (u *UDP) setPaused(on bool) {
	u.handle.CheckOwner()
	u.paused = on
	u.update()
}

// Unref lets a loop that runs alone end although the socket receives. It still waits for queued datagrams.
func (u *UDP) Unref() { u.handle.SetReferenced(false) }

// Ref undoes Unref.
func (u *UDP) Ref() { u.handle.SetReferenced(true) }

// Close stops receiving, sends what is queued, and closes the socket. A second call does nothing.
func (u *UDP) Close() {
	u.handle.CheckOwner()
	u.closing = true
	u.update()
	u.flush()
}

// OnClose adds a callback that runs once the port is free, after every send's.
func (u *UDP) OnClose(fn func()) { u.handle.OnClose(fn) }

func (u *UDP) receiving() bool {
	return u.onDatagram != nil && !u.paused && !u.closing && (!u.core.Draining || u.peer.IsValid())
}

// update brings the watch and the loop's liveness into line with what the socket waits for.
func (u *UDP) update() {
	if u.closed {
		return
	}
	var events driver.Events
	if u.blocked {
		events = driver.Writable
	}
	if u.receiving() {
		if !u.unwatched {
			events |= driver.Readable
		}
		u.handle.Start()
		if len(u.unread) > 0 {
			u.core.Defer((*udpBacklog)(u))
		}
	} else if u.handle.Active() {
		u.handle.Stop()
		u.handle.Enlist()
	}
	if err := u.core.Driver.Watch(&u.watch, events); err != nil {
		u.fail(err)
	}
}

// fail closes a socket that the kernel will not watch.
func (u *UDP) fail(err error) {
	err = opError("watch", "udp", u.addr.String(), err)
	u.complete(completion{err: err})
	u.abort(err)
}

// abort closes the socket now. The datagrams that are left fail with cause.
func (u *UDP) abort(cause error) {
	if u.closed {
		return
	}
	u.closing, u.closed, u.unread = true, true, nil
	_ = u.core.Driver.Watch(&u.watch, 0) // stopping cannot fail
	u.socket.Close()
	u.cancelSends(cause)
	u.handle.Stop()
	if u.completed.Len() == 0 { // or else after the sends' callbacks
		u.handle.Close()
	}
}

func (u *UDP) report(err error) {
	switch c := u.core; {
	case u.onError != nil && !u.handle.Scope().Ended():
		u.handle.Call(func() { u.onError(err) })
	case c.Now >= u.quietTill:
		u.quietTill = c.Now + udpLogPeriod
		c.Log.Warn("a datagram was not delivered", zap.Stringer("address", u.addr), zap.Error(err))
	}
}

// receive delivers one batch, which is the socket's share of a turn.
func (u *UDP) receive() {
	if len(u.unread) > 0 { // older ones come first
		return
	}
	var err error
	u.unread, err = u.socket.Receive(u.batch)
	if u.streak++; len(u.unread) < busyBatch {
		u.streak = 0
	}
	u.core.Batch((*udpDelivery)(u))
	if len(u.unread) > 0 { // the next socket needs the batch
		kept := make([]driver.Incoming, len(u.unread))
		for i, d := range u.unread {
			d.Data = bytes.Clone(d.Data)
			kept[i] = d
		}
		u.unread = kept
		u.update()
	}
	if err != nil && !u.closed {
		u.report(opError("receive", "udp", u.addr.String(), err))
	}
}

type udpEvents UDP

func (e *udpEvents) End(cause error) {
	u := (*UDP)(e)
	u.flush()
	u.abort(cause)
}

func (e *udpEvents) Ready(events driver.Events, err error) {
	u := (*UDP)(e)
	if err != nil {
		u.fail(err)
		return
	}
	if events&driver.Writable != 0 {
		u.flush()
	}
	if !u.receiving() {
		u.update() // shutdown may have begun
	} else if events&driver.Readable != 0 {
		u.takeTurn()
	}
}

// takeTurn receives, and chooses between the watch and a udpTurn for the next time.
func (u *UDP) takeTurn() {
	if u.receiving() {
		u.receive()
	}
	// A queued task would keep the loop alive, and its shutdown waiting.
	busy := u.streak >= busyTurns && u.receiving() && u.handle.Referenced() && !u.core.Draining
	if busy {
		u.core.BeforePoll((*udpTurnAhead)(u))
	}
	if busy != u.unwatched {
		u.unwatched = busy
		u.update()
	}
}

// udpTurnAhead puts a udpTurn just behind the poll, so that there is one in each iteration.
type (
	udpTurnAhead UDP
	udpTurn      UDP
)

func (e *udpTurnAhead) Run() { e.core.Defer((*udpTurn)(e)) }
func (e *udpTurn) Run()      { (*UDP)(e).takeTurn() }

type udpDelivery UDP

func (e *udpDelivery) Run() {
	u, c := (*UDP)(e), e.core
	for len(u.unread) > 0 && u.receiving() {
		d := Datagram(u.unread[0])
		u.unread = u.unread[1:]
		if limit := u.options.MaxSize; len(d.Data) > limit {
			d.Data, d.Truncated = d.Data[:limit:limit], true
		}
		c.Metrics.BytesRead.Add(int64(len(d.Data)))
		c.Enter(u.handle.Scope())
		u.onDatagram(d)
		debug.Poison(d.Data)
		c.Leave()
	}
}

// udpBacklog delivers what a pause left.
type udpBacklog UDP

func (e *udpBacklog) Run() {
	for u := (*UDP)(e); len(u.unread) > 0 && u.receiving(); {
		u.core.Batch((*udpDelivery)(u))
	}
}
