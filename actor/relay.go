package actor

import (
	"slices"
	"sync/atomic"

	"github.com/gyre/gyre/reactor"
)

// relay stands behind a Ref in place of a mailbox. It is cell.put, and runs on the sender's goroutine.
type relay[M any] func(from *reactor.Loop, m M, ask *call, full whenFull) (crowded *process, err error)

func newRelay[M any](put relay[M], onStop func(signal uint32)) Ref[M] {
	a := new(cell[M])
	a.cold = &cold{relay: put, onRelayStop: onStop}
	return Ref[M]{a}
}

func (p *process) stopRelay(before, signal uint32) {
	c := p.cold
	if c.onRelayStop != nil {
		c.onRelayStop(signal) // a Kill may follow a Stop
	}
	if before&stopping != 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if signal&killed != 0 {
		c.cause = ErrKilled
	}
	p.state.Or(dead)
	c.watchers.failAll(nil, c.cause)
	c.asks.failAll(nil, because(ErrStopped, c.cause))
	c.roomWaiters.failAll(nil, nil)
}

// Proxy returns a Ref that hands each message to send, and gives the sender its error. It is how an actor in another
// process gets a Ref. Send runs on the sender's goroutine, so it must be safe for concurrent use and must not block.
//
// Stopping the Ref fails its unanswered asks and tells its watchers, so a transport both stops it and watches it.
func Proxy[M any](send func(M) error) Ref[M] { return GatedProxy(new(Gate), send) }

// awaitGate settles c when a proxy's gate opens, or the proxy stops.
func (p *process) awaitGate(c *call) {
	p.cold.mu.Lock()
	defer p.cold.mu.Unlock()
	if p.is(dead) {
		c.fail(nil, nil)
		return
	}
	p.cold.roomWaiters.add(c)
	p.cold.gate.await(c)
}

func (p *process) keepAsk(ask *call) bool {
	p.cold.mu.Lock()
	defer p.cold.mu.Unlock()
	if p.is(dead) {
		return false
	}
	p.cold.asks.add(ask)
	return true
}

// RoundRobin returns a Ref that sends to each of its members in turn, skipping those that have stopped.
// A router has no mailbox and adds no hop. Stopping it stops its members; to know when they have, watch them.
func RoundRobin[M any](members ...Ref[M]) Ref[M] {
	var turn atomic.Uint64
	return router(members, func(members []Ref[M], _ M) (member Ref[M]) {
		count := uint64(len(members))
		first := turn.Add(1) - 1
		for skipped := range count {
			if member = members[(first+skipped)%count]; !member.Stopped() {
				if skipped > 0 {
					turn.Add(skipped)
				}
				break
			}
		}
		return member
	})
}

// Keyed is a router, like [RoundRobin], that sends all messages with one key to one member.
// Key runs on the sender's goroutine.
func Keyed[M any](key func(M) string, members ...Ref[M]) Ref[M] {
	return router(members, func(members []Ref[M], m M) Ref[M] { return members[shard(key(m), len(members))] })
}

func router[M any](members []Ref[M], pick func([]Ref[M], M) Ref[M]) Ref[M] {
	if len(members) == 0 {
		return Ref[M]{}
	}
	members = slices.Clone(members)
	return newRelay(func(from *reactor.Loop, m M, ask *call, full whenFull) (*process, error) {
		return pick(members, m).cell.put(from, &m, ask, full)
	}, func(signal uint32) {
		for _, member := range members {
			member.process().signal(nil, signal)
		}
	})
}
