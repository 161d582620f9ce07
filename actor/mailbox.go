package actor

import (
	"errors"
	"reflect"
	"sync/atomic"
	"unsafe"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

const (
	// keptNodes is how many spare nodes of one type a loop keeps after a burst.
	keptNodes = 4096
	// keptNodeBytes lowers that for large messages.
	keptNodeBytes = 256 << 10
)

// cell is the part of an actor that knows its message type.
//
// Its mailbox has two parts: a list that only its own loop touches, and an inlet for everyone else. Its loop uses
// the list only while the inlet is empty, so all of the list is older than all of the inlet, and the order is total.
type cell[M any] struct {
	inlet atomic.Pointer[inlet[M]] // next to the other fields that senders read
	process
	list    list[M]
	nodes   *nodePool[M]
	handler Handler[M]
	context *Context[M] // of the latest incarnation
	start   Start[M]
	initial Context[M] // saves the first incarnation an allocation
}

// letter is a message, with the ask that it carries if any.
type letter[M any] struct {
	message M
	ask     *call
}

type node[M any] struct {
	next *node[M]
	letter[M]
}

type list[M any] struct{ first, last *node[M] }

func (l *list[M]) push(n *node[M]) {
	if l.first == nil {
		l.first = n
	} else {
		l.last.next = n
	}
	l.last = n
}

// nodePool is shared by a loop's actors of one type, so that an empty mailbox holds nothing.
type nodePool[M any] struct {
	spare  *node[M]
	hub    *hub
	listed bool // for a sweep
	plain  bool // an M has no pointers, so a copy that is left behind keeps nothing alive
}

func (p *nodePool[M]) grow() {
	p.sweepLater()
	p.spare = new(node[M])
}

func (p *nodePool[M]) sweepLater() {
	if !p.listed {
		p.listed = true
		p.hub.sweepLater(p)
	}
}

func (p *nodePool[M]) sweep() (again bool) {
	n := p.spare
	for i := 1; n != nil && i < min(keptNodes, keptNodeBytes/int(unsafe.Sizeof(*n))); i++ {
		n = n.next
	}
	if n != nil {
		n.next = nil
	}
	p.listed = p.hub.core.Metrics.Mailbox.Load() > keptNodes // their nodes have yet to come back
	return p.listed
}

// attach ties the actor to its loop's hub. Whatever first reaches it on that loop calls this.
func (a *cell[M]) attach() {
	if a.nodes != nil {
		return
	}
	a.hub = hubs.Get(a.loop)
	a.nodes = poolOf[nodePool[M]](a.hub, &a.hub.lastNodes)
	if a.nodes.hub == nil {
		a.nodes.hub, a.nodes.plain = a.hub, isPlain(reflect.TypeFor[M]())
	}
}

func isPlain(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Array:
		return isPlain(t.Elem())
	case reflect.Struct:
		for i := range t.NumField() {
			if !isPlain(t.Field(i).Type) {
				return false
			}
		}
		return true
	}
	return t.Kind() <= reflect.Complex128
}

// whenFull says what put does if there is no room.
type whenFull uint8

const (
	byPolicy whenFull = iota // what the actor's Overflow says
	refuse                   // the sender will wait and try again
	exceed                   // the sender will wait before its next message
)

// put is every way of sending. From is the caller's loop, or nil. Crowded is the actor whose room to wait for, if any.
func (a *cell[M]) put(from *reactor.Loop, m *M, ask *call, full whenFull) (crowded *process, err error) {
	if from != nil {
		loop.Of(from).CheckOwner()
	}
	switch {
	case a == nil || a.is(stopping):
		err = ErrStopped
	case a.loop == nil:
		return a.cold.relay.(relay[M])(from, *m, ask, full)
	case a.loop == from && a.inlet.Load().empty():
		a.attach()
		if a.localFull() {
			if crowded = &a.process; full != exceed {
				err = ErrMailboxFull
				break
			}
		}
		a.enqueue(m, ask)
		return crowded, nil
	case from != nil && from != a.loop && a.putInBurst(from, m, ask):
		return nil, nil
	default:
		if crowded, err = a.putInInlet(from, m, ask, full == exceed); err == nil {
			return crowded, nil
		}
	}
	switch {
	case crowded == nil:
		Ref[M]{a}.process().lose(from)
	case full == byPolicy && a.overflow == Drop:
		if a.lose(from); ask == nil {
			err = nil
		}
	}
	return crowded, err
}

// putOrLose is for a sender with nobody to give an error to.
func (a *cell[M]) putOrLose(from *reactor.Loop, m M) {
	// ErrStopped has been counted already.
	if err := (Ref[M]{a}).Tell(from, m); err != nil && !errors.Is(err, ErrStopped) {
		a.lose(from)
	}
}

