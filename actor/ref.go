package actor

import (
	"context"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
)

// Ref is the address of an actor that takes messages of type M. Refs to one actor are equal, outlast its restarts,
// and can never reach another. The zero value is an actor that has stopped.
//
// One sender's messages arrive once and in order, whichever methods it sends them with.
type Ref[M any] struct{ cell *cell[M] }

// Tell sends m from a callback on l, and never blocks. It takes no lock,
// and between loops a turn's messages share one wake-up.
//
// The error is [ErrMailboxFull], or [ErrStopped], which also counts a dead letter.
func (r Ref[M]) Tell(l *reactor.Loop, m M) error {
	if a := r.cell; a != nil && a.loop == l && a.nodes != nil && a.state.Load() == 0 && a.inlet.Load() == nil && !a.localFull() {
		a.hub.core.CheckOwner()
		a.enqueue(&m, nil)
		return nil
	}
	_, err := r.cell.put(l, &m, nil, byPolicy)
	return err
}

// Send is Tell for any goroutine.
func (r Ref[M]) Send(m M) error {
	_, err := r.cell.put(nil, &m, nil, byPolicy)
	return err
}

// TellAfter sends m after a delay. The timer belongs to the caller's scope, and stopping it cancels the message.
// A message that is refused is a dead letter.
func (r Ref[M]) TellAfter(l *reactor.Loop, delay time.Duration, m M) handles.Timeout {
	return handles.SetTimeout(l, delay, func() { r.cell.putOrLose(l, m) })
}

// TellEvery is TellAfter that repeats, until the timer is stopped or finds that the actor has.
func (r Ref[M]) TellEvery(l *reactor.Loop, period time.Duration, m M) (timer *handles.Timer) {
	timer = handles.SetInterval(l, period, func() {
		if r.Stopped() {
			timer.Close()
		} else {
			r.cell.putOrLose(l, m)
		}
	})
	return timer
}

// Stop ends the actor for good, gracefully: it takes no more messages, handles those that wait, stops its children,
// newest first, and then itself. Stop returns at once.
func (r Ref[M]) Stop() { r.process().signal(nil, stopping) }

// Kill is Stop without the wait: after the message in hand, the rest are dead letters. The children are killed too.
func (r Ref[M]) Kill() { r.process().signal(nil, stopping|killed) }

// Stopped reports whether the actor has stopped for good, or has been told to.
func (r Ref[M]) Stopped() bool { return r.process().is(stopping) }

// Watch calls fn once, in the caller's scope, when the actor has stopped for good, even if that came first.
// A restart is not reported. After Cancel, or the end of the caller's scope, fn is not called.
func (r Ref[M]) Watch(l *reactor.Loop, fn func(cause error)) Request {
	c := notice(l, fn)
	r.process().watch(c)
	return Request{call: c}
}

// Wait returns the cause once the actor has stopped for good, or that of ctx if it ends first.
func (r Ref[M]) Wait(ctx context.Context) error {
	c := blockingCall()
	r.process().watch(c)
	return c.wait(ctx)
}

// Loop returns the actor's loop. It is nil for the zero Ref, a router, a topic or a proxy.
func (r Ref[M]) Loop() *reactor.Loop { return r.process().loop }

// nobody stands behind every zero Ref.
var nobody = func() *process {
	p := new(process)
	p.state.Store(stopping | killed | dead)
	return p
}()

func (r Ref[M]) process() *process {
	if r.cell == nil {
		return nobody
	}
	return &r.cell.process
}
