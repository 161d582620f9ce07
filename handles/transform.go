package handles

import (
	"github.com/gyre/gyre/internal/buffer"
	"github.com/gyre/gyre/internal/link"
	"github.com/gyre/gyre/internal/sys"
)

// transformer joins a stream to its link.Transform. Writes are staged, so that a turn's are encoded together.
type transformer struct {
	link.Transform
	stream      *Stream
	staged      buffer.Chain
	stagedBytes int
	ready       bool
	holding     bool // the socket's bytes wait in the stream's input
	ended       bool // nothing more will be encoded
	unasked     bool // what is being encoded does not answer input
}

// upgrade passes the input that was kept for the transform on to it.
func (s *Stream) upgrade() {
	t := s.cold.transform
	if t.holding {
		return
	}
	s.flags &^= upgrading
	if held := s.takeHeld(); held != nil {
		t.Decode(held.Bytes())
		s.origin.pool.Put(held)
	}
	if s.is(socketEnded) && !s.is(finished|upgrading) {
		t.DecodeEnd()
	}
}

func (s *Stream) stage(bufs [][]byte, answer bool) {
	t := s.cold.transform
	for _, b := range bufs {
		if len(b) >= directBytes && t.ready {
			s.encodeStaged()
			t.encode(sys.Borrow(b), answer)
		} else if !s.is(finished) {
			t.staged.Append(&s.origin.pool, b, answer)
			t.stagedBytes += len(b)
			s.cold.withheld += int32(len(b))
		}
	}
	if t.stagedBytes >= buffer.MaxChunk {
		s.encodeStaged() // so that answers reach the count that pauses input
	}
	if !s.is(dirty) {
		s.origin.markDirty(s)
	}
}

func (t *transformer) encode(plain []byte, answer bool) {
	if !t.ended && !t.stream.is(finished) {
		t.unasked = !answer
		t.Encode(plain)
		t.unasked = false
	}
}

func (s *Stream) encodeStaged() {
	t := s.cold.transform
	if !t.ready {
		return
	}
	for c := t.staged.Pop(); c != nil; c = t.staged.Pop() {
		t.stagedBytes -= c.Len()
		s.cold.withheld -= int32(c.Len())
		t.encode(c.Bytes(), c.Marked > 0)
		s.origin.pool.Put(c)
	}
	s.placeMarks()
}

func (s *Stream) endTransform() {
	if t := s.cold.transform; t.ready && !t.ended {
		s.encodeStaged()
		t.ended = true
		if !s.is(endsInReset | finished) {
			t.EncodeEnd()
		}
	}
}

// dropStaged leaves stagedBytes as it is, so that no mark behind the lost bytes is ever placed.
func (s *Stream) dropStaged() {
	if t := s.cold.transform; t != nil {
		for c := t.staged.Pop(); c != nil; c = t.staged.Pop() {
			s.cold.withheld -= int32(c.Len())
			s.origin.pool.Put(c)
		}
		t.ended = true
	}
}

// Transmit counts what the transform says of its own accord as an answer, since the peer prompted it.
func (t *transformer) Transmit(wire []byte) {
	t.stream.transmit([][]byte{wire}, len(wire), !t.unasked)
}

func (t *transformer) Ready() {
	t.ready = true
	t.stream.encodeStaged()
	t.stream.schedule()
}

func (t *transformer) Hold() {
	t.holding = true
	t.stream.flags |= upgrading
}

func (t *transformer) Resume(unread []byte) {
	s, pool := t.stream, &t.stream.origin.pool
	if s.is(finished) {
		return
	}
	if len(unread) > 0 {
		later := s.takeHeld()
		s.setInput(pool.Append(nil, unread))
		if later != nil {
			s.setInput(pool.Append(s.input, later.Bytes()))
			pool.Put(later)
		}
	}
	t.holding = false
	s.pumpInput()
	s.settleOutput()
}

func (t *transformer) Deliver(plain []byte) { t.stream.takeInput(plain) }

func (t *transformer) End() { t.stream.endInput() }

func (t *transformer) Fail(err error) {
	t.holding = false
	t.stream.dropReplies()
	t.stream.dropStaged()
	t.stream.closeWith(err)
}
