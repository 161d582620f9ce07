// Package loop holds the state of an event loop that handles, requests and actors share:
// scopes, liveness, the clock and the queues. Package reactor runs the phases over it.
//
// Unless a comment says otherwise, everything here belongs to the loop's own goroutine.
package loop

import (
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/internal/shrink"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/internal/timers"
)

// Task is the framework's own work. It runs outside any callback, and reaches users' code through [Core.Call].
type Task interface{ Run() }

// TaskFunc makes a Task of a function.
type TaskFunc func()

// Run calls f.
func (f TaskFunc) Run() { f() }

// Shared is what the loops of a group have in common. Any goroutine may use it.
type Shared struct {
	Cores []*Core
	World World // nil in the real one
	Log   *zap.Logger
	// Fail stops the group with an error.
	Fail         func(error)
	DrainTimeout time.Duration
	// Budget bounds Buffered, the memory held for all streams.
	Budget   int64
	Buffered atomic.Int64
	// Reclaiming is set while the loops look for the streams that hold most.
	Reclaiming atomic.Bool
	// Actors is what package actor keeps for the group.
	Actors atomic.Value
}

// Core is one loop's state.
type Core struct {
	*Shared
	Index int
	// Public is the *reactor.Loop that users know the loop as. It never changes.
	Public any
	Driver driver.Driver
	// Now is the cached clock.
	Now time.Duration

	scope             *Scope
	hasTicks          bool
	ticks, microtasks queue.FIFO[callback]
	root              Scope

	Timers  timers.Store[Task]
	Pending queue.FIFO[Task] // for the pending phase
	Flushes queue.FIFO[Task] // for just before the poll
	Closing queue.FIFO[Task] // for the close phase
	Hooks   [KindCheck + 1][]Hook
	// Checks counts the check phases begun.
	Checks uint64
	// Offloaded counts the jobs that workers have for this loop. While they need every CPU, it does not poll before sleeping.
	Offloaded int
	// Handshaking counts the steps of TLS handshakes that goroutines have for this loop.
	Handshaking int

	timeouts   spareTimeouts
	handles    *Handle
	holds      int
	undrained  int
	onClose    shrink.Map[*Handle, []func()]
	atShutdown []func()
	// Draining is set once shutdown has begun, and tearingDown once the drain is over.
	Draining    bool
	tearingDown bool

	traces [4]trace // of the latest panics

	Metrics Metrics
	// Thread is the thread that runs the loop, or zero while none does. It is kept only if debug.Enabled.
	Thread atomic.Int64
	inbox
}

// Hook is a started idle, prepare or check handle.
type Hook struct {
	Task Task
	// Stopped entries keep their place until the next pass, so that a pass can stop any of them.
	Stopped *bool
}

// Init readies a zero Core.
func (c *Core) Init(shared *Shared, index int, d driver.Driver) {
	c.Shared, c.Index, c.Driver = shared, index, d
	c.root.core, c.scope = c, &c.root
	c.UpdateNow()
}

// Anchor is embedded in reactor.Loop, so that Gyre's packages can reach the Core and users cannot.
type Anchor struct{ state Core }

func (a *Anchor) core() *Core { return &a.state }

// Of returns the Core of a *reactor.Loop. Any goroutine may call it.
func Of(l interface{ core() *Core }) *Core { return l.core() }

// Injection is embedded in reactor.Options in the same way.
type Injection struct{ world World }

func (i *Injection) injected() *World { return &i.world }

// WorldOf returns the place where a *reactor.Options keeps its World.
func WorldOf(options interface{ injected() *World }) *World { return options.injected() }

// CheckOwner panics, in a debug build, if the caller is not on the running loop's thread.
func (c *Core) CheckOwner() {
	if debug.Enabled {
		c.checkOwner()
	}
}

func (c *Core) checkOwner() {
	if thread := c.Thread.Load(); thread != 0 && thread != sys.ThreadID() {
		panic(fmt.Sprintf("gyre: loop %d, or one of its handles, was used from another goroutine; use Post or a Reference", c.Index))
	}
}

// Defer runs t in the next pending phase, and keeps the loop awake until then.
func (c *Core) Defer(t Task) { c.Pending.Push(t) }

// BeforePoll runs t once, just before the next poll. It is for sending what a turn has gathered.
func (c *Core) BeforePoll(t Task) { c.Flushes.Push(t) }

// AtShutdown runs fn as a Task when the loop starts to drain, or soon if it has.
func (c *Core) AtShutdown(fn func()) {
	if c.Draining {
		c.Defer(TaskFunc(fn))
	} else {
		c.atShutdown = append(c.atShutdown, fn)
	}
}

// BeginDrain closes the listeners and tells those who asked.
func (c *Core) BeginDrain() {
	c.Draining = true
	c.endHandles(ErrShutdown, func(h *Handle) bool { return h.kind == KindListener })
	for _, fn := range c.atShutdown {
		fn()
	}
	c.atShutdown = nil
}

// Drained reports whether nothing is left that shutdown waits for.
func (c *Core) Drained() bool { return c.undrained == 0 && !c.HasWork() }

// TearDown ends every handle, and any that is started from now on.
func (c *Core) TearDown() {
	c.tearingDown = true
	c.shut.Store(true)
	c.endHandles(ErrLoopClosed, func(*Handle) bool { return true })
}

// HasWork reports whether a queue holds something for this iteration or the next.
func (c *Core) HasWork() bool {
	return c.Pending.Len()+c.Flushes.Len()+c.Closing.Len() > 0 || c.HasMail()
}

// Alive reports whether anything keeps the loop running.
func (c *Core) Alive() bool { return c.holds > 0 || c.hasTicks || c.HasWork() }
