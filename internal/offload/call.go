package offload

import (
	"context"
	"errors"
	"runtime/debug"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// Request is requests.Request, which this package cannot import.
type Request interface{ Cancel() bool }

// A ticket is what every body has: its op, until the callback.
type ticket struct{ op *op }

// Cancel withdraws the request if its function has not started.
func (t *ticket) Cancel() bool {
	if t.op == nil {
		return false
	}
	t.op.core.CheckOwner()
	return t.op.withdraw()
}

func (*ticket) interrupt(error) {}

// tear parts the ticket from its op. If nobody listens it logs a failure.
func (t *ticket) tear(heard bool, err error) bool {
	if !heard {
		logUnheard(t.op.core, err)
	}
	t.op = nil
	return heard
}

// logUnheard passes over a cancellation, unless a real failure is joined to it.
func logUnheard(c *loop.Core, err error) {
	if _, joined := err.(interface{ Unwrap() []error }); joined || err != nil && !errors.Is(err, context.Canceled) {
		stack := zap.Skip()
		if p, ok := errors.AsType[*loop.PanicError](err); ok {
			stack = zap.ByteString("stack", p.Stack)
		}
		c.LogFault("a request with no callback failed", err, stack)
	}
}

// Report passes err to done now, or logs it if done is nil.
func Report(l *reactor.Loop, err error, done func(error)) {
	if done == nil {
		logUnheard(loop.Of(l), err)
	} else {
		done(err)
	}
}

// A result carries a value to a callback.
type result[T any] struct {
	ticket
	value T
	done  func(T, error)
}

func (r *result[T]) deliver(err error, _ bool) {
	var zero T
	value, done := r.value, r.done
	if r.op.forced != nil {
		value = zero
	}
	r.value, r.done = zero, nil // a Request that is kept must not keep these
	if r.tear(done != nil, err) {
		done(value, err)
	}
}

type call[A, T any] struct {
	result[T]
	arg A
	run func(A) (T, error)
}

func (c *call[A, T]) perform() (err error) {
	c.value, err = c.run(c.arg)
	return err
}

// Call runs run(arg) on a worker and done on the loop. If run is not a closure, that
// takes one allocation.
func Call[A, T any](l *reactor.Loop, how How, arg A, run func(A) (T, error), done func(T, error)) Request {
	c := &call[A, T]{arg: arg, run: run}
	c.done, c.op = done, begin(loop.Of(l), how, c)
	c.op.start()
	return c
}

type closure[T any] struct {
	result[T]
	run func() (T, error)
}

func (c *closure[T]) perform() (err error) {
	c.value, err = c.run()
	return err
}

// Run is Call for a closure.
func Run[T any](l *reactor.Loop, how How, run func() (T, error), done func(T, error)) Request {
	c := &closure[T]{run: run}
	c.done, c.op = done, begin(loop.Of(l), how, c)
	c.op.start()
	return c
}

// Settle completes a request with a known result, without a worker.
func Settle[T any](l *reactor.Loop, value T, err error, done func(T, error)) Request {
	c := new(closure[T])
	c.value, c.done, c.op = value, done, begin(loop.Of(l), How{}, c)
	c.op.fail(err)
	return c
}

// Here is Run for a function that takes less time than a trip to a worker. It runs at once, and done as usual.
func Here[T any](l *reactor.Loop, run func() (T, error), done func(T, error)) Request {
	value, err := recovering(run)
	return Settle(l, value, err, done)
}

func recovering[T any](run func() (T, error)) (_ T, err error) {
	defer func() {
		if value := recover(); value != nil {
			err = &loop.PanicError{Value: value, Stack: debug.Stack()}
		}
	}()
	return run()
}

// Fail is Settle with no value.
func Fail[T any](l *reactor.Loop, err error, done func(T, error)) Request {
	var zero T
	return Settle(l, zero, err, done)
}

type action struct {
	ticket
	run  func() error
	done func(error)
}

func (a *action) perform() error { return a.run() }

func (a *action) deliver(err error, _ bool) {
	done := a.done
	if a.run, a.done = nil, nil; a.tear(done != nil, err) {
		done(err)
	}
}

// Do is Run for a function with no value.
func Do(l *reactor.Loop, how How, run func() error, done func(error)) Request {
	a := &action{run: run, done: done}
	a.op = begin(loop.Of(l), how, a)
	a.op.start()
	return a
}

// Refuse is Fail for a callback with no value.
func Refuse(l *reactor.Loop, err error, done func(error)) Request {
	a := &action{done: done}
	a.op = begin(loop.Of(l), How{}, a)
	a.op.fail(err)
	return a
}

type acquisition[T any] struct {
	closure[T]
	loop    *reactor.Loop
	release func(T) error
}

func (a *acquisition[T]) deliver(err error, unwanted bool) {
	if value := a.value; unwanted || err == nil && a.done == nil {
		Do(a.loop, How{Kind: a.op.how.Kind, Commit: true, Essential: true}, func() error { return a.release(value) }, nil)
	}
	a.closure.deliver(err, unwanted)
}

// Acquire is Run for a value that must not leak. If the callback cannot be given it,
// release runs on a worker.
func Acquire[T any](l *reactor.Loop, how How, run func() (T, error), release func(T) error, done func(T, error)) Request {
	a := &acquisition[T]{loop: l, release: release}
	a.run, a.done, a.op = run, done, begin(loop.Of(l), how, a)
	a.op.start()
	return a
}
