package handles

import (
	"fmt"
	"io"
	"unsafe"

	"github.com/gyre/gyre/internal/debug"
)

// maxSwaps bounds how often data callbacks may replace each other, or resume input, while consuming nothing.
const maxSwaps = 8

// OnData sets the callback for input, which returns how many bytes it has consumed. As long as it consumes some,
// it is called again with the rest; what it leaves comes again in front of the next input.
// The bytes are valid only during the call. It may change them, and changes to those it leaves are kept.
// Input that arrives while there is no callback is held.
func (s *Stream) OnData(fn func(b []byte) int) {
	s.checkOwner()
	s.onData = fn
	s.flags |= swapped
	s.redeliver()
}

// OnEnd sets the callback for the end of input. It gets what was left unconsumed, valid only during the call.
// The stream then stays open for writing until Close or CloseWrite. Without this callback it closes by itself,
// and unconsumed input makes the cause [io.ErrUnexpectedEOF].
// A callback that calls Pause keeps the rest: after Resume it goes to OnData again, and the end is reported again.
func (s *Stream) OnEnd(fn func(rest []byte)) {
	if s.checkOwner(); fn != nil || s.cold != nil {
		s.warm().onEnd = fn
	}
}

// Pause stops input, and its end, from being delivered. The peer is slowed down once the kernel's buffers fill.
func (s *Stream) Pause() {
	s.checkOwner()
	s.flags |= paused
}

// Resume undoes Pause, and offers the unconsumed input again.
func (s *Stream) Resume() {
	s.checkOwner()
	s.flags = s.flags&^paused | swapped
	s.redeliver()
}

// redeliver follows anything that may have freed input.
func (s *Stream) redeliver() {
	if s.origin.answering != s && (s.input != nil || s.is(inputEnded) && !s.is(endReported)) {
		s.schedule()
	}
}

func (e *streamEvents) Received(b []byte, err error) {
	s := (*Stream)(e)
	if s.is(finished) {
		return
	}
	if err != nil {
		s.socketInputEnded(err)
		return
	}
	s.origin.core.Metrics.BytesRead.Add(int64(len(b)))
	if s.cold != nil {
		s.heard()
		if s.flags&(transformed|upgrading) == transformed {
			s.cold.transform.Decode(b)
			return
		}
	}
	s.takeInput(b)
}

func (s *Stream) socketInputEnded(err error) {
	s.flags = s.flags&^receiving | socketEnded
	switch {
	case err != io.EOF: //nolint:errorlint // the driver gives it bare
		s.finish(err)
	case !s.is(transformed):
		s.endInput()
	case !s.is(upgrading):
		s.cold.transform.DecodeEnd()
		s.settleOutput()
	}
}

func (s *Stream) endInput() {
	s.flags |= inputEnded
	s.pumpInput()
	s.settleOutput()
}

// takeInput delivers straight from the lent buffer, and copies only what is left.
func (s *Stream) takeInput(b []byte) {
	if s.input != nil {
		s.keepInput(b)
		s.pumpInput()
	} else if rest := s.deliver(b); len(rest) > 0 {
		s.keepInput(rest)
		s.settleInput()
	}
}

func (s *Stream) keepInput(b []byte) {
	switch {
	case len(b) == 0 || s.is(closing) && !s.is(upgrading):
	case s.input != nil && unsafe.SliceData(s.input.Spare()) == &b[0]:
		s.input.Extend(len(b))
		s.makeRoom(s.input.Len())
	default:
		s.makeRoom(s.input.Len() + len(b))
		s.setInput(s.origin.pool.Append(s.input, b))
	}
}

func (s *Stream) listens() bool { return s.onData != nil || s.is(diverted) }

func (s *Stream) wantsInput() bool { return !s.is(inputHeld) && s.listens() }

func (s *Stream) deliver(b []byte) (rest []byte) {
	h := s.origin.hub
	h.answering = s
	for swaps := 0; len(b) > 0 && s.wantsInput(); {
		if s.is(diverted) {
			b, swaps = b[s.divert(b):], 0
			continue
		}
		s.flags &^= swapped
		consumed := 0
		h.core.Call(s.handle.Scope(), func() {
			n := s.onData(b)
			if uint(n) > uint(len(b)) {
				panic(fmt.Sprintf("gyre: a data callback consumed %d of %d bytes", n, len(b)))
			}
			consumed = n
		})
		if consumed > 0 {
			debug.Poison(b[:consumed])
			s.stopExpecting()
			b, swaps = b[consumed:], 0
		} else if swaps++; !s.is(swapped) || swaps == maxSwaps {
			break
		}
	}
	h.answering = nil
	return b
}

// pumpInput offers what is held.
func (s *Stream) pumpInput() {
	if s.is(upgrading) && !s.is(finished) {
		s.upgrade()
	}
	if s.input != nil && s.wantsInput() {
		held := s.takeHeld() // so that an abort from the callback cannot free what it is reading
		b := held.Bytes()
		held.Consume(len(b) - len(s.deliver(b[:len(b):len(b)])))
		s.setInput(s.origin.pool.Trim(held))
	}
	s.settleInput()
}

// settleInput deals with what the data callback has left.
func (s *Stream) settleInput() {
	switch {
	case s.is(upgrading) && !s.is(finished):
	case s.is(closing):
		s.dropInput()
	case s.is(inputHeld) || !s.listens() && s.input != nil:
	case s.is(inputEnded) && !s.is(endReported):
		s.reportEnd()
	case s.input.Len() > s.readLimit():
		s.abort(ErrReadLimit)
	}
	s.steerInput()
	s.origin.account()
}

func (s *Stream) readLimit() int {
	if s.cold != nil {
		return max(s.origin.ReadLimit, int(s.cold.readLimit))
	}
	return s.origin.ReadLimit
}

func (s *Stream) dropInput() { s.origin.pool.Put(s.takeHeld()) }

func (s *Stream) reportEnd() {
	s.flags |= endReported
	held, unfilled := s.takeHeld(), s.is(diverted)
	s.stopDiverting()
	switch {
	case s.cold != nil && s.cold.onEnd != nil:
		var rest []byte
		if held != nil {
			rest = held.Bytes()
		}
		s.handle.Call(func() { s.cold.onEnd(rest) })
		if held != nil && s.flags&(paused|closing) == paused {
			s.setInput(held)
			s.flags &^= endReported
			return
		}
	case held != nil || unfilled:
		s.beginClose(io.ErrUnexpectedEOF)
	default:
		s.beginClose(nil)
	}
	s.origin.pool.Put(held)
	s.settleOutput()
}

// steerInput stops the driver only once input is actually being held, so that a pause between requests costs
// no system call. A closing stream reads on, or unread input would turn its FIN into a reset.
func (s *Stream) steerInput() {
	want := s.input == nil || s.wantsInput()
	if !s.is(opened) || s.is(socketEnded|finished) || want == s.is(receiving) {
		return
	}
	s.flags ^= receiving
	if d := s.origin.wire; want {
		d.Receive(&s.socket)
	} else {
		d.Cancel(&s.socket)
	}
}
