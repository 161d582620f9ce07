package contracts

import (
	"bytes"
	"errors"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// flow is one direction of a conversation.
type flow struct {
	start             int // in noise
	written, received int
	// unreliable says that its writer was allowed to drop bytes that it had accepted.
	unreliable bool
	// unwanted says that its reader closed without waiting for the end.
	unwanted bool
	// indirect says that its bytes pass through a Reference, where shutdown may overtake them.
	indirect bool
	ended    bool
}

func (f *flow) next(size int) []byte { return bytes.Clone(noiseAt(f.start+f.written, size)) }

// talk is a conversation between two random scripts. Unless it is rough, neither does anything that may lose a byte.
type talk struct {
	*program
	rough   bool
	options net.StreamOptions
}

func conversation(p *program, l *reactor.Loop) {
	c := &talk{program: p, rough: p.oneIn(3)}
	c.options = net.StreamOptions{HighWater: pick(p, 0, 100, 8<<10), MaxReplies: pick(p, 0, 2), Linger: time.Minute, WriteTimeout: -1}
	if c.rough {
		c.options.Linger, c.options.WriteTimeout = pick(p, 0, time.Millisecond), pick(p, 0, 20*time.Millisecond)
		c.options.WriteLimit, c.options.ReadLimit = pick(p, 0, 0, 50<<10), pick(p, 0, 0, 1000)
	}
	up, down := &flow{start: p.IntN(noiseBytes)}, &flow{start: p.IntN(noiseBytes)}
	ln, err := net.ListenOptions{StreamOptions: c.options}.Listen(l, "tcp", ":0", func(s *net.Stream) {
		defer p.enter("a listener's callback")()
		c.begin(s, up, down, true)
	})
	p.must(err)
	address := loopback(ln.Addr())
	if p.oneIn(4) {
		address = c.relay(l, address)
	}
	dialled, from := p.expect("a dial's start"), p.anyLoop()
	p.post(from, func() {
		defer dialled()
		if c.rough && p.oneIn(2) {
			c.dialAsActor(from, address, down, up)
		} else {
			p.dial(from, net.DialOptions{StreamOptions: c.options}, address, func(s *net.Stream) { c.begin(s, down, up, false) }, func() {})
		}
	})
	p.atEnd = append(p.atEnd, func() {
		for _, f := range []*flow{up, down} {
			if !c.rough && p.undisturbed() && !f.unwanted {
				p.check(f.ended, "lost at close: %d of %d bytes arrived, and no end", f.received, f.written)
			}
		}
	})
}

// dialAsActor has the connection belong to an actor, which is stopped at some moment.
func (c *talk) dialAsActor(l *reactor.Loop, address string, in, out *flow) {
	ref, err := actor.Options[int]{Restart: actor.Temporary}.Spawn(l, func(self *actor.Context[int]) actor.Handler[int] {
		r, stopped := c.request("an actor's dial"), false
		self.OnStop(func(error) { stopped = true })
		net.DialOptions{StreamOptions: c.options}.Dial(l, "tcp", address, func(s *net.Stream, _ error) {
			defer r.complete()()
			if s != nil && c.check(!stopped, "a dial outlived its actor") {
				e := c.begin(s, in, out, false)
				self.OnStop(func(error) { e.closing = true })
			}
		})
		return nil
	})
	if err == nil {
		c.after(l, c.pause(), pick(c.program, ref.Stop, ref.Kill))
	}
}

// relay puts a Pipe in front of an address, and returns its own.
func (c *talk) relay(l *reactor.Loop, to string) string {
	ln, err := net.ListenOptions{StreamOptions: c.options}.Listen(l, "tcp", ":0", func(near *net.Stream) {
		defer c.enter("a relay's callback")()
		near.Pause()
		near.OnShutdown(near.Abort)
		c.awaitClose(near)
		c.dial(l, net.DialOptions{StreamOptions: c.options}, to, func(far *net.Stream) {
			c.awaitClose(far)
			handles.Pipe(near, far)
		}, near.Abort)
	})
	c.must(err)
	return loopback(ln.Addr())
}

func (p *program) awaitClose(s *net.Stream) {
	closed := p.request("a stream's close")
	s.OnClose(func(error) { closed.complete()() })
}

// speaker is one stream of a conversation.
type speaker struct {
	*talk
	s       *net.Stream
	in, out *flow
	// Only one side answers its input: if both did, each could wait for the other to read.
	answers bool
	// far, if not nil, is the loop from which it writes, through a Reference.
	far *reactor.Loop
	ref net.Reference

	steps                           int
	paused, sawEnd, closing, closed bool
	silent, panicked, replied       bool
	landing                         []byte
}

func (c *talk) begin(s *net.Stream, in, out *flow, answers bool) *speaker {
	e := &speaker{talk: c, s: s, in: in, out: out, answers: answers, steps: c.IntN(14)}
	if c.oneIn(6) {
		e.far, e.ref, e.answers = c.anyLoop(), s.Reference(), false
	}
	e.listen()
	return e
}

func (e *speaker) listen() {
	s, closed := e.s, e.request("a stream's close")
	s.OnData(e.onData)
	s.OnEnd(e.onEnd)
	s.OnDrain(func() { e.hear("OnDrain")() })
	s.OnClose(func(cause error) {
		defer closed.complete()()
		e.closed = true
		// One that had ended its output may have finished in good order just before the panic.
		e.check(cause != nil || !e.panicked || e.silent || e.interrupted, "a stream that panicked closed with no cause")
		if !e.rough && e.undisturbed() && !e.in.unwanted && !e.out.unwanted {
			e.check(cause == nil || errors.Is(cause, handles.ErrMoved), "an orderly conversation ended with %v", cause)
		}
	})
	if e.rough && e.oneIn(4) { // the stream's scope is the current one
		e.after(s.Loop(), e.pause(), e.fail)
		e.after(s.Loop(), e.pause(), func() { e.check(!e.panicked, "a timer outlived its scope") })
	}
	e.soon(s.Loop(), e.step)
}

func (e *speaker) fail() {
	e.panicked, e.out.unreliable = !e.closed, e.out.unreliable || e.replied
	panic(errPlanned)
}

// hear begins one of the stream's callbacks.
func (e *speaker) hear(callback string) (leave func()) {
	e.check(!e.closed, "%s came after the close callback", callback)
	return e.enter(callback)
}

func (e *speaker) hearInput(callback string) (leave func()) {
	e.check(!e.paused, "%s came during a pause", callback)
	e.check(!e.closing && !e.sawEnd && !e.panicked, "%s came after Close, a panic or the end of input", callback)
	return e.hear(callback)
}

func (e *speaker) verify(b []byte) {
	f := e.in
	intact := len(b) <= f.written-f.received
	for i := 0; intact && i < len(b); i += noiseBytes {
		piece := b[i:min(i+noiseBytes, len(b))]
		intact = bytes.Equal(piece, noiseAt(f.start+f.received, len(piece)))
	}
	e.check(intact, "wrong bytes: %d at offset %d of %d", len(b), f.received, f.written)
}

func (e *speaker) onData(b []byte) int {
	defer e.hearInput("OnData")()
	e.check(len(e.landing) == 0, "OnData came during ReadInto")
	e.verify(b)
	n := len(b)
	if e.oneIn(3) {
		n = e.IntN(n + 1)
	}
	switch e.IntN(16) {
	case 0, 1:
		e.pauseInput()
	case 2:
		e.readInto()
	case 3, 4, 5:
		if e.answers && e.out.written < 200<<10 {
			e.write(min(n, noiseBytes))
		}
	case 6:
		if e.rough && e.oneIn(8) {
			e.fail()
		}
	case 7:
		e.act()
	}
	e.in.received += n
	return n
}

func (e *speaker) readInto() {
	e.landing = make([]byte, e.size())
	e.s.ReadInto(e.landing, func(n int) {
		defer e.hearInput("ReadInto's progress")()
		e.verify(e.landing[:n])
		e.landing, e.in.received = e.landing[n:], e.in.received+n
		if e.oneIn(8) {
			e.pauseInput()
		}
	})
}

func (e *speaker) onEnd(rest []byte) {
	defer e.hearInput("OnEnd")()
	e.verify(rest)
	f := e.in
	e.sawEnd, f.ended, f.received = true, true, f.received+len(rest)
	if e.oneIn(4) {
		e.act()
	}
	e.check(f.received == f.written || f.unreliable || f.indirect && e.interrupted, "lost at close: the end came after %d of %d bytes", f.received, f.written)
}

func (e *speaker) pauseInput() {
	if !e.paused {
		e.paused = true
		e.s.Pause()
		e.soon(e.s.Loop(), func() {
			e.paused = false
			e.s.Resume()
		})
	}
}

// write spoils its bytes afterwards, as a caller may.
func (e *speaker) write(size int) {
	if e.silent {
		return
	}
	b, s := e.out.next(size), e.s
	var n int
	switch choice := e.IntN(8); {
	case e.far != nil:
		// It is accepted before the stream has it, and that may close first.
		e.out.unreliable = e.out.unreliable || e.rough
		e.out.indirect = true
		n, _ = e.ref.Write(b)
	case choice == 0:
		cut := e.IntN(size + 1)
		n, _ = s.Writev(b[:cut], nil, b[cut:])
	case choice == 1:
		n = s.TryWrite(b)
	case choice == 2 && e.answers:
		e.reply(b)
		return
	default:
		n, _ = s.Write(b)
	}
	e.out.written += n
	clear(b)
}

// reply fills its place in two parts, later.
func (e *speaker) reply(b []byte) {
	r, cut := e.s.Reserve(), e.IntN(len(b)+1)
	if r == (net.Reply{}) {
		return
	}
	e.out.written, e.replied = e.out.written+len(b), true
	r.Write(b[:cut])
	e.soon(e.s.Loop(), func() {
		if e.oneIn(2) {
			_ = r.Send(b[cut:]) // refused only by a loop that has closed
		} else {
			r.Write(b[cut:])
			r.Finish()
		}
		clear(b)
	})
}

func (e *speaker) step() {
	if e.act(); !e.silent {
		e.soon(e.s.Loop(), e.step)
	}
}

func (e *speaker) act() {
	s := e.s
	if e.silent {
		return
	}
	if e.steps--; e.steps < 0 {
		e.finish()
		return
	}
	switch e.IntN(12) {
	case 0:
		if e.running != "OnEnd" { // where a pause has the end reported again
			e.pauseInput()
		}
	case 1:
		sent := e.request("AfterSent")
		late := e.closed
		s.AfterSent(func(error) {
			defer sent.complete()()
			e.check(late || !e.closed, "AfterSent's callback came after the close callback")
		})
	case 2:
		if e.rough {
			e.misbehave()
		}
	case 3:
		// A stream that moves stops reading until its output has left, so its peer must not be waiting for it to read.
		if e.far == nil && (e.answers || s.Queued() == 0) && e.oneIn(2) {
			e.move()
		}
	default:
		if e.answers || e.running != "OnData" {
			e.write(e.size())
		}
	}
}

func (e *speaker) misbehave() {
	switch {
	case e.oneIn(2):
		e.s.SetIdleTimeout(e.pause())
	case e.far != nil:
		e.ref.Abort()
	default:
		e.closing = true
		e.s.Abort()
	}
}

// move hands the rest of the script to a stream on another loop.
func (e *speaker) move() {
	next := &speaker{talk: e.talk, in: e.in, out: e.out, answers: e.answers, steps: e.steps}
	err := e.s.MoveTo(e.anyLoop(), func(s *net.Stream) {
		defer e.enter("MoveTo's callback")()
		e.check(e.closed, "a stream arrived before it had left")
		next.s = s
		next.listen()
	})
	if err == nil {
		e.closing, e.silent = true, true
		e.world.Logf("a stream begins to move, with %d bytes unsent", e.s.Queued())
	}
}

func (e *speaker) finish() {
	e.silent = true
	switch whole := e.oneIn(3); {
	case e.far != nil:
		e.in.unwanted = true
		e.post(e.far, e.ref.Close)
	case whole:
		e.in.unwanted, e.closing = true, true
		e.s.Close()
	default:
		e.s.CloseWrite()
	}
	if e.far == nil {
		_, err := e.s.Write([]byte("too late"))
		e.check(errors.Is(err, net.ErrClosed), "a write after the close gave %v", err)
	}
}