// lose counts a dead letter.
func (p *process) lose(from *reactor.Loop) {
	if from != nil {
		loop.Of(from).Metrics.DeadLetters.Add(1)
	} else if p.loop != nil {
		CountDeadLetters(p.loop, 1)
	}
}

func (p *process) localFull() bool { return p.queued.Load() >= int64(p.limit) }

func (a *cell[M]) enqueue(m *M, ask *call) {
	pool := a.nodes
	if pool.spare == nil {
		pool.grow()
	}
	n := pool.spare
	pool.spare, n.next = n.next, nil
	n.message = *m
	n.ask = ask
	a.list.push(n)
	a.queued.Add(1)
	a.hub.core.Metrics.Mailbox.Add(1)
	a.schedule()
}

// dequeue takes from the list, which must not be empty. The node is a spare again, so it must be read at once.
func (a *cell[M]) dequeue() *letter[M] {
	n, pool := a.list.first, a.nodes
	if a.list.first = n.next; n.next == nil {
		a.list.last = nil // or it would keep the pool's spares from being collected
	}
	n.next, pool.spare = pool.spare, n
	a.queued.Add(-1)
	a.hub.core.Metrics.Mailbox.Add(-1)
	return &n.letter
}

// depth is how many messages wait. Any goroutine may call it.
func (a *cell[M]) depth() int {
	n := int(a.queued.Load())
	if in := a.inlet.Load(); in != nil {
		freed := in.freed.Load()
		_, tail := in.end()
		n += int(tail&positionMask - freed)
	}
	return n
}

// Run is the actor's turn: some messages, and then whatever its life calls for.
func (a *cell[M]) Run() {
	a.scheduled = false
	h := a.hub
	core, began := h.core, h.steps-h.fuel
	if a.phase == running {
		core.Enter(&a.context.scope)
	}
	for a.phase == running && !a.is(killed) && (h.fuel > 0 || h.refuel(began+stepsPerTurn)) {
		var l letter[M]
		if a.list.first != nil {
			queued := a.dequeue()
			if a.nodes.plain && queued.ask == nil { // saves a copy
				h.fuel--
				a.handler(queued.message)
				core.Leave()
				continue
			}
			l = *queued
			*queued = letter[M]{}
		} else if in := a.inlet.Load(); in == nil {
			break
		} else if s := in.front(); s != nil {
			l = s.letter
			in.release(s)
		} else {
			break
		}
		h.fuel--
		if l.ask == nil {
			a.handler(l.message)
		} else if l.ask != vacant {
			a.handleAsk(&l)
		}
		core.Leave()
	}
	if in := a.inlet.Load(); in != nil {
		in.settle()
	}
	if a.list.first != nil && a.phase == running {
		a.schedule()
	}
	if a.cold != nil {
		a.afterTurn(h.steps-h.fuel > began)
	}
	if a.phase != running || a.state.Load() != 0 {
		a.advance()
	}
}

// handleAsk keeps an ask that the handler leaves unanswered, even by a panic, so that it fails if the incarnation ends.
func (a *cell[M]) handleAsk(l *letter[M]) {
	h := a.hub
	h.asked = l.ask
	defer func() {
		switch {
		case h.asked == nil: // stashed
		case !l.ask.settled():
			a.warm().asks.addOn(h, l.ask)
		case l.ask.hub == h:
			l.ask.released = 1
		case l.ask.hub != nil:
			atomic.StoreUint32(&l.ask.released, 1)
		}
		h.asked = nil
	}()
	a.handler(l.message)
}

// seal shuts the mailbox of an actor that is stopping, and reports whether it is empty.
func (a *cell[M]) seal() bool {
	in := a.inlet.Load()
	in.seal()
	return a.list.first == nil && in.empty()
}

// discard makes dead letters of a turn's worth of messages.
func (a *cell[M]) discard() {
	a.unstash()
	in := a.inlet.Load()
	for range maxFuel {
		var l letter[M]
		if a.list.first != nil {
			queued := a.dequeue()
			l, *queued = *queued, l
		} else if in != nil && in.front() != nil {
			l = in.front().letter
			in.release(in.front())
		} else {
			return
		}
		a.hub.fuel--
		a.schedule()
		a.bury(l, because(ErrStopped, a.cause()))
	}
}

// bury reports a message that was accepted and will not be handled.
func (a *cell[M]) bury(l letter[M], why error) {
	if l.ask == vacant {
		return
	}
	a.lose(a.loop)
	if l.ask != nil {
		l.ask.fail(a.loop, why)
	}
	if a.cold != nil && a.cold.onDeadLetter != nil {
		isolated(a.hub.core, func() { a.cold.onDeadLetter.(func(M))(l.message) })
	}
}

// isolated runs a user's function in a scope of its own, so that a panic there ends nothing else.
func isolated(core *loop.Core, fn func()) {
	scope := new(loop.Scope)
	scope.Init(core)
	core.Within(scope, fn)
	core.Leave()
}
