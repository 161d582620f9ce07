package actor

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// Gate gives the proxies of a transport back-pressure. The zero value is open, and any goroutine may use it.
type Gate struct {
	shut    atomic.Bool
	mu      sync.Mutex
	waiters calls
}

// Shut makes the gate's proxies behave as full mailboxes.
func (g *Gate) Shut() { g.shut.Store(true) }

// Open undoes Shut, and resumes the senders that wait.
func (g *Gate) Open() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.shut.Store(false)
	g.waiters.failAll(nil, nil)
}

func (g *Gate) await(c *call) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.shut.Load() {
		g.waiters.add(c)
	} else {
		c.fail(nil, nil)
	}
}

// GatedProxy is a [Proxy] that is a full mailbox while gate is shut. Only [Ref.Feed] reaches send then.
func GatedProxy[M any](gate *Gate, send func(M) error) (ref Ref[M]) {
	ref = newRelay(func(_ *reactor.Loop, m M, ask *call, full whenFull) (crowded *process, err error) {
		if gate.shut.Load() {
			if crowded = &ref.cell.process; full != exceed {
				return crowded, ErrMailboxFull
			}
		}
		if ask != nil && !ref.cell.keepAsk(ask) {
			return nil, ErrStopped
		}
		return crowded, send(m)
	}, nil)
	ref.cell.cold.gate = gate
	return ref
}

// AnyReply is a *Reply of any type, as a transport sees one that it has found in a message.
// Any goroutine may call its methods.
type AnyReply interface {
	Fail(err error) bool
	Timeout() time.Duration
	Waiting() bool
	Decode(decode func(into any) error) bool
	open(timeout time.Duration, done func(any, error)) (*call, AnyReply)
}

// Waiting reports whether the asker still waits for an answer.
func (r Reply[R]) Waiting() bool { return r.ask != nil && r.ask.claims.Load() == r.serial }

// Decode answers with what decode stores through a *R, or else with its error. Any goroutine may call it.
func (r Reply[R]) Decode(decode func(into any) error) bool {
	var value R
	if err := decode(&value); err != nil {
		return r.Fail(err)
	}
	return r.Send(value)
}

func (r *Reply[R]) open(timeout time.Duration, done func(any, error)) (*call, AnyReply) {
	a := new(ask[R])
	a.finish = loop.TaskFunc(func() { done(&a.value, a.err) })
	*r = Reply[R]{ask: a, timeout: timeout}
	return &a.call, new(*r)
}

// Forward makes an ask of a message that a transport has decoded: it fills in reply, which points into *m, sends *m
// without blocking, and returns a copy of the reply. The timeout is only what [Reply.Timeout] reports.
//
// Done gets a pointer to the answer, once, on the goroutine that gives it or fails it. That may be a loop's,
// or the caller's before Forward returns, so done must not block or send to an actor.
func Forward[M any](to Ref[M], m *M, reply AnyReply, timeout time.Duration, done func(answer any, err error)) AnyReply {
	c, reply := reply.open(timeout, done)
	if _, err := to.cell.put(nil, m, c, byPolicy); err != nil {
		c.fail(nil, err)
	}
	return reply
}

// CountDeadLetters adds to the DeadLetters of a loop's or group's Stats. It is for a transport behind a [Proxy].
func CountDeadLetters(on reactor.Host, count int64) {
	l := loopOf(on)
	shared, core := sharedOf(l), loop.Of(l)
	if count > 0 && shared.lost.Add(count) == count {
		core.DeliverFunc(func() { core.Metrics.DeadLetters.Add(shared.lost.Swap(0)) })
	}
}
