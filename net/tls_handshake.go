package net

import (
	"cmp"
	"container/list"
	"context"
	"crypto/tls"
	"runtime/debug"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/loop"
)

// handshake runs crypto/tls's blocking handshake on a goroutine, in steps. A step takes the input that has arrived,
// and ends when more is needed. The loop and the goroutine take turns, so the session needs no lock.
type handshake struct {
	session      *session
	serverConfig *tls.Config // nil for a client
	done         func(error)
	deadline     loop.Timer
	hello        helloScanner

	// These belong to the goroutine during a step, as do the session's conn, wire and records.
	output    []byte
	concluded bool
	err       error

	parcel  loop.Parcel   // ends a step
	wake    chan struct{} // starts one; nil until there is a goroutine
	stepped chan struct{} // ends one in a simulation
	cancel  context.CancelFunc
	running bool

	// Its places in the handshakeQueue.
	line             *list.List
	place, seniority *list.Element
	began, stepBegan time.Duration
}

// newHandshake returns nil if the stream cannot be encrypted, which done is told.
func newHandshake(s *Stream, timeout time.Duration, done func(error)) *handshake {
	t := &session{stream: s, hub: tlsHubs.Get(s.Loop()), local: s.LocalAddr(), remote: s.RemoteAddr()}
	h := &handshake{session: t, done: done}
	t.handshake, h.parcel.Task = h, h
	var err error
	if t.link, err = door.Plumbing(s).Interpose(t); err != nil {
		refuseTLS(s, err, done)
		return nil
	}
	if timeout > 0 {
		h.deadline.Value = loop.TaskFunc(func() { h.abort(errHandshakeTimeout) })
		t.hub.core.StartTimer(&h.deadline, timeout)
	}
	return h
}

// take is given input between steps. A client that has not said a whole hello costs only what it has sent.
func (h *handshake) take(wire []byte) {
	t := h.session
	t.wire = append(t.wire, wire...)
	if h.wake != nil || h.hello.ready(t.wire) {
		h.awaitTurn()
	}
}

func (h *handshake) awaitTurn() {
	h.session.link.Hold()
	h.session.hub.add(h)
}

func (h *handshake) step() {
	t, c := h.session, h.session.hub.core
	h.running = true
	c.Handshaking++
	if h.wake != nil {
		h.wake <- struct{}{}
	} else {
		if h.serverConfig != nil {
			t.conn = tls.Server((*transport)(t), h.serverConfig)
		}
		if h.wake = make(chan struct{}, 1); c.World != nil {
			h.stepped = make(chan struct{}, 1)
		}
		var ctx context.Context
		ctx, h.cancel = context.WithCancel(context.Background())
		go h.perform(ctx)
	}
	if h.stepped != nil { // virtual time would not wait for the goroutine
		<-h.stepped
		c.Defer(h)
	}
}

// perform is the goroutine. The Config's callbacks run on it, and may block.
func (h *handshake) perform(ctx context.Context) {
	defer func() {
		if value := recover(); value != nil {
			err := &loop.PanicError{Value: value, Stack: debug.Stack()}
			h.session.hub.core.LogFault("a TLS handshake panicked", err, zap.ByteString("stack", err.Stack))
			h.err = err
		}
		if !h.concluded {
			h.concluded = true
			h.endStep()
		}
	}()
	h.err = ErrClosed // in case a callback ends the goroutine
	h.err = h.session.conn.HandshakeContext(ctx)
}

func (h *handshake) endStep() bool {
	if h.stepped != nil {
		h.stepped <- struct{}{}
		return true
	}
	return h.session.hub.core.Deliver(&h.parcel)
}

// awaitInput parks the goroutine until its next step, and reports whether there is one.
func (h *handshake) awaitInput() (more bool) {
	if h.concluded {
		return false
	}
	if h.endStep() {
		_, more = <-h.wake
	}
	if !more {
		h.concluded = true // and the loop needs no word of it
	}
	return more
}

// Run ends a step, on the loop.
func (h *handshake) Run() {
	t := h.session
	h.running = false
	t.hub.core.Handshaking--
	h.moveTo(nil)
	if !t.inputOver {
		t.link.Transmit(h.output)
		h.output = nil
	}
	switch p := door.Plumbing(t.stream); {
	case t.inputOver || p.Finished():
		h.abandon()
	case !h.concluded:
		t.wire = nil
		t.link.Resume(nil)
	case h.err != nil:
		h.fail(h.err)
	default:
		h.retire()
		unread := t.wire
		t.handshake, t.wire = nil, nil
		t.link.Ready()
		t.hub.core.Call(p.Scope(), func() { h.tell(nil) })
		t.link.Resume(unread)
	}
	t.hub.dispatch()
}

// fail lets an alert leave before it tells done, which may abort the stream.
func (h *handshake) fail(err error) {
	t := h.session
	h.abandon()
	t.link.Fail(err)
	t.hub.core.Within(door.Plumbing(t.stream).Scope(), func() {
		t.stream.AfterSent(func(error) { h.tell(err) })
	})
}

func (h *handshake) abort(cause error) {
	h.abandon()
	door.Plumbing(h.session.stream).Abort(cause)
}

func (h *handshake) release(cause error) {
	t := h.session
	h.abandon()
	t.hub.dispatch()
	if h.done != nil {
		t.hub.core.Call(door.Plumbing(t.stream).Scope(), func() { h.tell(cmp.Or(cause, ErrClosed)) })
	}
}

func (h *handshake) tell(err error) {
	if done := h.done; done != nil {
		h.done = nil
		done(err)
	}
}

// abandon leaves a step that is running in the queue's count until it ends.
func (h *handshake) abandon() {
	h.session.inputOver = true
	if h.running {
		h.cancel()
	} else {
		h.retire()
	}
}

func (h *handshake) retire() {
	h.session.hub.core.StopTimer(&h.deadline)
	h.session.hub.remove(h)
	if h.cancel != nil {
		h.cancel()
		h.cancel = nil
		close(h.wake)
	}
}
