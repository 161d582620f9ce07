package offload

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

type contextual[T any] struct {
	result[T]
	ctx     lazyContext
	unwatch func() bool
	run     func(context.Context) (T, error)
	ran     bool
}

// WithContext is Run for a function that can be told to stop. Its context ends with
// ctx, with the scope, on Cancel and after the callback. If that is before it has
// started, it never does, and done gets the context's cause.
func WithContext[T any](ctx context.Context, l *reactor.Loop, how How, run func(context.Context) (T, error), done func(T, error)) Request {
	c := &contextual[T]{run: run}
	c.ctx.parent = ctx
	o := begin(loop.Of(l), how, c)
	c.done, c.op = done, o
	o.start()
	if ctx.Done() != nil && o.state == submitted {
		c.unwatch = context.AfterFunc(ctx, func() { o.how.Pool.Cancel(&o.job) })
	}
	return c
}

func (c *contextual[T]) perform() (err error) {
	if c.ctx.Err() != nil {
		return context.Cause(&c.ctx)
	}
	c.ran = true
	c.value, err = c.run(&c.ctx)
	return err
}

func (c *contextual[T]) interrupt(cause error) { c.ctx.cancel(cause) }

// Cancel also tells a running function to stop. A look-up has no effects to report,
// so it counts as cancelled even then.
func (c *contextual[T]) Cancel() bool {
	o := c.op
	if o == nil {
		return false
	}
	withdrawn := c.ticket.Cancel()
	c.ctx.cancel(context.Canceled)
	if o.forced == nil && (withdrawn || o.how.Kind == pool.Lookup) {
		o.forced = context.Canceled
		return true
	}
	return false
}

func (c *contextual[T]) deliver(err error, unwanted bool) {
	if c.unwatch != nil && !c.unwatch() {
		c.op.exposed = true
		if !c.ran && c.op.forced == nil && c.ctx.Err() != nil {
			err = context.Cause(&c.ctx)
		}
	}
	c.run = nil
	defer c.ctx.cancel(nil)
	c.result.deliver(err, unwanted)
}

// A lazyContext is context.WithCancelCause, put off until something asks for more than Err. Most functions never do.
type lazyContext struct {
	parent context.Context
	made   atomic.Pointer[madeContext]
}

type madeContext struct {
	context.Context
	cancel context.CancelCauseFunc
}

// canceledUnmade stands for a context that was cancelled, with no cause, before it was made.
var canceledUnmade = new(madeContext)

func (c *lazyContext) get() *madeContext {
	for {
		old := c.made.Load()
		if old != nil && old != canceledUnmade {
			return old
		}
		made := new(madeContext)
		if made.Context, made.cancel = context.WithCancelCause(c.parent); old == canceledUnmade {
			made.cancel(nil)
		}
		if c.made.CompareAndSwap(old, made) {
			return made
		}
		made.cancel(nil)
	}
}

func (c *lazyContext) cancel(cause error) {
	if cause != nil || !c.made.CompareAndSwap(nil, canceledUnmade) {
		c.get().cancel(cause)
	}
}

func (c *lazyContext) Deadline() (time.Time, bool) { return c.parent.Deadline() }
func (c *lazyContext) Done() <-chan struct{}       { return c.get().Done() }
func (c *lazyContext) Value(key any) any           { return c.get().Value(key) }

func (c *lazyContext) Err() error {
	if c.made.Load() == nil {
		return c.parent.Err()
	}
	return c.get().Err()
}

// String keeps a print of the context from reading fields that another goroutine writes.
func (c *lazyContext) String() string { return "gyre request" }
