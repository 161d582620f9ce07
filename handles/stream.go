package handles

import (
	"iter"
	"net/netip"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

type streamFlags uint32

// A stream goes from connecting (if dialled) to opened, to closing, to finished, to released.
// Each direction also ends by itself, and when both have the stream finishes.
const (
	connecting streamFlags = 1 << iota
	opened
	closing  // no more input is delivered, and output ends once it has left
	finished // no more I/O; the close callbacks are queued
	released // they have run, and the descriptor is no longer ours

	paused      // by the user
	backlogged  // too many answers are unsent
	repliesFull // too many replies are reserved or held back
	upgrading   // a new transform has yet to take the unconsumed input
	doomed      // the scope has ended, and OnPanic has yet to run
	receiving   // the driver has been asked for input
	swapped     // the data callback was replaced, or input resumed, while it ran
	diverted    // input goes to ReadInto's buffer
	socketEnded // the socket has given its last byte
	inputEnded  // and so has the transform, if there is one
	endReported

	dirty       // in hub.dirty
	sending     // the head of the output is with the driver
	wrote       // since OnDrain last ran
	hasReplies  // so a write goes behind them
	transformed // so a write is staged
	outputEnded // no more writes are taken
	finSent
	endsInReset  // in place of the FIN
	transferring // a file or descriptors are among the replies
	leaving      // the connection moves on in place of the FIN

	scheduled // in the pending queue
	dialled
	toldOfShutdown
	concealed // its listener has yet to announce it

	inputHeld = paused | backlogged | repliesFull | upgrading | doomed | leaving | closing
)

// Stream is a connection. It comes from net.Listen or net.Dial, and is never reused for another.
//
// With no option set, its memory is bounded and nothing is lost at close: a peer that sends without reading is paused,
// and at the end of input the stream closes once its replies have left.
//
// A stream is a scope, unless it was dialled from another or claimed by one. A panic in its callbacks closes it,
// with the timers and other handles that they started. An ordinary close ends only what was given to Tie.
type Stream struct {
	socket driver.Socket
	origin *origin
	flags  streamFlags
	slot   uint32
	onData func([]byte) int
	*traffic
	cold     *coldState
	handle   loop.Handle
	ownScope loop.Scope
	onClose  func(error)
}

// coldState is what most streams never need.
type coldState struct {
	onConnect  func(*loop.Scope, error)
	state      any
	onEnd      func([]byte)
	onDrain    func()
	onShutdown func()
	onPanic    func(*reactor.PanicError)
	ending     *ending
	sent       int64 // bytes that have left since this was made
	marks      *markQueue
	replies    *replyQueue
	idle       *idleWatch
	watch      *outputWatch
	remote     *remote
	landing    *landing
	transform  *transformer
	client     *netip.AddrPort // as a trusted proxy gave it
	readLimit  int32
	withheld   int32 // bytes that wait behind a reply or for the transform
}

func (s *Stream) is(oneOf streamFlags) bool { return s.flags&oneOf != 0 }

func (s *Stream) warm() *coldState {
	if s.cold == nil {
		s.cold = new(coldState)
	}
	return s.cold
}

func (s *Stream) checkOwner() { s.origin.core.CheckOwner() }

// Streams visits l's open streams. They may be written to and closed meanwhile. It must be called on l.
func Streams(l *reactor.Loop) iter.Seq[*Stream] {
	return func(yield func(*Stream) bool) {
		for s := range hubs.Get(l).streams.All() {
			if !s.is(closing|concealed) && !yield(s) {
				return
			}
		}
	}
}

// Loop returns the loop that owns the stream. Any goroutine may call it.
func (s *Stream) Loop() *reactor.Loop {
	return s.ownScope.Core().Public.(*reactor.Loop) // the origin changes with a loan
}

// SetState attaches a value of the user's to the stream.
func SetState[T any](s *Stream, value T) {
	s.checkOwner()
	s.warm().state = value
}

// State returns what SetState attached, if that was a T.
func State[T any](s *Stream) (value T, ok bool) {
	if s.checkOwner(); s.cold != nil {
		value, ok = s.cold.state.(T)
	}
	return value, ok
}

// Claim moves the stream into the scope of the callback that is running, such as an actor's. From then on its
// callbacks run in that scope, and it closes when that ends. In the root, it makes the stream a scope of its own again.
func (s *Stream) Claim() {
	c := s.handle.Core()
	if scope := c.Scope(); scope != c.Root() {
		s.handle.MoveTo(scope)
	} else {
		s.handle.MoveTo(&s.ownScope)
	}
}

// Unref lets the loop end although the stream is open. Its writes and its close still complete.
func (s *Stream) Unref() { s.handle.SetReferenced(s.is(closing)) }

// Ref undoes Unref.
func (s *Stream) Ref() { s.handle.SetReferenced(true) }

// LocalAddr returns the stream's own address. Once the close callbacks have run, it is the zero value.
func (s *Stream) LocalAddr() netip.AddrPort { return s.address(s.origin.network.LocalAddr) }

// RemoteAddr returns the peer's address. Once the close callbacks have run, it is the zero value.
// Behind a trusted proxy it is the client's.
func (s *Stream) RemoteAddr() netip.AddrPort {
	if s.checkOwner(); s.cold != nil && s.cold.client != nil && !s.is(released) {
		return *s.cold.client
	}
	return s.address(s.origin.network.RemoteAddr)
}

func (s *Stream) address(of func(driver.FD) netip.AddrPort) netip.AddrPort {
	if s.checkOwner(); s.is(released) {
		return netip.AddrPort{}
	}
	return of(s.socket.FD)
}

// SetNoDelay turns Nagle's algorithm off, as it is by default, or on.
func (s *Stream) SetNoDelay(noDelay bool) error {
	if s.checkOwner(); s.is(finished) {
		return ErrClosed
	}
	return s.origin.network.SetNoDelay(s.socket.FD, noDelay)
}

// SetKeepAlive sets the silence before and between keep-alive probes, or with zero turns them off.
func (s *Stream) SetKeepAlive(period time.Duration) error {
	if s.checkOwner(); s.is(finished) {
		return ErrClosed
	}
	return s.origin.network.SetKeepAlive(s.socket.FD, period)
}
