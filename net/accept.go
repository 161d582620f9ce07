package net

import (
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/link"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// When accept fails, as it does while descriptors have run out, it is tried again after a pause that doubles.
const (
	firstAcceptPause = 2 * time.Millisecond
	lastAcceptPause  = 100 * time.Millisecond
	acceptLogPeriod  = 10 * time.Second
)

// acceptor owns a listening socket, on the first of its loops, and deals connections out to them all.
type acceptor struct {
	socket  driver.Socket
	handle  loop.Handle
	core    *loop.Core
	closing bool
	binding
	exports exports

	options      ListenOptions
	onConnection func(*Stream)
	intakes      []*intake
	turn         int
	open         atomic.Int64 // counted only under MaxConnections

	retry     loop.Timer
	pause     time.Duration
	quietTill time.Duration
}

func newAcceptor(bound binding, loops []*reactor.Loop, options ListenOptions, onConnection func(*Stream)) *acceptor {
	a := &acceptor{core: loop.Of(loops[0]), binding: bound, options: options, onConnection: onConnection}
	a.socket.FD, a.socket.Handler, a.retry.Value = bound.fd, a, a
	for _, l := range loops {
		in := &intake{acceptor: a, loop: l}
		in.parcel.Task = in
		a.intakes = append(a.intakes, in)
	}
	return a
}

func (a *acceptor) start(scope *loop.Scope) error {
	a.handle.Init(scope, loop.KindListener, a)
	if err := a.source.Attach(&a.socket); err != nil {
		a.discard()
		a.closing = true
		a.handle.Close()
		return err
	}
	a.handle.Start()
	if a.core.Draining {
		a.close()
	} else {
		a.source.Accept(&a.socket)
	}
	return nil
}

// startInRoot stops the group if it fails, since Listen has already returned.
func (a *acceptor) startInRoot() {
	if err := a.start(a.core.Root()); err != nil {
		a.core.Fail(opError("listen", "on", a.name(), err))
	}
}

func (a *acceptor) close() {
	if !a.closing {
		a.closing = true
		a.handle.SetReferenced(true)
		a.core.StopTimer(&a.retry)
		a.detach()
	}
}

func (a *acceptor) End(error)              { a.close() }
func (a *acceptor) Detached()              { a.handle.Close() }
func (a *acceptor) Connected(error)        {}
func (a *acceptor) Received([]byte, error) {}
func (a *acceptor) Sent(int, error)        {}

// Run ends a pause.
func (a *acceptor) Run() { a.source.Accept(&a.socket) }

func (a *acceptor) Accepted(fd driver.FD, err error) {
	if err != nil {
		a.backOff(err)
		return
	}
	a.pause = 0
	if limit := a.options.MaxConnections; limit > 0 && a.open.Add(1) > int64(limit) {
		a.core.Metrics.Refused.Add(1)
		a.refuse(fd)
		return
	}
	if in := a.intakes[a.turn]; a.turn == 0 {
		in.serve(fd)
	} else {
		in.send(fd)
	}
	a.turn = (a.turn + 1) % len(a.intakes)
}

func (a *acceptor) backOff(err error) {
	c := a.core
	a.pause = min(max(2*a.pause, firstAcceptPause), lastAcceptPause)
	c.StartTimer(&a.retry, a.pause)
	if c.Now >= a.quietTill {
		a.quietTill = c.Now + acceptLogPeriod
		c.Log.Warn("cannot accept; clients wait in the backlog", zap.String("address", a.name()), zap.Error(err))
	}
}

func (a *acceptor) refuse(fd driver.FD) {
	a.network.ResetOnClose(fd)
	a.network.Close(fd)
	a.release()
}

func (a *acceptor) release() {
	if a.options.MaxConnections > 0 {
		a.open.Add(-1)
	}
}

// intake is a listener's presence on one loop.
type intake struct {
	acceptor *acceptor
	loop     *reactor.Loop
	opener   link.Opener[*Stream]
	taken    []driver.FD

	failedGreetings int // since the last one that was logged
	quietTill       time.Duration

	// A parcel for each connection would be garbage, which counts as resident memory until the next collection.
	mu      sync.Mutex // held only for an append or a swap
	waiting []driver.FD
	parcel  loop.Parcel
}

// send passes a connection from the acceptor's loop to this one.
func (in *intake) send(fd driver.FD) {
	in.mu.Lock()
	in.waiting = append(in.waiting, fd)
	first := len(in.waiting) == 1
	in.mu.Unlock()
	if first && !loop.Of(in.loop).Deliver(&in.parcel) {
		in.waiting = nil // that loop has closed, so nothing else is looking
		in.acceptor.refuse(fd)
	}
}

func (in *intake) Run() {
	in.mu.Lock()
	in.taken, in.waiting = in.waiting, in.taken[:0]
	in.mu.Unlock()
	for _, fd := range in.taken {
		in.serve(fd)
	}
}

func (in *intake) serve(fd driver.FD) {
	a, c := in.acceptor, loop.Of(in.loop)
	if in.opener == nil {
		in.opener = door.NewOpener(in.loop, a.options.StreamOptions, a.release)
	}
	s, scope, err := in.open(fd)
	if err != nil {
		a.release()
		c.Log.Error("a connection was dropped", zap.String("address", a.name()), zap.Error(err))
		return
	}
	if a.options.TLS != nil || len(a.options.TrustedProxies) > 0 {
		c.Call(scope, func() { in.greet(s) })
	} else {
		c.Call(scope, func() { a.onConnection(s) })
	}
}
