package flow

import (
	"cmp"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/offload"
)

// writeLimit is how much may wait before a further write is refused.
const writeLimit = 64 << 20

// input is the side of a stream that is written. Writes gather in queue while the stage works on batch.
type input struct {
	queue, batch []byte
	marks        []mark
	batchMarks   int // how many of the first marks the batch completes
	flush        bool
	inputEnded   bool
	lost         bool // the stage failed to take something
	onDrain      func()
}

type mark struct {
	done  func(error)
	scope *loop.Scope
}

// Write takes a copy of all of b, or nothing. A refusal ends the stream, so it cannot leave a gap.
func (s *Stream) Write(b []byte) (int, error) { return write(s, b) }

// WriteString is Write for a string.
func (s *Stream) WriteString(text string) (int, error) { return write(s, text) }

func write[Bytes string | []byte](s *Stream, b Bytes) (int, error) {
	s.schedule()
	if s.Queued() >= writeLimit {
		s.windUp(handles.ErrWriteLimit)
	}
	if s.inputEnded || s.stopping {
		return 0, cmp.Or(s.cause, handles.ErrClosed)
	}
	s.queue = append(offload.Grow(s.queue, len(b)), b...)
	return len(b), nil
}

// Queued returns how many written bytes the stage has not finished with.
func (s *Stream) Queued() int { return len(s.queue) + len(s.batch) }

// Full reports whether a producer should wait.
func (s *Stream) Full() bool { return s.Queued() >= Chunk || s.inputEnded || s.stopping }

// OnDrain sets a callback that runs whenever the stage has finished with all that was written.
func (s *Stream) OnDrain(fn func()) { s.onDrain = fn }

// Flush asks the stage to hold back nothing that has been written so far.
func (s *Stream) Flush() {
	s.schedule()
	s.flush = true
}

// CloseWrite ends the input.
func (s *Stream) CloseWrite() {
	s.schedule()
	s.inputEnded = true
}

// AfterSent runs done, once and in the caller's scope, when the stage has finished with what was
// written so far, or else with the error that prevented it. Once the input has ended, it waits for the close.
func (s *Stream) AfterSent(done func(error)) {
	c := s.handle.Core()
	m := mark{done, c.Scope()}
	if s.closed {
		c.Defer(loop.TaskFunc(func() { m.complete(s.outcome()) }))
		return
	}
	s.marks = append(s.marks, m)
	s.schedule()
}

// outcome is the result for those who still wait when the stream closes.
func (s *Stream) outcome() error {
	if s.complete && !s.lost {
		return nil
	}
	return cmp.Or(s.cause, handles.ErrClosed)
}

func (m mark) complete(err error) {
	m.scope.Core().Call(m.scope, func() { m.done(err) })
}

func (s *Stream) completeMarks(n int, err error) {
	due := s.marks[:n]
	s.marks = s.marks[n:]
	for _, m := range due {
		m.complete(err)
	}
}

// nextBatch hands the queue to the stage, and reports whether there is anything to hand.
func (s *Stream) nextBatch() bool {
	if len(s.queue)+len(s.marks) == 0 && !s.flush && !s.inputEnded {
		return false
	}
	s.batch, s.queue = s.queue, s.batch[:0]
	s.step.In, s.step.Flush, s.step.Last, s.flush = s.batch, s.flush, s.inputEnded, false
	// The last batch ends in the close, and its marks with that.
	s.batchMarks = len(s.marks)
	return true
}

func (s *Stream) endBatch() {
	wrote, due := len(s.batch) > 0, s.batchMarks
	if s.batch, s.batchMarks = s.batch[:0], 0; cap(s.batch) > 4*Chunk {
		s.batch, s.step.In = nil, nil // give back what a burst took
	}
	s.completeMarks(due, nil)
	if wrote && s.onDrain != nil && s.Queued() == 0 && !s.Full() {
		s.handle.Call(s.onDrain)
	}
}
