package handles

import "github.com/gyre/gyre/internal/debug"

// trust is how many times what has arrived of a message may be set aside for it. A peer's promise alone earns no memory.
const trust = 4

// landing is what a stream knows of a large message, so that the kernel can put it straight where it is wanted.
type landing struct {
	rest     []byte // of ReadInto's buffer
	progress func(n int)
	expected int // the size of the message that the held input begins
}

func (s *Stream) landing() *landing {
	cold := s.warm()
	if cold.landing == nil {
		cold.landing = new(landing)
	}
	return cold.landing
}

// ReadInto sends the next len(b) bytes of input to b, in place of the data callback, which saves a copy of a large body.
// Progress, if not nil, runs as each n more bytes have arrived; once b is full, the data callback takes over again.
// If the data callback calls ReadInto, b starts with what that leaves unconsumed.
//
// The stream uses b until it is full, the input ends, the stream is closed, or ReadInto is called again, with nil to give up.
// Pause applies as usual. If the input ends first and there is no OnEnd, the cause of the close is [io.ErrUnexpectedEOF].
func (s *Stream) ReadInto(b []byte, progress func(n int)) {
	s.checkOwner()
	s.stopDiverting()
	if len(b) > 0 && !s.is(closing) {
		*s.landing() = landing{rest: b, progress: progress}
		s.flags |= diverted
	}
	s.flags |= swapped
	s.redeliver()
}

func (s *Stream) stopDiverting() {
	if s.is(diverted) {
		s.flags &^= diverted
		*s.cold.landing = landing{}
	}
}

// divert gives ReadInto's buffer its share of b, and returns how much that was.
func (s *Stream) divert(b []byte) int {
	l := s.cold.landing
	n, progress := min(len(b), len(l.rest)), l.progress
	if &b[0] != &l.rest[0] {
		copy(l.rest, b)
		debug.Poison(b[:n])
	}
	if l.rest = l.rest[n:]; len(l.rest) == 0 {
		s.stopDiverting()
	}
	if progress != nil {
		s.handle.Call(func() { progress(n) })
	}
	return n
}

// Expect is a hint from a data callback: the input that it is leaving begins a message of the given size. A large one
// is then put together with fewer copies. The hint lasts until the callback consumes something, and memory is still
// set aside only in proportion to what has arrived.
func (s *Stream) Expect(size int) {
	if s.checkOwner(); size >= 2*directBytes {
		s.landing().expected = size
	}
}

func (s *Stream) stopExpecting() {
	if s.cold != nil && s.cold.landing != nil {
		s.cold.landing.expected = 0
	}
}

// makeRoom lets the held input grow towards the expected size in few moves, given that so much has arrived.
func (s *Stream) makeRoom(arrived int) {
	if s.cold == nil || s.cold.landing == nil {
		return
	}
	size := s.cold.landing.expected
	for int64(size) > trust*int64(arrived) {
		size /= trust
	}
	if size > arrived {
		s.setInput(s.origin.pool.Reserve(s.input, size))
	}
}

func (e *streamEvents) Landing() []byte {
	switch s := (*Stream)(e); {
	case s.is(transformed | inputHeld):
	case s.input != nil:
		return s.input.Spare()
	case s.is(diverted):
		return s.cold.landing.rest
	}
	return nil
}
