package handles

import (
	"bytes"
	"unsafe"

	"github.com/gyre/gyre/internal/buffer"
	"github.com/gyre/gyre/internal/queue"
)

// replySlack is how many times MaxReplies one callback may reserve, since a pause takes effect only when it returns.
const replySlack = 64

// Reply is a place in a stream's output, to be filled later. Replies and ordinary writes leave in the order of the
// calls to Reserve and Write, whenever they are filled. The zero value is a reply whose stream has closed.
type Reply struct {
	stream *Stream
	serial uint64
}

type replySlot struct {
	held     buffer.Chain // written before its turn
	bytes    int
	finished bool
	fenced   bool // a mark follows it, so later writes need a slot of their own
}

type replyQueue struct {
	slots queue.FIFO[replySlot] // the first is unfinished, and holds nothing: its bytes go straight on
	left  uint64                // how many have left, which is the serial of the first

	transfers queue.FIFO[*transfer] // those of the slots that are files or descriptors
}

// Reserve returns the next place in the output. It must be finished, by Finish or Send, or it holds back all that follows,
// and a Close too until WriteTimeout. Input is paused while MaxReplies wait, or HighWater bytes wait behind one.
func (s *Stream) Reserve() Reply {
	if s.checkOwner(); s.is(outputEnded) {
		return Reply{}
	}
	cold := s.warm()
	if cold.replies == nil {
		cold.replies = new(replyQueue)
	}
	q := cold.replies
	if q.slots.Len()/replySlack >= s.origin.MaxReplies {
		s.abort(ErrWriteLimit)
		return Reply{}
	}
	q.slots.Push(replySlot{})
	s.flags |= hasReplies
	s.gaugeReplies()
	return Reply{s, q.left + uint64(q.slots.Len()) - 1}
}

// trailer returns the slot for an ordinary write.
func (q *replyQueue) trailer() *replySlot {
	if last := q.slots.At(q.slots.Len() - 1); !last.finished || last.fenced {
		q.slots.Push(replySlot{finished: true})
	}
	return q.slots.At(q.slots.Len() - 1)
}

// fence returns the serial that follows every slot so far.
func (q *replyQueue) fence() uint64 {
	q.slots.At(q.slots.Len() - 1).fenced = true
	return q.left + uint64(q.slots.Len())
}

// slot returns nil if the reply is finished or its stream has closed.
func (r Reply) slot() *replySlot {
	if r.stream == nil {
		return nil
	}
	r.stream.checkOwner()
	q := r.stream.cold.replies
	if i := r.serial - q.left; i < uint64(q.slots.Len()) && !q.slots.At(int(i)).finished {
		return q.slots.At(int(i))
	}
	return nil
}

func (r Reply) first() bool { return r.serial == r.stream.cold.replies.left }

// Write adds to the reply, as [Stream.Write] does to a stream. It must be called on the stream's loop.
func (r Reply) Write(b []byte) (int, error) { return r.Writev(b) }

// WriteString is Write for a string.
func (r Reply) WriteString(text string) (int, error) {
	return r.Writev(unsafe.Slice(unsafe.StringData(text), len(text)))
}

// Writev is Write for several slices in a row.
func (r Reply) Writev(bufs ...[]byte) (int, error) {
	slot, s := r.slot(), r.stream
	if slot == nil {
		return 0, ErrClosed
	}
	total, err := s.admit(bufs)
	if err != nil {
		return 0, err
	}
	if r.first() {
		s.emit(bufs, total, true)
	} else {
		s.withhold(slot, bufs, true)
	}
	s.origin.account()
	return s.outcome(total)
}

// Full reports whether the reply's producer should wait for the stream's OnDrain. It must be called on the stream's loop.
func (r Reply) Full() bool {
	slot := r.slot()
	return slot == nil || slot.bytes+r.stream.sendable() >= r.stream.origin.HighWater
}

// Finish ends the reply, and lets what follows it leave. It must be called on the stream's loop. A second call does nothing.
func (r Reply) Finish() {
	if slot := r.slot(); slot != nil {
		slot.finished = true
		if r.first() {
			r.stream.advanceReplies()
		}
	}
}

// Send copies b, then writes it and finishes the reply on the stream's loop. Any goroutine may call it, once.
// It fails if that loop has closed; if only the stream has, b is dropped there.
func (r Reply) Send(b []byte) error {
	b = bytes.Clone(b)
	if r.stream == nil || !r.stream.ownScope.Core().DeliverFunc(func() { r.Write(b); r.Finish() }) {
		return ErrClosed
	}
	return nil
}

func (s *Stream) withhold(slot *replySlot, bufs [][]byte, answer bool) {
	for _, b := range bufs {
		slot.held.Append(&s.origin.pool, b, answer)
		slot.bytes += len(b)
		s.cold.withheld += int32(len(b))
	}
	if answer {
		s.gaugeReplies()
	}
}

// advanceReplies drops the finished slots at the front, emitting what each next one holds.
func (s *Stream) advanceReplies() {
	q := s.cold.replies
	for q.slots.Len() > 0 && q.slots.At(0).finished {
		q.slots.Pop()
		q.left++
		if s.cold.marks != nil && s.is(transformed) {
			s.encodeStaged()
		}
		s.placeMarks()
		if q.slots.Len() > 0 {
			s.emitHeld(q.slots.At(0))
		}
	}
	if q.slots.Len() == 0 {
		s.flags &^= hasReplies
	}
	s.gaugeReplies()
	if s.is(outputEnded) || s.cold.marks != nil {
		s.schedule()
	}
	s.origin.account()
}

func (s *Stream) emitHeld(slot *replySlot) {
	held := slot.held
	s.cold.withheld -= int32(slot.bytes)
	slot.held, slot.bytes = buffer.Chain{}, 0
	for c := held.Pop(); c != nil; c = held.Pop() {
		s.emit([][]byte{c.Bytes()}, c.Len(), c.Marked > 0)
		s.origin.pool.Put(c)
	}
}

func (s *Stream) gaugeReplies() {
	behind := s.unsent() - s.sendable()
	if s.cold.replies.slots.Len() >= s.origin.MaxReplies || behind >= s.origin.HighWater {
		s.flags |= repliesFull
	} else if s.is(repliesFull) {
		s.flags &^= repliesFull
		s.redeliver()
	}
}

// dropReplies forgets the unfinished replies, and all that waited behind them.
func (s *Stream) dropReplies() {
	if !s.is(hasReplies) {
		return
	}
	for q := s.cold.replies; q.slots.Len() > 0; {
		slot := q.slots.Pop()
		s.cold.withheld -= int32(slot.bytes)
		slot.held.Discard(&s.origin.pool)
	}
	s.flags &^= hasReplies | repliesFull
	s.dropTransfers()
}
