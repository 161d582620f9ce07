package actor

import (
	"slices"
	"sync/atomic"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/shrink"
	"github.com/gyre/gyre/reactor"
)

// Topic passes each message to all its subscribers, with one hand-off for each loop that has any.
// It comes from [NewTopic], may be copied, and needs no Stop.
//
// To publish is to send to its Ref. While the topic's queue on some loop is full, that is [ErrMailboxFull] and nobody
// gets the message; Feed and SendWait wait for room. A subscriber whose own mailbox is full misses the message,
// which is a dead letter, so one slow subscriber holds up no other.
//
// A transport makes a topic that spans processes from a copy whose Ref is a [Proxy], and sends what arrives to the original.
type Topic[M any] struct {
	Ref[M]
	branches []branch[M]
}

// branch is a topic on one loop. It has a mailbox but no life of its own, so it goes when the topic is collected.
type branch[M any] struct {
	cell *cell[bulletin[M]]
	// expected counts the subscribers, and those on their way.
	expected atomic.Int64

	subscribers []Ref[M]
	places      shrink.Map[Ref[M], int]
}

// bulletin is a message or a change of subscribers. They share a queue so that they keep their order.
type bulletin[M any] struct {
	message M
	change  func()
}

// NewTopic returns a topic for the actors of a group, or of a loop's group.
func NewTopic[M any](in reactor.Host) Topic[M] {
	loops := loopOf(in).Group().Loops()
	t := Topic[M]{branches: make([]branch[M], len(loops))}
	for i, l := range loops {
		b := &t.branches[i]
		a := new(Options[bulletin[M]]).newCell(l)
		a.phase, a.context, a.handler = running, &a.initial, b.handle
		a.initial.scope.Init(loop.Of(l))
		b.cell = a
	}
	t.Ref = newRelay(t.publish, nil)
	return t
}

// publish looks for room everywhere first, so that a sender who tries again makes no duplicate.
func (t Topic[M]) publish(from *reactor.Loop, m M, _ *call, full whenFull) (crowded *process, err error) {
	for i := range t.branches {
		if b := &t.branches[i]; b.expected.Load() > 0 && !b.cell.is(stopping) && b.cell.depth() >= int(b.cell.limit) {
			if crowded = &b.cell.process; full != exceed {
				return crowded, ErrMailboxFull
			}
		}
	}
	for i := range t.branches {
		if b := &t.branches[i]; b.expected.Load() > 0 {
			if _, refused := b.cell.put(from, &bulletin[M]{message: m}, nil, exceed); refused != nil {
				err = refused
			}
		}
	}
	return crowded, err
}

// Subscribe has an actor sent whatever is published from now on, until Unsubscribe or until it stops.
// A second call does nothing.
func (t Topic[M]) Subscribe(subscriber Ref[M]) {
	b := t.branchOf(subscriber)
	b.expected.Add(1)
	b.change(func() { b.add(subscriber) })
}

// Unsubscribe undoes Subscribe. What was published before it may still arrive.
func (t Topic[M]) Unsubscribe(subscriber Ref[M]) {
	b := t.branchOf(subscriber)
	b.change(func() { b.remove(subscriber) })
}

func (t Topic[M]) branchOf(subscriber Ref[M]) *branch[M] {
	if l := subscriber.Loop(); l != nil {
		return &t.branches[l.Index()%len(t.branches)]
	}
	return &t.branches[0]
}

func (b *branch[M]) change(fn func()) {
	_, _ = b.cell.put(nil, &bulletin[M]{change: fn}, nil, exceed) // it fails only once the loop has closed
}

func (b *branch[M]) handle(item bulletin[M]) {
	if item.change != nil {
		item.change()
		return
	}
	l := b.cell.loop
	b.forEach(func(subscriber Ref[M]) {
		if subscriber.cell.loop != nil {
			subscriber.cell.putOrLose(l, item.message)
		} else { // a relay runs a user's code
			isolated(loop.Of(l), func() { subscriber.cell.putOrLose(l, item.message) })
		}
	})
	b.cell.hub.fuel -= len(b.subscribers)
}

// forEach visits the live subscribers, and drops the rest.
func (b *branch[M]) forEach(visit func(Ref[M])) {
	for i := 0; i < len(b.subscribers); {
		if subscriber := b.subscribers[i]; subscriber.Stopped() {
			b.remove(subscriber)
		} else {
			visit(subscriber)
			i++
		}
	}
}

func (b *branch[M]) add(subscriber Ref[M]) {
	if _, present := b.places.Get(subscriber); present {
		b.expected.Add(-1)
		return
	}
	if len(b.subscribers) == cap(b.subscribers) { // on a silent topic, nothing else would drop the dead
		b.forEach(func(Ref[M]) {})
		b.subscribers = slices.Grow(b.subscribers, len(b.subscribers))
	}
	b.places.Set(subscriber, len(b.subscribers))
	b.subscribers = append(b.subscribers, subscriber)
}

func (b *branch[M]) remove(subscriber Ref[M]) {
	i, present := b.places.Get(subscriber)
	if !present {
		return
	}
	last := len(b.subscribers) - 1
	b.subscribers[i] = b.subscribers[last]
	b.places.Set(b.subscribers[i], i)
	b.subscribers[last] = Ref[M]{}
	b.subscribers = shrink.Slice(b.subscribers[:last])
	b.places.Delete(subscriber)
	b.expected.Add(-1)
}
