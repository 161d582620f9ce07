// Package flow makes a stream, with back-pressure, of a stage whose steps run on the
// pool. File streams and compression streams are both built on it.
//
// A Stream's methods behave as those of handles.Stream do, and belong to its loop.
package flow

import (
	"cmp"
	"errors"
	"io"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

// Chunk is about the most that a step should produce, and the mark for back-pressure.
const Chunk = 256 << 10

// A Step is one turn of a stage. The stage changes In, Out and More.
type Step struct {
	In    []byte // the stage drops from its front what it consumes
	Out   []byte // empty, perhaps with room; the stage appends what it produces, and may use offload.Grow
	Flush bool   // once In is consumed, nothing should be held back
	Last  bool   // no input follows In
	More  bool   // the stage wants another step, even without input
}

// A Stage is the blocking side of a stream.
type Stage interface {
	// Step runs on a worker, one call at a time. It returns io.EOF when the stage is complete.
	Step(*Step) error
	// Close runs on a worker, once, after the last step.
	Close() error
	// Hurry asks a step that may wait for ever not to. It runs on the loop, perhaps beside a step.
	Hurry()
}

// Config says which sides a stream has.
type Config struct {
	Kind pool.Kind
	// Lane, if set, holds operations that must come before the stream's.
	Lane *offload.Lane
	// Input and Output say whether the stream is written and read. With input alone it is
	// a destination, and what it has accepted goes through even if its scope ends.
	Input, Output bool
}

// A Stream runs one step at a time, so its data keeps its order at any pool size.
type Stream struct {
	handle loop.Handle
	loop   *reactor.Loop
	config Config
	stage  Stage

	work func() error // perform and workDone, bound once
	done func(error)

	step        Step  // the worker's while busy
	stepErr     error // likewise
	closeErr    error // likewise
	ran         bool  // likewise
	stageClosed bool  // likewise

	started   bool
	busy      bool
	returned  bool // step holds a result that has not been taken
	complete  bool // the stage has returned io.EOF
	scheduled bool

	input
	output

	stopping  bool // no more steps
	releasing bool
	closed    bool
	cause     error
	onClose   []func(error)
}

// New starts a stream in the current scope.
func New(l *reactor.Loop, config Config, stage Stage) *Stream {
	s := &Stream{loop: l, config: config, stage: stage}
	s.handle.Init(loop.Of(l).Scope(), loop.KindFile, (*events)(s))
	s.handle.Enlist()
	s.work, s.done = s.perform, s.workDone
	s.step.More = !config.Input || !config.Output // the first step opens what it needs, so that errors come early
	s.schedule()
	return s
}

// events is a Stream as its loop sees it.
type events Stream

func (e *events) End(cause error) {
	s := (*Stream)(e)
	s.stage.Hurry()
	s.windUp(cause)
}

// windUp closes the stream for a cause. A destination first writes what it has accepted.
func (s *Stream) windUp(cause error) {
	switch {
	case s.config.Output:
		s.Stop(cause)
	case !s.inputEnded && !s.stopping:
		s.cause = cause
		s.CloseWrite()
	}
}

func (s *Stream) schedule() {
	if c := s.handle.Core(); !s.scheduled && !s.closed {
		s.scheduled = true
		c.Defer((*events)(s))
	}
}

// Run moves everything along. It is the only place that calls users' data callbacks.
func (e *events) Run() {
	s := (*Stream)(e)
	s.scheduled = false
	if s.returned {
		s.collect()
	}
	s.advance() // before delivering, so that the worker and the loop overlap
	s.deliver()
	s.advance()
	if s.complete && !s.config.Output {
		s.stopping = true
	}
	if s.stopping && !s.busy && !s.releasing {
		s.release()
	}
}

// advance starts a step if there is something to do and room for the result.
func (s *Stream) advance() {
	if s.busy || s.complete || s.stopping || len(s.held) > Chunk && !s.starved {
		return
	}
	if len(s.step.In) == 0 && (!s.step.More || !s.started) && !s.nextBatch() && !s.step.More {
		return
	}
	s.step.Out, s.spare, s.step.More, s.started = s.spare[:0], nil, false, true
	s.run()
}

// run has a worker call perform. The stream itself decides what the end of its scope means,
// and has one job at a time, so the job can be neither cancelled nor refused.
func (s *Stream) run() {
	s.busy, s.ran, s.stepErr = true, false, nil
	offload.Do(s.loop, offload.How{Kind: s.config.Kind, Alone: s.config.Lane, Commit: true, Essential: true}, s.work, s.done)
}

// perform closes the stage along with its last step, which saves a trip.
func (s *Stream) perform() error {
	if !s.releasing {
		s.stepErr = s.stage.Step(&s.step)
	}
	if s.releasing || s.stepErr != nil {
		s.stageClosed = true
		s.closeErr = s.stage.Close()
	}
	s.ran = true
	return nil
}

func (s *Stream) workDone(err error) {
	switch {
	case s.ran:
	case s.releasing || s.stageClosed:
		s.closeErr = err
	default:
		s.stepErr = err
	}
	if s.releasing {
		s.handle.Core().Closing.Push(loop.TaskFunc(s.finish))
		return
	}
	s.returned = true
	s.schedule()
}

func (s *Stream) collect() {
	s.busy, s.returned = false, false
	s.keep(s.step.Out)
	s.step.Out = nil
	switch err := s.stepErr; {
	case err == io.EOF: //nolint:errorlint // a wrapped one is a failure
		s.complete = true
	case err != nil && s.config.Output:
		s.Stop(err)
	case err != nil:
		s.stopping, s.lost, s.cause = true, true, joined(s.cause, err)
	case len(s.step.In) == 0 && !s.step.More:
		s.endBatch()
	}
}

func joined(a, b error) error {
	if a != nil && b != nil {
		return errors.Join(a, b)
	}
	return cmp.Or(a, b)
}

// Stop closes the stream now, dropping what it holds. The cause may be nil.
func (s *Stream) Stop(cause error) {
	s.schedule()
	if !s.stopping {
		s.stopping, s.cause = true, cause
		s.stage.Hurry()
	}
}

// Abort is Stop with handles.ErrAborted.
func (s *Stream) Abort() { s.Stop(handles.ErrAborted) }

// Close ends a destination after its data, and any other stream at once.
func (s *Stream) Close() { s.windUp(nil) }

func (s *Stream) release() {
	if s.releasing = true; s.stageClosed {
		s.handle.Core().Closing.Push(loop.TaskFunc(s.finish))
	} else {
		s.run()
	}
}

func (s *Stream) finish() {
	s.closed, s.lost, s.cause = true, s.lost || s.closeErr != nil, joined(s.cause, s.closeErr)
	s.handle.Stop()
	heard := len(s.onClose)+len(s.marks) > 0
	s.completeMarks(len(s.marks), s.outcome())
	for _, fn := range s.onClose {
		s.handle.Call(func() { fn(s.cause) })
	}
	if expected := s.handle.Scope().Ended() || errors.Is(s.cause, handles.ErrAborted); !heard && (s.lost || !expected) {
		offload.Report(s.loop, s.cause, nil)
	}
	for _, b := range [...][]byte{s.queue, s.batch, s.buffer, s.spare} {
		offload.Recycle(b)
	}
	s.onClose, s.step, s.output = nil, Step{}, output{}
	s.queue, s.batch, s.onDrain = nil, nil, nil
}

// OnClose adds a callback that runs last, with nil after an orderly end.
func (s *Stream) OnClose(fn func(cause error)) {
	if c := s.handle.Core(); s.closed {
		c.Closing.Push(loop.TaskFunc(func() { s.handle.Call(func() { fn(s.cause) }) }))
	} else {
		s.onClose = append(s.onClose, fn)
	}
}
