package requests

import (
	"errors"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/reactor"
)

// Promise is a result that may not have come yet. It belongs to one loop, and does not keep it alive.
//
// Reactions run as microtasks, in the order they were added and in the scope that added them. In a scope that has ended
// only Done and Finally still run, and the derived promise is rejected with [reactor.ErrScopeEnded].
// A rejection that has no reaction by the next pending phase is logged.
type Promise[T any] struct {
	home             *home
	value            T
	err              error
	first            reaction[T] // most promises have one, which needs no queue
	later            *queue.FIFO[reaction[T]]
	settled, handled bool
}

// A reaction is the framework's own. It runs in the root, so that it does whatever becomes of the user's scope.
// Most are the derived promise itself, which makes a link of a chain one allocation.
type reaction[T any] interface{ react(T, error) }

// A home is what one loop's promises share. It turns their reactions into microtasks without a closure for each.
type home struct {
	*loop.Core
	due     queue.FIFO[interface{ runReaction() }]
	runNext func()
}

var homes = reactor.NewLocal(func(l *reactor.Loop) *home {
	h := &home{Core: loop.Of(l)}
	h.runNext = func() { h.due.Pop().runReaction() }
	return h
})

// NewPromise returns a promise and the function that settles it, of which only the first call counts.
// The function has the shape of a request's callback, so any request can give a promise:
//
//	p, settle := requests.NewPromise[[]byte](l)
//	fs.ReadFile(l, name, settle)
func NewPromise[T any](l *reactor.Loop) (*Promise[T], func(T, error)) {
	p := &Promise[T]{home: homes.Get(l)}
	return p, p.settle
}

// NewVoidPromise is NewPromise for a request whose callback takes only an error.
func NewVoidPromise(l *reactor.Loop) (*Promise[struct{}], func(error)) {
	p := &Promise[struct{}]{home: homes.Get(l)}
	return p, func(err error) { p.settle(struct{}{}, err) }
}

// Resolved returns a promise that has its value already.
func Resolved[T any](l *reactor.Loop, value T) *Promise[T] {
	return &Promise[T]{home: homes.Get(l), value: value, settled: true}
}

func (p *Promise[T]) settle(value T, err error) {
	c := p.home
	if c.CheckOwner(); p.settled {
		return
	}
	p.value, p.settled = value, true
	if p.first != nil {
		p.queueReaction()
	}
	if p.later != nil {
		for range p.later.Len() {
			p.queueReaction()
		}
	}
	if err == nil {
		return
	}
	if p.err = err; !p.handled && !errors.Is(err, loop.ErrScopeEnded) && !errors.Is(err, loop.ErrLoopClosed) {
		c.Defer(loop.TaskFunc(func() {
			if !p.handled {
				c.LogFault("a promise was rejected, and nothing handles it", err)
			}
		}))
	}
}

func (p *Promise[T]) reject(err error) {
	var zero T
	p.settle(zero, err)
}

func (p *Promise[T]) add(r reaction[T]) {
	p.home.CheckOwner()
	p.handled = true
	if p.first == nil && p.later == nil {
		p.first = r
	} else {
		if p.later == nil {
			p.later = new(queue.FIFO[reaction[T]])
		}
		p.later.Push(r)
	}
	if p.settled {
		p.queueReaction()
	}
}

func (p *Promise[T]) queueReaction() {
	h := p.home
	h.due.Push(p)
	h.QueueMicrotask(h.Root(), h.runNext)
}

// runReaction runs the oldest.
func (p *Promise[T]) runReaction() {
	r := p.first
	if p.first = nil; r == nil {
		if r = p.later.Pop(); p.later.Len() == 0 {
			p.later = nil
		}
	}
	r.react(p.value, p.err)
}

// A link is a promise that a user's function derives from another.
type link[T, Func any] struct {
	Promise[T]
	scope *loop.Scope
	fn    Func
}

