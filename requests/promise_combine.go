package requests

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// All returns a promise of every value, in the order given, or of the first rejection.
func All[T any](l *reactor.Loop, promises ...*Promise[T]) *Promise[[]T] {
	all := &gathering[T]{sources: slices.Clone(promises), missing: len(promises)}
	if all.home = homes.Get(l); all.missing == 0 {
		all.settle([]T{}, nil)
	}
	for _, p := range promises {
		all.checkSameLoop(p.home)
		p.add(all)
	}
	return &all.Promise
}

type gathering[T any] struct {
	Promise[[]T]
	sources []*Promise[T]
	missing int
}

func (g *gathering[T]) react(_ T, err error) {
	if err != nil {
		g.sources = nil
		g.reject(err)
	} else if g.missing--; g.missing == 0 {
		values := make([]T, len(g.sources))
		for i, p := range g.sources {
			values[i] = p.value
		}
		g.sources = nil
		g.settle(values, nil)
	}
}

// Race returns a promise of the first outcome, value or rejection. A race of no promises is rejected.
func Race[T any](l *reactor.Loop, promises ...*Promise[T]) *Promise[T] {
	race := &Promise[T]{home: homes.Get(l)}
	if len(promises) == 0 {
		race.reject(errors.New("gyre: a race of no promises"))
	}
	for _, p := range promises {
		race.follow(p)
	}
	return race
}

// Timeout returns a promise of p's outcome, which is rejected with an error that matches [os.ErrDeadlineExceeded]
// if that takes longer than limit. It keeps the loop alive meanwhile. It does not cancel the work behind p.
func (p *Promise[T]) Timeout(limit time.Duration) *Promise[T] {
	c := p.home
	t := &timeout[T]{result: Promise[T]{home: c}}
	t.handle.Init(c.Scope(), loop.KindTimer, t)
	t.handle.Start()
	t.timer.Value = t
	c.StartTimer(&t.timer, limit)
	p.add(t)
	return &t.result
}

var errTimeout = fmt.Errorf("gyre: a promise timed out: %w", os.ErrDeadlineExceeded)

type timeout[T any] struct {
	handle loop.Handle
	timer  loop.Timer
	result Promise[T]
}

func (t *timeout[T]) react(value T, err error) {
	t.handle.Core().StopTimer(&t.timer)
	t.handle.Stop()
	t.result.settle(value, err)
}

func (t *timeout[T]) Run() {
	var zero T
	t.handle.Call(func() { t.react(zero, errTimeout) })
}

func (t *timeout[T]) End(error) {
	c := t.handle.Core()
	c.StopTimer(&t.timer)
	t.handle.Stop()
	c.Defer(loop.TaskFunc(func() { t.handle.Call(func() { t.result.reject(t.handle.Scope().Cause()) }) }))
}

// Await lets an ordinary goroutine wait for a promise. It posts start to l, and returns the outcome of the promise that
// start returns, or why ctx ended, or [reactor.ErrClosed]. Any goroutine but a loop's may call it.
func Await[T any](ctx context.Context, l *reactor.Loop, start func() *Promise[T]) (value T, err error) {
	w := &waiter[T]{done: make(chan struct{})}
	err = l.PostWait(ctx, func() {
		// Enlisted, it hears of a loop that closes with the promise unsettled.
		w.handle.Init(loop.Of(l).Root(), loop.KindAsync, w)
		w.handle.Enlist()
		start().Done(w.finish)
	})
	if err != nil {
		return value, err
	}
	select {
	case <-w.done:
		return w.value, w.err
	case <-ctx.Done():
		loop.Of(l).DeliverFunc(w.handle.Stop) // or the loop would keep w for as long as the promise stays unsettled
		return value, context.Cause(ctx)
	}
}

type waiter[T any] struct {
	handle   loop.Handle
	value    T
	err      error
	finished bool
	done     chan struct{}
}

func (w *waiter[T]) finish(value T, err error) {
	if !w.finished {
		w.value, w.err, w.finished = value, err, true
		w.handle.Stop()
		close(w.done)
	}
}

func (w *waiter[T]) End(cause error) { w.finish(w.value, cause) }
