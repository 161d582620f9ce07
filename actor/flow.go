package actor

import (
	"context"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// Feed sends a message that came from a connection, with back-pressure. It is called from the stream's data callback,
// on whichever loop. A full mailbox still takes m, and the stream is paused until that is half empty,
// so a slow actor slows the client and loses nothing. The error is [ErrStopped], or a [Proxy]'s own.
func (r Ref[M]) Feed(s *handles.Stream, m M) error {
	l := s.Loop()
	crowded, err := r.cell.put(l, &m, nil, exceed)
	if crowded != nil {
		hubs.Get(l).pause(s, crowded)
	}
	return err
}

func (h *hub) pause(s *handles.Stream, crowded *process) {
	s.Pause()
	waits, _ := h.paused.Get(s)
	h.paused.Set(s, waits+1)
	h.loop.InRoot(func() { // the count must come down even if the stream's scope ends
		crowded.awaitRoom(notice(h.loop, func(error) {
			if waits, _ := h.paused.Get(s); waits > 1 {
				h.paused.Set(s, waits-1)
			} else {
				h.paused.Delete(s)
				s.Resume()
			}
		}))
	})
}

// SendWait is Send that waits for room until ctx ends.
func (r Ref[M]) SendWait(ctx context.Context, m M) error { return r.cell.putWait(ctx, &m, nil) }

func (a *cell[M]) putWait(ctx context.Context, m *M, ask *call) error {
	for {
		crowded, err := a.put(nil, m, ask, refuse)
		if crowded == nil {
			return err
		}
		c := blockingCall()
		crowded.awaitRoom(c)
		if err := c.wait(ctx); err != nil {
			return err
		}
	}
}

// TellOrWait is Tell for a producer on a loop. If the mailbox is full, whatever its [Overflow], m is not sent and the
// error is [ErrMailboxFull]; retry then runs once, in the caller's scope, when it is half empty or the actor has stopped.
func (r Ref[M]) TellOrWait(l *reactor.Loop, m M, retry func()) error {
	crowded, err := r.cell.put(l, &m, nil, refuse)
	if crowded != nil {
		crowded.awaitRoom(notice(l, func(error) { retry() }))
	}
	return err
}

// hasRoom leaves a margin, so that a producer is woken once for many messages.
func (p *process) hasRoom() bool { return p.is(stopping) || p.typed.depth() <= int(p.limit/2) }

// awaitRoom settles c when there is some. Any goroutine may call it.
func (p *process) awaitRoom(c *call) {
	if p.loop == nil {
		p.awaitGate(c)
		return
	}
	add := func() {
		if p.hasRoom() {
			c.fail(p.loop, nil)
		} else {
			p.warm().roomWaiters.add(c)
		}
	}
	if from := c.loop(); from == p.loop {
		add()
	} else if !post(from, p.loop, loop.TaskFunc(add)) {
		p.state.Or(stopping)
		c.fail(from, nil)
	}
}
