package loop

import (
	"fmt"
	"os"

	"go.uber.org/zap"
)

// Scope is the unit of failure: a connection, an actor, or the loop's root. It is embedded in what it stands for.
type Scope struct {
	core  *Core
	first *Handle // its handles stand together in the loop's list, starting here; or endedMark
}

// endedMark saves a flag, and with it a size class of every connection's memory.
var endedMark = new(Handle)

func (s *Scope) ended() bool { return s.first == endedMark }

// Init readies a zero Scope.
func (s *Scope) Init(c *Core) { s.core = c }

// Core returns the scope's loop. Any goroutine may call it.
func (s *Scope) Core() *Core { return s.core }

// Ended reports whether the scope can start nothing more.
func (s *Scope) Ended() bool { return s.ended() || s.core.tearingDown }

// End ends the scope's handles, newest first, and drops its ticks and immediates. It calls no callback itself.
func (s *Scope) End(cause error) {
	if s.ended() {
		return
	}
	members := make([]*Handle, 0, 8)
	for h := s.first; h != nil && h.scope == s; h = h.next {
		members = append(members, h)
	}
	s.first = endedMark
	end(members, cause)
}

// Scope returns the scope of the callback that is running, having checked that the caller is on the loop.
func (c *Core) Scope() *Scope {
	c.CheckOwner()
	return c.scope
}

// Root returns the loop's own scope.
func (c *Core) Root() *Scope { return &c.root }

// Call runs a user's callback in s and then drains the ticks. It is for Tasks and a driver's answers, not for use inside a callback.
func (c *Core) Call(s *Scope, fn func()) {
	c.Metrics.Calls.Add(1)
	c.Within(s, fn)
	if c.hasTicks {
		c.DrainTicks()
	}
}

// Within runs fn in s, now. A panic is logged and ends s. It reports whether fn returned.
func (c *Core) Within(s *Scope, fn func()) (returned bool) {
	outer := c.scope
	c.scope = s
	defer func() {
		c.scope = outer
		if !returned {
			if value := recover(); value != nil {
				c.panicked(s, value)
			}
		}
	}()
	fn()
	return true
}

func (c *Core) panicked(s *Scope, value any) {
	err := &PanicError{Value: value, Stack: c.panicStack()}
	c.Metrics.Panics.Add(1)
	c.LogFault("a callback panicked", err, zap.Bool("root", s == &c.root), zap.ByteString("stack", err.Stack))
	if s == &c.root {
		c.Fail(err)
	} else {
		s.End(err)
	}
}

// LogFault logs an error that must never pass in silence: if the logger discards errors, it goes to standard error.
// Any goroutine may call it.
func (c *Core) LogFault(message string, err error, fields ...zap.Field) {
	if entry := c.Log.Check(zap.ErrorLevel, message); entry != nil {
		entry.Write(append([]zap.Field{zap.Error(err), zap.Int("loop", c.Index)}, fields...)...)
		return
	}
	fmt.Fprintf(os.Stderr, "gyre: loop %d: %s: %q\n", c.Index, message, err)
	if p, ok := err.(*PanicError); ok { //nolint:errorlint // only its own stack belongs here
		_, _ = os.Stderr.Write(p.Stack)
	}
}

type callback struct {
	fn    func()
	scope *Scope
}

// NextTick queues fn, in s, to run when the current callback returns.
func (c *Core) NextTick(s *Scope, fn func()) {
	c.ticks.Push(callback{fn, s})
	c.hasTicks = true
}

// QueueMicrotask queues fn, in s, to run once the ticks have.
func (c *Core) QueueMicrotask(s *Scope, fn func()) {
	c.microtasks.Push(callback{fn, s})
	c.hasTicks = true
}

// DrainTicks runs ticks, then microtasks, until there are neither.
func (c *Core) DrainTicks() {
	// One recovery serves a whole chain. A panic leaves the scope of its callback current.
	for c.hasTicks {
		c.drainTicks()
	}
	c.Metrics.Chain.Set(int64(NoChain))
}

func (c *Core) drainTicks() {
	outer := c.scope
	defer func() {
		culprit := c.scope
		c.scope = outer
		if c.hasTicks {
			if value := recover(); value != nil {
				c.panicked(culprit, value)
			}
		}
	}()
	for c.ticks.Len()+c.microtasks.Len() > 0 {
		c.Metrics.Chain.Set(int64(TickChain))
		for c.ticks.Len() > 0 {
			c.runTick(c.ticks.Pop())
		}
		c.Metrics.Chain.Set(int64(MicrotaskChain))
		for c.microtasks.Len() > 0 {
			c.runTick(c.microtasks.Pop())
		}
	}
	c.hasTicks = false
}

func (c *Core) runTick(t callback) {
	if !t.scope.ended() {
		c.scope = t.scope
		t.fn()
	}
}
