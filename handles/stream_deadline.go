package handles

import (
	"time"

	"github.com/gyre/gyre/internal/loop"
)

const (
	checksPerWriteTimeout = 4
	maxLingerRounds       = 10
	// resetCheck is how often a stream that ends in a reset looks whether the peer has its output.
	resetCheck = 10 * time.Millisecond
)

// idleWatch moves its timer only when that fires, so input costs one store.
type idleWatch struct {
	timer            loop.Timer
	stream           *Stream
	timeout, heardAt time.Duration
}

// SetIdleTimeout replaces StreamOptions.IdleTimeout for this stream, counting from now. Zero turns it off.
func (s *Stream) SetIdleTimeout(timeout time.Duration) {
	c := s.handle.Core()
	if timeout <= 0 || s.is(closing) {
		if s.cold != nil && s.cold.idle != nil {
			c.StopTimer(&s.cold.idle.timer)
		}
		return
	}
	w := s.warm().idle
	if w == nil {
		w = &idleWatch{stream: s}
		w.timer.Value, s.cold.idle = w, w
	}
	w.timeout, w.heardAt = timeout, c.Now
	c.StartTimer(&w.timer, timeout)
	s.reviewLoan()
}

func (w *idleWatch) Run() {
	s, c := w.stream, w.stream.origin.core
	if s.is(closing | inputEnded) {
		return
	}
	// Input that this side has not taken is no silence of the peer's.
	if unread, _ := s.backlogIf(c.Now-w.heardAt >= w.timeout); unread > 0 || s.is(inputHeld) {
		w.heardAt = c.Now
	}
	if left := w.timeout - (c.Now - w.heardAt); left > 0 {
		c.StartTimer(&w.timer, left)
	} else {
		s.closeWith(ErrIdleTimeout)
	}
}

func (s *Stream) backlogIf(needed bool) (unread, unacknowledged int) {
	if !needed {
		return 0, 0
	}
	return s.origin.network.Backlog(s.socket.FD)
}

// heard notes that input came. The stream has its cold state.
func (s *Stream) heard() {
	if w := s.cold.idle; w != nil {
		w.heardAt = s.origin.core.Now
	}
	if w := s.cold.watch; w != nil {
		w.heard = true
	}
}

// outputWatch looks now and then at a stream whose output is waiting, or that lingers.
type outputWatch struct {
	timer          loop.Timer
	stream         *Stream
	timeout        time.Duration // from SetWriteTimeout
	progressAt     time.Duration
	sent           int64
	unacknowledged int
	lingering      bool
	heard          bool
	rounds         int // of lingering, with nothing left to deliver
}

func (s *Stream) outputWatch() *outputWatch {
	w := s.warm().watch
	if w == nil {
		w = &outputWatch{stream: s}
		w.timer.Value, s.cold.watch = w, w
	}
	return w
}

func (s *Stream) startWatch(period time.Duration) {
	w := s.outputWatch()
	w.progressAt, w.sent, w.heard = s.origin.core.Clock(), s.cold.sent, false
	s.origin.core.StartTimer(&w.timer, period)
}

// SetWriteTimeout replaces StreamOptions.WriteTimeout for this stream. Zero restores that, and a negative one is none.
func (s *Stream) SetWriteTimeout(timeout time.Duration) {
	s.checkOwner()
	if s.outputWatch().timeout = timeout; s.queued > 0 {
		s.watchOutput()
	}
	s.reviewLoan()
}

func (s *Stream) writeTimeout() time.Duration {
	if s.cold != nil && s.cold.watch != nil && s.cold.watch.timeout != 0 {
		return s.cold.watch.timeout
	}
	return s.origin.WriteTimeout
}

// watchOutput starts the deadline for stalled output, unless it is running.
func (s *Stream) watchOutput() {
	if s.writeTimeout() > 0 && !s.is(finished) && (s.cold == nil || s.cold.watch == nil || !s.cold.watch.timer.Armed()) {
		s.startWatch(s.writeTimeout() / checksPerWriteTimeout)
		_, s.cold.watch.unacknowledged = s.origin.network.Backlog(s.socket.FD)
	}
}

func (s *Stream) linger() {
	if !s.isSocket() {
		s.finish(nil) // unread input does no harm here
	} else if s.cold == nil || s.cold.watch == nil || !s.cold.watch.lingering {
		s.startWatch(s.lingerPeriod())
		s.cold.watch.lingering = true
	}
}

func (s *Stream) lingerPeriod() time.Duration {
	if s.is(finSent) {
		return s.origin.Linger
	}
	return resetCheck
}

func (w *outputWatch) Run() {
	s, o := w.stream, w.stream.origin
	// The kernel asks for more only when a third of its buffer is free, so a slow reader shows first in its backlog.
	_, unacknowledged := o.network.Backlog(s.socket.FD)
	if w.sent != s.cold.sent || w.unacknowledged != unacknowledged {
		w.sent, w.unacknowledged, w.progressAt = s.cold.sent, unacknowledged, o.core.Now
	}
	switch {
	case w.lingering && unacknowledged == 0:
		w.lingerOn()
	case !w.lingering && (s.queued == 0 && !s.is(closing|sending) || s.writeTimeout() <= 0):
	case s.writeTimeout() > 0 && o.core.Now-w.progressAt >= s.writeTimeout():
		s.abort(ErrWriteTimeout)
	case w.lingering:
		o.core.StartTimer(&w.timer, s.lingerPeriod())
	default:
		o.core.StartTimer(&w.timer, s.writeTimeout()/checksPerWriteTimeout)
	}
}

// lingerOn decides about a stream whose peer has all its output.
func (w *outputWatch) lingerOn() {
	s := w.stream
	switch w.rounds++; {
	case !s.is(finSent):
		s.abort(nil)
	case !w.heard || w.rounds == maxLingerRounds:
		s.finish(nil)
	default:
		w.heard = false
		s.origin.core.StartTimer(&w.timer, s.origin.Linger)
	}
}

func (s *Stream) stopWatches() {
	s.SetIdleTimeout(0)
	if w := s.cold.watch; w != nil {
		s.origin.core.StopTimer(&w.timer)
	}
}
