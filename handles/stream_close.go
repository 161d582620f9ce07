package handles

import (
	"cmp"
	"errors"
	"os"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// ending is kept apart from coldState, because most streams close for no fault and with one callback at most.
type ending struct {
	cause     error
	onClose   []func(error) // after Stream.onClose
	departure *departure
	flush     func(refusal error)
	file      *os.File // owns the descriptor, after a loan
}

func (s *Stream) ending() *ending {
	cold := s.warm()
	if cold.ending == nil {
		cold.ending = new(ending)
	}
	return cold.ending
}

func (s *Stream) cause() error {
	if s.cold == nil || s.cold.ending == nil {
		return nil
	}
	return s.cold.ending.cause
}

// failure is the error for output that did not leave.
func (s *Stream) failure() error { return cmp.Or(s.cause(), ErrClosed) }

// OnClose adds a callback that runs, in the close phase, once the stream has closed. Nothing of the stream's comes later.
// The cause is nil after an orderly close by either side.
func (s *Stream) OnClose(fn func(cause error)) {
	switch c := s.handle.Core(); {
	case s.is(released):
		c.Closing.Push(loop.TaskFunc(func() { s.handle.Call(func() { fn(s.cause()) }) }))
	case s.onClose == nil:
		s.onClose = fn
	default:
		s.ending().onClose = append(s.ending().onClose, fn)
	}
}

// Tie closes another handle, such as a timer or a second stream, when this stream has closed.
func (s *Stream) Tie(other interface{ Close() }) { s.OnClose(func(error) { other.Close() }) }

// OnShutdown sets a callback that runs when the group starts to shut down, so that the stream can finish its work,
// say goodbye and Close. Without one, it is closed once it has handled the input that has arrived.
// A stream still open when the drain times out is aborted.
func (s *Stream) OnShutdown(fn func()) {
	if s.checkOwner(); fn != nil || s.cold != nil {
		s.warm().onShutdown = fn
	}
}

// OnPanic sets a callback that runs after a panic has ended the stream's scope, so that the stream can say a last word,
// in its unfinished replies too. It closes when the callback returns.
func (s *Stream) OnPanic(fn func(*reactor.PanicError)) {
	if s.checkOwner(); fn != nil || s.cold != nil {
		s.warm().onPanic = fn
	}
}

// endScope closes a stream whose scope has ended.
func (s *Stream) endScope(cause error) {
	if p, ok := errors.AsType[*reactor.PanicError](cause); ok && s.cold != nil && s.cold.onPanic != nil {
		onPanic := s.cold.onPanic
		s.cold.onPanic = nil
		s.flags |= doomed
		s.origin.core.Defer(loop.TaskFunc(func() {
			if !s.is(finished) {
				s.handle.Call(func() { onPanic(p) })
			}
			s.endScope(cause)
		}))
		return
	}
	if s.is(hasReplies) {
		s.refuseWrites()
	}
	if s.unsent() > s.sendable() || s.is(hasReplies) && s.expectsWrites() {
		s.flags |= endsInReset // accepted writes are lost behind an unfinished reply, which a FIN would hide
	}
	s.dropReplies() // nobody is left to fill them
	s.closeWith(cause)
}

// CloseWrite sends what was written, the reserved replies included, and then the FIN.
// Input goes on, and when that has ended too the stream closes.
func (s *Stream) CloseWrite() {
	s.checkOwner()
	s.takeLastWrites(nil)
	s.refuseWrites()
	s.schedule()
}

// takeLastWrites gives a writer that has a buffer of its own the chance to empty it.
func (s *Stream) takeLastWrites(cause error) {
	if !s.is(outputEnded) && s.cold != nil && s.cold.ending != nil && s.cold.ending.flush != nil {
		flush := s.cold.ending.flush
		s.cold.ending.flush = nil
		flush(cmp.Or(cause, ErrClosed))
	}
}

func (s *Stream) refuseWrites() {
	s.flags |= outputEnded
	if s.cold != nil {
		s.cold.remote.refuse()
	}
}

// Close stops input, sends what was written, the reserved replies included, and then the FIN. It waits briefly
// for the peer to close too, so that unread input cannot turn into a reset. A second call does nothing.
func (s *Stream) Close() {
	s.checkOwner()
	s.closeWith(nil)
}

// Abort drops whatever has not been sent and resets the connection.
func (s *Stream) Abort() {
	s.checkOwner()
	s.abort(ErrAborted)
}

func (s *Stream) closeWith(cause error) {
	s.takeLastWrites(cause)
	s.beginClose(cause)
	s.schedule()
}

// beginClose keeps the first cause that is a fault.
func (s *Stream) beginClose(cause error) {
	if s.is(finished) {
		return
	}
	if cause != nil && s.cause() == nil {
		s.ending().cause = cause
	}
	s.flags |= closing
	s.stopDiverting()
	s.refuseWrites()
	if !s.handle.Referenced() {
		s.handle.SetReferenced(true)
	}
}

// endOutput takes the next step towards the FIN, and after it towards the finish.
func (s *Stream) endOutput() {
	more := s.is(hasReplies) || s.expectsWrites()
	if s.is(transformed) && !more {
		s.endTransform()
	}
	if s.queued > 0 || more || s.is(finished) || s.is(transformed) && !s.cold.transform.ended {
		if s.is(closing) {
			s.watchOutput() // a reply that never comes is a stall too
		}
		return
	}
	over := s.is(closing) && s.is(socketEnded) || s.is(endReported)
	switch {
	case s.is(finSent):
	case s.is(leaving) && !s.is(closing):
		s.leave()
		return
	case s.is(endsInReset):
		s.linger()
		return
	case over && s.is(socketEnded): // closing the descriptor sends the FIN, and no input is left to spoil it
	default:
		if err := s.origin.network.CloseWrite(s.socket.FD); err != nil {
			s.finish(err)
			return
		}
	}
	s.flags |= finSent
	if over && s.is(socketEnded) {
		s.finish(nil)
	} else if over || s.is(closing) {
		s.beginClose(nil)
		s.linger()
	}
}

func (s *Stream) abort(cause error) {
	if !s.is(finished) {
		s.origin.network.ResetOnClose(s.socket.FD)
		s.finish(cause)
	}
}

// finish ends all I/O and queues the close callbacks. It calls none, so anything may call it.
func (s *Stream) finish(cause error) {
	if s.is(finished) {
		return
	}
	s.beginClose(cause)
	s.flags |= finished
	h := s.origin.hub
	if s.queued > 0 {
		h.core.Hold(loop.KindWrite, -1)
	}
	s.queued, s.answered = 0, 0
	s.output.Discard(&h.pool)
	s.dropInput()
	if s.cold != nil {
		s.dropReplies()
		s.dropStaged()
		s.stopWatches()
	}
	h.publish()
	h.core.Closing.Push((*closingStream)(s))
}

type closingStream Stream

// Run keeps the descriptor until the callbacks have run, so that they can still ask for the addresses.
func (e *closingStream) Run() {
	s := (*Stream)(e)
	o := s.origin
	if s.is(opened) {
		o.streams.Remove(s.slot)
		o.core.Metrics.Connections.Add(-1)
	}
	if cold := s.cold; cold != nil {
		if cold.onConnect != nil {
			cold.onConnect(s.handle.Scope(), s.failure())
		}
		if cold.transform != nil {
			cold.transform.Release(s.cause())
		}
		s.closeMarks()
	}
	if s.onClose != nil {
		s.handle.Call(func() { s.onClose(s.cause()) })
	}
	for i := 0; s.cold != nil && s.cold.ending != nil && i < len(s.cold.ending.onClose); i++ {
		s.handle.Call(func() { s.cold.ending.onClose[i](s.cause()) })
	}
	s.flags |= released
	if s.cold != nil {
		s.closeMarks()
	}
	s.detach()
}

func (e *streamEvents) Detached() {
	s := (*Stream)(e)
	s.origin.pool.Put(s.output.Pop()) // what the kernel was sending
	s.returnTraffic()
	s.origin.publish()
	s.handle.Stop()
	// A stale reference to the stream should not keep the user's objects alive.
	s.onData, s.onClose = nil, nil
	if cold := s.cold; cold != nil {
		cold.onConnect, cold.onEnd, cold.onDrain, cold.onShutdown, cold.onPanic = nil, nil, nil, nil, nil
		if cold.ending != nil {
			cold.ending.onClose, cold.ending.flush = nil, nil
		}
	}
}
