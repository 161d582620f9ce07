package actor

import (
	"cmp"
	"context"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

const (
	defaultAskTimeout = 5 * time.Second
	keptAsks          = 1024
)

// Reply is where the answer to an ask goes. It travels in the message, and may be kept or passed on.
// Its methods report whether the answer was taken: only the first is, and only while the asker waits.
// The zero value takes none.
type Reply[R any] struct {
	ask     *ask[R]
	serial  uint64
	timeout time.Duration
}

// askPool holds a loop's finished asks of one type.
type askPool[R any] struct{ spares []*ask[R] }

type ask[R any] struct {
	call
	value    R
	callback func(R, error)
	pool     *askPool[R]
}

// Tell answers from a callback on l. Between loops, a turn's answers share one wake-up.
func (r Reply[R]) Tell(l *reactor.Loop, value R) bool {
	if r.ask == nil || !r.ask.claim(r.serial) {
		return false
	}
	r.ask.value = value
	r.ask.handBack(l)
	return true
}

// Send is Tell for any goroutine.
func (r Reply[R]) Send(value R) bool { return r.Tell(nil, value) }

// Fail answers with an error. Any goroutine may call it.
func (r Reply[R]) Fail(err error) bool { return r.ask != nil && r.ask.failUse(r.serial, nil, err) }

// Timeout returns how long the asker set out to wait, or zero if it has no limit.
func (r Reply[R]) Timeout() time.Duration { return r.timeout }

// Run is the answer's arrival, in a slice or by a parcel.
func (a *ask[R]) Run() {
	var none R
	a.conclude()
	scope, callback, value, err := a.scope, a.callback, a.value, a.err
	if scope.Ended() {
		value, err = none, scope.Cause()
	}
	if atomic.LoadUint32(&a.released) != 0 && len(a.pool.spares) < keptAsks {
		a.scope, a.callback, a.value, a.err = nil, nil, none, nil
		a.serial, a.finished, a.released = a.serial+1, false, 0
		a.pool.spares = append(a.pool.spares, a)
	}
	scope.Core().Call(scope, func() { callback(value, err) })
}

func newAsk[R any](h *hub) (a *ask[R]) {
	pool := poolOf[askPool[R]](h, &h.lastAsks)
	if last := len(pool.spares) - 1; last >= 0 {
		a, pool.spares = pool.spares[last], pool.spares[:last]
		return a
	}
	return &ask[R]{pool: pool}
}

// Ask sends the message that build makes around a Reply, and calls done once, in the caller's scope, with the answer.
// A timeout of zero is 5 s, and a negative one is none.
//
// The error is [ErrTimeout], [ErrMailboxFull], the actor's own, a cancellation, or [ErrStopped]. That comes as soon
// as the message is a dead letter, or the incarnation that took it has ended without an answer.
func Ask[M, R any](l *reactor.Loop, to Ref[M], timeout time.Duration, build func(Reply[R]) M, done func(R, error)) Request {
	h := hubs.Get(l)
	a := newAsk[R](h)
	a.callback, a.timeout = done, max(cmp.Or(timeout, defaultAskTimeout), 0)
	a.begin(h, a)
	m := build(Reply[R]{a, a.serial, a.timeout})
	if _, err := to.cell.put(l, &m, &a.call, byPolicy); err != nil {
		a.fail(l, err)
	}
	return Request{&a.call, a.serial}
}

// AskPromise is Ask with a promise of the answer.
func AskPromise[M, R any](l *reactor.Loop, to Ref[M], timeout time.Duration, build func(Reply[R]) M) *requests.Promise[R] {
	promise, settle := requests.NewPromise[R](l)
	Ask(l, to, timeout, build, settle)
	return promise
}

// AskWait is Ask for a goroutine. It waits for room and then for the answer, until ctx ends.
func AskWait[M, R any](ctx context.Context, to Ref[M], build func(Reply[R]) M) (R, error) {
	a := new(ask[R])
	if deadline, ok := ctx.Deadline(); ok {
		a.timeout = max(time.Until(deadline), 1)
	}
	if ctx.Err() != nil {
		return a.value, context.Cause(ctx)
	}
	a.done = newSignal()
	m := build(Reply[R]{ask: a, timeout: a.timeout})
	if err := to.cell.putWait(ctx, &m, &a.call); err != nil {
		a.fail(nil, err)
	}
	err := a.waitForAnswer(ctx, to.Loop())
	return a.value, err
}
