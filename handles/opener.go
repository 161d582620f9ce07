package handles

import (
	"cmp"
	"net/netip"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// maxLimit keeps a stream's counts within 32 bits.
const maxLimit = 1 << 30

func sizeOr(size, standard int) int { return min(cmp.Or(max(size, 0), standard), maxLimit) }

// StreamOptions are the limits of a stream. A field that is zero takes its default, and no size may exceed 1 GiB.
type StreamOptions struct {
	// HighWater is how much unsent output makes a stream Full. Input is paused while that much of the output
	// was written in answer to it. The default is 256 KiB.
	HighWater int
	// WriteLimit is how much unsent output aborts the stream. The default is 64 MiB.
	WriteLimit int
	// ReadLimit is how much input the data callback may leave unconsumed before the stream aborts. The default is 16 MiB.
	ReadLimit int
	// MaxReplies is how many reserved replies pause input. The default is 1,024.
	MaxReplies int
	// IdleTimeout closes a stream that has had no input for so long. Writing does not reset it, and it does not
	// run out while input is paused. The default is none.
	IdleTimeout time.Duration
	// WriteTimeout aborts a stream whose output has made no progress for so long. The default is 60 s; negative is none.
	WriteTimeout time.Duration
	// Linger is how long a closed stream, with all its output delivered, waits for a silent peer to close too.
	// One that keeps sending gets ten times as long. The default is 1 s.
	Linger time.Duration
	// MaxFiles is how many descriptors that came over a Unix socket may wait for TakeFile; more close the stream
	// with ErrReadLimit. By default none are wanted, and the kernel discards them.
	MaxFiles int
}

// origin is what the streams of one listener or dial share on one loop.
type origin struct {
	StreamOptions
	*hub
	wire     wire
	network  driver.Network
	released func()
}

func newOrigin(l *reactor.Loop, options StreamOptions, released func()) *origin {
	options.WriteLimit = sizeOr(options.WriteLimit, 64<<20)
	options.HighWater = min(sizeOr(options.HighWater, 256<<10), (options.WriteLimit+1)/2)
	options.ReadLimit = sizeOr(options.ReadLimit, 16<<20)
	options.MaxReplies = sizeOr(options.MaxReplies, 1024)
	options.WriteTimeout = cmp.Or(options.WriteTimeout, time.Minute)
	options.Linger = cmp.Or(max(options.Linger, 0), time.Second)
	h := hubs.Get(l)
	return &origin{options, h, h.core.Driver, h.core.Driver.Network(), released}
}

func (o *origin) attach(fd driver.FD, owner *loop.Scope) (*Stream, error) {
	s := &Stream{origin: o, traffic: &o.quiet}
	s.socket.FD, s.socket.Handler = fd, (*streamEvents)(s)
	if err := o.wire.Attach(&s.socket); err != nil {
		o.network.Close(fd)
		return nil, err
	}
	s.ownScope.Init(o.core)
	if owner == o.core.Root() {
		owner = &s.ownScope
	}
	s.handle.Init(owner, loop.KindStream, (*streamEvents)(s))
	s.handle.Start()
	return s, nil
}

// open makes a connected stream known and starts its input.
func (s *Stream) open() {
	h := s.origin.hub
	s.flags = s.flags&^connecting | opened
	s.slot = h.streams.Add(s)
	h.core.Metrics.Connections.Add(1)
	h.core.Metrics.Opened.Add(1)
	if h.core.Draining {
		h.keepSweeping()
	}
	s.SetIdleTimeout(s.origin.IdleTimeout)
	s.steerInput()
}

func (o *origin) Accept(fd driver.FD) (*Stream, *loop.Scope, error) {
	s, err := o.attach(fd, o.core.Root())
	if err != nil {
		return nil, nil, err
	}
	s.open()
	return s, &s.ownScope, nil
}

func (o *origin) Connect(owner *loop.Scope, from, to netip.AddrPort, done func(*loop.Scope, error)) (*Stream, error) {
	fd, err := o.network.Open(from, to.Addr())
	if err != nil {
		return nil, err
	}
	s, err := o.attach(fd, owner)
	if err != nil {
		return nil, err
	}
	s.flags = connecting | dialled
	if err := o.core.Driver.Connect(&s.socket, to); err != nil {
		s.finish(err)
		return nil, err
	}
	s.warm().onConnect = done
	return s, nil
}

// streamEvents is a Stream as its driver and loop see it.
type streamEvents Stream

func (e *streamEvents) Accepted(driver.FD, error) {}

func (e *streamEvents) Connected(err error) {
	switch s := (*Stream)(e); {
	case s.is(finished):
	case err != nil:
		s.finish(err) // which reports it
	default:
		done := s.cold.onConnect
		s.cold = nil
		s.open()
		done(s.handle.Scope(), nil)
	}
}

func (e *streamEvents) End(cause error) {
	switch s := (*Stream)(e); {
	case s.is(connecting):
		s.finish(cause)
	case cause != loop.ErrLoopClosed: //nolint:errorlint // a panic might wrap it
		s.endScope(cause)
	case s.is(closing) && s.is(finSent):
		s.finish(nil) // only lingering: the kernel has all its output, and a reset would lose that
	default:
		s.abort(cause)
	}
}

// Run takes up, in the pending phase, what was asked for from inside a callback.
func (e *streamEvents) Run() {
	s := (*Stream)(e)
	s.flags &^= scheduled
	s.pumpInput()
	s.settleOutput()
}

func (s *Stream) schedule() {
	if !s.is(scheduled | finished) {
		s.flags |= scheduled
		s.origin.core.Defer((*streamEvents)(s))
	}
}
