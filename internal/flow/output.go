package flow

import (
	"fmt"
	"io"
	"slices"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/debug"
)

// readLimit is how much the data callback may leave unconsumed.
const readLimit = 16 << 20

// output is the side of a stream that is read.
type output struct {
	buffer  []byte // all the memory behind held
	held    []byte // produced, and not yet consumed
	spare   []byte // for the next step
	onData  func([]byte) int
	onEnd   func([]byte)
	paused  bool
	starved bool // the callback has seen all of held, and wants more
}

// OnData sets the callback for output, which returns how many bytes it has consumed.
func (s *Stream) OnData(fn func(b []byte) int) {
	s.schedule()
	s.onData, s.starved = fn, false
}

// OnEnd sets the callback for the end of output, which gets what was left unconsumed.
func (s *Stream) OnEnd(fn func(rest []byte)) {
	s.schedule()
	s.onEnd = fn
}

// Pause stops output, and its end, from being delivered.
func (s *Stream) Pause() {
	s.handle.Core().CheckOwner()
	s.paused, s.starved = true, false
}

// Resume undoes Pause, and offers the unconsumed output again.
func (s *Stream) Resume() {
	s.schedule()
	s.paused, s.starved = false, false
}

// keep adds a step's output to what is held, without copying if nothing is.
func (s *Stream) keep(out []byte) {
	if len(out) > 0 {
		s.starved = false
	}
	if len(s.held) == 0 {
		s.spare, s.buffer, s.held = s.buffer, out, out
		return
	}
	if len(s.held) < len(s.buffer) {
		s.buffer = s.buffer[:copy(s.buffer, s.held)]
	}
	s.buffer = append(s.buffer, out...)
	s.spare, s.held = out, s.buffer
}

func (s *Stream) flowing() bool { return s.config.Output && !s.paused && !s.stopping }

func (s *Stream) deliver() {
	for len(s.held) > 0 && s.flowing() && s.onData != nil && !s.starved {
		b, n := s.held[:len(s.held):len(s.held)], 0
		s.starved = true // unless the callback consumes, pauses or is replaced
		s.handle.Call(func() {
			consumed := s.onData(b)
			if uint(consumed) > uint(len(b)) {
				panic(fmt.Sprintf("gyre: a data callback consumed %d of %d bytes", consumed, len(b)))
			}
			n = consumed
		})
		if n == 0 {
			break
		}
		debug.Poison(b[:n])
		s.held, s.starved = s.held[n:], false
	}
	seenAll := s.starved || len(s.held) == 0 && (s.onData != nil || s.onEnd != nil)
	switch {
	case !s.flowing() || !seenAll:
	case s.complete:
		s.reportEnd()
	case len(s.held) > readLimit:
		s.Stop(handles.ErrReadLimit)
	}
}

func (s *Stream) reportEnd() {
	s.stopping = true
	if s.onEnd != nil {
		s.handle.Call(func() { s.onEnd(slices.Clip(s.held)) })
	} else if len(s.held) > 0 {
		s.cause = io.ErrUnexpectedEOF
	}
}