func (k *link[T, Func]) init(h *home, fn Func) *Promise[T] {
	k.home, k.scope, k.fn = h, h.Scope(), fn
	return &k.Promise
}

// take gives up the function and its scope, which a promise that is kept must not keep.
func (k *link[T, Func]) take() (scope *loop.Scope, fn Func) {
	scope, k.scope, fn, k.fn = k.scope, nil, k.fn, fn
	return scope, fn
}

// settleBy runs a user's function, which is to settle p, and rejects p if it cannot run or does not return.
func (p *Promise[T]) settleBy(scope *loop.Scope, fn func()) {
	if scope.Ended() || !p.home.Within(scope, fn) {
		p.reject(scope.Cause())
	}
}

// Then returns a promise of what fn makes of p's value. A rejection passes fn by.
func Then[T, U any](p *Promise[T], fn func(T) (U, error)) *Promise[U] {
	next := new(thenLink[T, U])
	p.add(next)
	return next.init(p.home, fn)
}

type thenLink[T, U any] struct{ link[U, func(T) (U, error)] }

func (k *thenLink[T, U]) react(value T, err error) {
	if scope, fn := k.take(); err != nil {
		k.reject(err)
	} else {
		k.settleBy(scope, func() { k.settle(fn(value)) })
	}
}

// Chain is Then for a step that is itself asynchronous.
func Chain[T, U any](p *Promise[T], fn func(T) *Promise[U]) *Promise[U] {
	next := new(chainLink[T, U])
	p.add(next)
	return next.init(p.home, fn)
}

type chainLink[T, U any] struct{ link[U, func(T) *Promise[U]] }

func (k *chainLink[T, U]) react(value T, err error) {
	if scope, fn := k.take(); err != nil {
		k.reject(err)
	} else {
		k.settleBy(scope, func() { k.follow(fn(value)) })
	}
}

// follow settles p as source does, unless something else is first.
func (p *Promise[T]) follow(source *Promise[T]) {
	p.checkSameLoop(source.home)
	source.add((*follower[T])(p))
}

type follower[T any] Promise[T]

func (f *follower[T]) react(value T, err error) { (*Promise[T])(f).settle(value, err) }

func (p *Promise[T]) checkSameLoop(other *home) {
	if p.home != other {
		panic("gyre: promises of different loops cannot be combined")
	}
}

// Catch returns a promise of what fn makes of p's error. A value passes fn by.
func (p *Promise[T]) Catch(fn func(error) (T, error)) *Promise[T] {
	next := new(catchLink[T])
	p.add(next)
	return next.init(p.home, fn)
}

type catchLink[T any] struct {
	link[T, func(error) (T, error)]
}

func (k *catchLink[T]) react(value T, err error) {
	if scope, fn := k.take(); err == nil {
		k.settle(value, nil)
	} else {
		k.settleBy(scope, func() { k.settle(fn(err)) })
	}
}

// Finally runs fn however p settles, and returns a promise of the same outcome.
func (p *Promise[T]) Finally(fn func()) *Promise[T] {
	next := new(finallyLink[T])
	p.add(next)
	return next.init(p.home, fn)
}

type finallyLink[T any] struct{ link[T, func()] }

func (k *finallyLink[T]) react(value T, err error) {
	if scope, fn := k.take(); !k.home.Within(scope, fn) {
		k.reject(scope.Cause())
	}
	k.settle(value, err)
}

// Done ends a chain by passing its outcome to a callback, which is treated as a request's is.
func (p *Promise[T]) Done(fn func(T, error)) { p.add(&ending[T]{p.home.Scope(), fn}) }

type ending[T any] struct {
	scope *loop.Scope
	fn    func(T, error)
}

func (e *ending[T]) react(value T, err error) {
	if e.scope.Ended() {
		var zero T
		value, err = zero, e.scope.Cause()
	}
	e.scope.Core().Within(e.scope, func() { e.fn(value, err) })
}
