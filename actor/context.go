package actor

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// Context is one incarnation of an actor, as it sees itself. Its methods may be called only on the actor's loop.
// Once the incarnation has ended they change nothing, so a late callback cannot disturb the next.
type Context[M any] struct {
	incarnation
	cell *cell[M]
}

// begin starts an incarnation.
func (a *cell[M]) begin() {
	core, c := a.hub.core, &a.initial
	if a.context != nil {
		c = new(Context[M])
		a.cold.cause = nil
		core.Metrics.Restarts.Add(1)
		a.unstash()
	}
	c.cell, a.context, a.handler = a, c, nil
	c.scope.Init(core)
	c.handle.Init(&c.scope, loop.KindActor, &a.process)
	c.handle.Enlist()
	core.Enter(&c.scope)
	if handler := a.start(c); handler != nil || a.handler == nil {
		a.become(handler)
	}
	core.Leave()
	if a.list.first != nil || a.inlet.Load() != nil || a.is(stopping) {
		a.schedule()
	}
}

func (a *cell[M]) incarnation() *incarnation { return &a.context.incarnation }

// release keeps a stale Ref from holding on to the actor's state.
func (a *cell[M]) release() { a.handler, a.start = nil, nil }

func (a *cell[M]) become(handler Handler[M]) {
	if a.handler = handler; handler == nil {
		a.handler = a.ignore
	}
}

var errNoHandler = errors.New("gyre: the actor has no handler")

func (a *cell[M]) ignore(m M) { a.bury(letter[M]{m, a.hub.asked}, errNoHandler) }

// current reports whether the incarnation has yet to finish.
func (c *Context[M]) current() bool {
	c.handle.CheckOwner()
	a := c.cell
	return a.context == c && (a.phase == running || a.phase == winding)
}

// Self returns the actor's Ref. Any goroutine may call it.
func (c *Context[M]) Self() Ref[M] { return Ref[M]{c.cell} }

// Loop returns the actor's loop. Any goroutine may call it.
func (c *Context[M]) Loop() *reactor.Loop { return c.cell.loop }

// Become replaces the handler, from the next message until the incarnation ends.
func (c *Context[M]) Become(handler Handler[M]) {
	if c.current() {
		c.cell.become(handler)
	}
}

// OnStop adds a callback that runs once when the incarnation ends, for whatever cause. The latest runs first,
// after the children have stopped. The actor's handles are still open, unless a panic has closed them.
func (c *Context[M]) OnStop(fn func(cause error)) {
	if c.current() {
		cold := c.cell.warm()
		cold.onStop = append(cold.onStop, fn)
	}
}

// Stop is [Ref.Stop], except that a [Permanent] actor restarts, after the message in hand.
func (c *Context[M]) Stop() {
	switch a := c.cell; {
	case !c.current() || a.phase != running:
	case a.restart == Permanent && !a.is(stopping):
		a.exit(nil)
	default:
		a.signal(a.loop, stopping)
	}
}

// Fail logs err and ends the incarnation after the message in hand, as a panic would. With nil, it is Stop.
func (c *Context[M]) Fail(err error) {
	if err == nil {
		c.Stop()
	} else if a := c.cell; c.current() {
		a.loop.Logger().Warn("an actor failed", zap.String("name", a.warm().name), zap.Error(err))
		a.exit(err)
	}
}

// SetReceiveTimeout calls fn each time that the actor has had no message for so long. It replaces the last such
// setting, and zero turns it off.
func (c *Context[M]) SetReceiveTimeout(timeout time.Duration, fn func()) {
	if !c.current() {
		return
	}
	a := c.cell
	cold := a.warm()
	if cold.silence != nil {
		cold.silence.Close()
	}
	if cold.silence = nil; timeout > 0 {
		a.hub.core.Within(&c.scope, func() {
			cold.silence = handles.SetInterval(a.loop, timeout, func() {
				if a.depth() == 0 && a.phase == running {
					fn()
				}
			})
		})
	}
}

// afterTurn is the end of a turn for an actor that has cold state.
func (p *process) afterTurn(handledAny bool) {
	if handledAny && p.cold.silence != nil {
		p.cold.silence.Refresh()
	}
	if len(p.cold.roomWaiters) > 0 && p.hasRoom() {
		p.cold.roomWaiters.failAll(p.loop, nil)
	}
}

type stash[M any] struct {
	list[M]
	size int32
}

// Stash sets aside the message in hand until Unstash or a restart. If the actor stops first, it is a dead letter.
// The stash holds as many as the mailbox, and then refuses with [ErrMailboxFull].
func (c *Context[M]) Stash(m M) error {
	if !c.current() {
		return ErrStopped
	}
	a := c.cell
	s, ok := a.warm().stash.(*stash[M])
	if !ok {
		s = new(stash[M])
		a.cold.stash = s
	}
	if s.size >= a.limit {
		return ErrMailboxFull
	}
	s.push(&node[M]{letter: letter[M]{m, a.hub.asked}})
	s.size++
	a.hub.asked = nil
	return nil
}

// Unstash puts the stashed messages, in their order, ahead of those that wait.
func (c *Context[M]) Unstash() {
	if c.current() {
		c.cell.unstash()
	}
}

func (a *cell[M]) unstash() {
	if a.cold == nil || a.cold.stash == nil {
		return
	}
	s := a.cold.stash.(*stash[M])
	a.cold.stash = nil
	if a.list.first != nil {
		s.last.next, s.last = a.list.first, a.list.last
	}
	a.list = s.list
	a.nodes.sweepLater() // the stash made its own nodes, and they will join the spares
	a.queued.Add(int64(s.size))
	a.hub.core.Metrics.Mailbox.Add(int64(s.size))
	a.schedule()
}
