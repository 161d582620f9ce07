package actor

import (
	"sync"
	"sync/atomic"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/gauge"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// The bits of process.state, which any goroutine may set and none clears.
const (
	stopping = 1 << iota // it takes no more messages, and will not restart
	killed               // nor will it handle those that wait
	dead                 // its cause is final
)

// phase is where an actor is in its life. Only its loop knows.
type phase uint8

const (
	unborn   phase = iota // its loop has not heard of it, though messages may have come
	starting              // an incarnation begins at its next turn
	running
	winding // the incarnation ends once its children have
	waiting // for its supervisor's word, or for a back-off
	dying   // what is left in its mailbox is being discarded
	buried
)

// process is the part of an actor that is the same for every message type.
type process struct {
	loop   *reactor.Loop // nil for a relay
	state  atomic.Uint32
	limit  int32
	queued gauge.Int // messages in the list

	// Senders on other cores read those. These keep what changes at each turn a cache line away.
	hub    *hub
	typed  typed
	cold   *cold
	parent *process

	older, newer *process // its siblings; these and standing belong to its parent's loop
	standing     standing

	phase     phase
	scheduled bool
	restart   Restart
	overflow  Overflow
}

// typed is a cell as its process sees it.
type typed interface {
	loop.Task
	attach()
	begin()
	incarnation() *incarnation
	release()
	depth() int
	seal() bool
	discard()
}

// cold is what most actors never need.
type cold struct {
	name         string
	cause        error
	watchers     calls
	roomWaiters  calls
	onDeadLetter any // a func(M)
	stash        any // a *stash[M]
	backoff      handles.Timeout
	restarts     *intensity // its own, at the top level

	// These last for one incarnation.
	asks        calls
	onStop      []func(error)
	silence     *handles.Timer
	supervision *supervision

	// A relay has no loop, so a lock guards its watchers, waiters and asks.
	relay       any // a relay[M]
	onRelayStop func(signal uint32)
	gate        *Gate // of a proxy
	mu          sync.Mutex
}

// incarnation is one run of an actor, from a start to a stop.
type incarnation struct {
	scope  loop.Scope
	handle loop.Handle // hears a panic in any of the scope's callbacks
}

func (p *process) is(oneOf uint32) bool { return p.state.Load()&oneOf != 0 }

func (p *process) warm() *cold {
	if p.cold == nil {
		p.cold = new(cold)
	}
	return p.cold
}

func (p *process) cause() error {
	if p.cold == nil {
		return nil
	}
	return p.cold.cause
}

// blame keeps the first cause.
func (p *process) blame(cause error) {
	if cause != nil && p.cause() == nil {
		p.warm().cause = cause
	}
}

func (p *process) schedule() {
	if !p.scheduled {
		p.scheduled = true
		p.hub.enqueue(p.typed)
	}
}

// signal tells the actor to stop. From is the caller's loop, or nil.
func (p *process) signal(from *reactor.Loop, bits uint32) {
	switch before := p.state.Or(bits); {
	case before&bits == bits:
	case p.loop == nil:
		p.stopRelay(before, bits)
	case before&dead != 0:
	case p.loop == from:
		(*nudge)(p).Run()
	default:
		post(from, p.loop, (*nudge)(p))
	}
}

type nudge process

func (p *nudge) Run() {
	p.typed.attach()
	(*process)(p).schedule()
}

type birth process

func (b *birth) Run() {
	p := (*process)(b)
	p.typed.attach()
	h := p.hub
	h.core.Hold(loop.KindActor, 1)
	h.core.Metrics.Actors.Add(1)
	if p.parent == nil {
		if h.roots.add(p); h.ending != 0 {
			p.state.Or(h.ending)
		}
	}
	p.phase = starting
	p.schedule()
}

// End is the end of the incarnation's scope, by a panic or because the loop is closing.
func (p *process) End(cause error) {
	if cause == loop.ErrLoopClosed { //nolint:errorlint // a panic may wrap it
		p.signal(p.loop, stopping|killed)
	} else {
		p.exit(cause)
	}
}

// exit begins the end of the incarnation.
func (p *process) exit(cause error) {
	if p.blame(cause); p.phase == running {
		p.phase = winding
		p.schedule()
	}
}

// advance takes the next step of the actor's life, at the end of its turn.
func (p *process) advance() {
	if p.phase == starting {
		if p.phase = waiting; !p.hub.core.Root().Ended() {
			p.phase = running
			p.typed.begin()
			return
		}
		p.state.Or(stopping | killed)
		p.blame(ErrKilled)
	}
	if p.phase == running && p.is(killed) {
		p.blame(ErrKilled)
		p.phase = winding
	} else if p.phase == running && p.is(stopping) && p.typed.seal() {
		p.phase = winding
	}
	if p.phase == winding && !p.stopNewestChild() {
		p.endIncarnation()
	}
	if p.phase == waiting && p.is(stopping) {
		p.phase = dying
	}
	if p.phase == dying {
		if p.typed.discard(); !p.typed.seal() {
			p.schedule() // a sender is still filling its slot
		} else if !p.scheduled { // a turn that discards schedules another, which brings the metrics up to date
			p.die()
		}
	}
}

func (p *process) endIncarnation() {
	inc := p.typed.incarnation()
	if c := p.cold; c != nil {
		for n := len(c.onStop); n > 0; n = len(c.onStop) {
			hook := c.onStop[n-1]
			c.onStop = c.onStop[:n-1]
			p.hub.core.Call(&inc.scope, func() { hook(c.cause) })
		}
		c.asks.failAll(p.loop, because(ErrStopped, c.cause))
		c.onStop, c.silence, c.supervision = nil, nil, nil
	}
	inc.handle.Stop()
	inc.scope.End(loop.ErrScopeEnded)
	p.phase = waiting
	if p.is(stopping) {
		return
	}
	if p.restart == Temporary {
		p.state.Or(stopping)
	} else {
		p.reportExit()
	}
}

func (p *process) die() {
	h := p.hub
	p.phase = buried
	p.typed.release()
	p.unregister()
	h.core.Hold(loop.KindActor, -1)
	h.core.Metrics.Actors.Add(-1)
	p.state.Or(dead)
	if c := p.cold; c != nil {
		c.backoff.Stop()
		c.watchers.failAll(p.loop, c.cause)
		c.roomWaiters.failAll(p.loop, nil)
	}
	if p.parent != nil {
		post(p.loop, p.parent.loop, (*funeral)(p))
	} else if h.roots.remove(p); h.ending != 0 {
		h.roots.signalNewest(p.loop, h.ending)
	}
}

// watch settles c with the cause of the actor's death. Any goroutine may call it.
func (p *process) watch(c *call) {
	add := func(from *reactor.Loop) {
		if p.is(dead) {
			c.fail(from, p.cause())
		} else if p.loop == nil {
			p.cold.watchers.add(c)
		} else {
			p.warm().watchers.addOn(hubs.Get(p.loop), c)
		}
	}
	switch from := c.loop(); {
	case p.is(dead) || p.loop != nil && p.loop == from:
		add(from)
	case p.loop == nil:
		p.cold.mu.Lock()
		defer p.cold.mu.Unlock()
		add(from)
	case !post(from, p.loop, loop.TaskFunc(func() { add(p.loop) })):
		c.fail(from, p.finalCause())
	}
}

// finalCause is for an actor whose loop has closed. If it is not dead, it was never born.
func (p *process) finalCause() error {
	if p.is(dead) {
		return p.cause()
	}
	return ErrKilled
}
