package handles

import (
	"unsafe"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/sys"
)

const (
	// directBytes is the size from which a system call of its own costs less than a copy.
	directBytes = 16 << 10
	// directStreakBytes ends a callback's run of direct sends, which a fast reader could otherwise keep going for ever.
	directStreakBytes = 8 << 20
)

// Write sends b after everything written before it. It never blocks, and the caller may reuse b at once.
// A turn's small writes leave together in one send, and a large one goes straight from b as far as the kernel takes it.
//
// It takes all of b or none. The error may be ignored, since it cannot leave a gap: either the stream was closing
// already ([ErrClosed]), or it has been aborted with that error as the cause.
func (s *Stream) Write(b []byte) (int, error) {
	o := s.origin
	o.core.CheckOwner()
	if s.is(outputEnded|hasReplies|transformed) || len(b) >= directBytes || len(b) > o.WriteLimit-int(s.queued) {
		return s.Writev(b)
	}
	s.enqueue(b, o.answering == s)
	o.account()
	return s.outcome(len(b))
}

// WriteString is Write for a string.
func (s *Stream) WriteString(text string) (int, error) {
	return s.Write(unsafe.Slice(unsafe.StringData(text), len(text)))
}

// Writev is Write for several slices in a row.
func (s *Stream) Writev(bufs ...[]byte) (int, error) {
	s.checkOwner()
	if s.is(outputEnded) {
		return 0, ErrClosed
	}
	total, err := s.admit(bufs)
	if err != nil {
		return 0, err
	}
	if room := s.extend(total); room != nil {
		for _, b := range bufs {
			if len(b) == 1 {
				room[0] = b[0] // a separator, for which copy's call is most of the cost
			} else {
				copy(room, b)
			}
			room = room[len(b):]
		}
		return total, nil
	}
	if s.is(hasReplies) {
		s.withhold(s.cold.replies.trailer(), bufs, s.origin.answering == s)
	} else {
		s.emit(bufs, total, s.origin.answering == s)
	}
	s.origin.account()
	return s.outcome(total)
}

// extend returns the place of a small write, if that can join the output that waits with no more ado.
func (s *Stream) extend(size int) []byte {
	o := s.origin
	if s.is(hasReplies|transformed) || s.queued == 0 || size >= directBytes || int(s.answered)+size >= o.HighWater {
		return nil
	}
	answer := o.answering == s
	room := s.output.Extend(size, answer)
	s.queued += int32(len(room))
	if answer {
		s.answered += int32(len(room))
	}
	return room
}

// TryWrite sends as much of b as the kernel takes now, copies nothing, and returns how much that was.
// It is for a large body that the caller keeps. It sends nothing under TLS, behind a reply or behind a long queue.
func (s *Stream) TryWrite(b []byte) int {
	if s.checkOwner(); s.is(outputEnded|hasReplies|transformed|sending) || !s.origin.allowDirect(s, len(b)) {
		return 0
	}
	defer s.origin.account()
	return s.sendDirect([][]byte{b})
}

// admit returns the size of a write, or aborts the stream if it does not fit.
func (s *Stream) admit(bufs [][]byte) (total int, err error) {
	room := s.origin.WriteLimit - s.unsent()
	for _, b := range bufs {
		if len(b) > room-total {
			s.abort(ErrWriteLimit)
			return 0, ErrWriteLimit
		}
		total += len(b)
	}
	return total, nil
}

func (s *Stream) outcome(n int) (int, error) {
	if s.is(finished) {
		return 0, s.failure()
	}
	return n, nil
}

// Queued returns how many written bytes have not been handed to the kernel.
func (s *Stream) Queued() int {
	s.checkOwner()
	return s.unsent()
}

func (s *Stream) unsent() int {
	if s.cold != nil {
		return int(s.queued) + int(s.cold.withheld)
	}
	return int(s.queued)
}

// Full reports whether a producer should wait for OnDrain: the queue is at its high-water mark, holds a file, or takes no more writes.
func (s *Stream) Full() bool {
	return s.Queued() >= s.origin.HighWater || s.is(outputEnded|transferring)
}

// OnDrain sets a callback that runs whenever, after a write, the kernel has taken all that could be sent.
// After Close or CloseWrite it runs only while a reply is unfinished.
func (s *Stream) OnDrain(fn func()) {
	if s.checkOwner(); fn != nil || s.cold != nil {
		s.warm().onDrain = fn
	}
	if s.is(wrote) && s.queued == 0 && s.origin.streakCall == s.origin.core.Metrics.Calls.Load() {
		s.schedule() // this callback has sent directly, and no answer from the driver follows that
	}
}

// emit takes output whose turn has come.
func (s *Stream) emit(bufs [][]byte, total int, answer bool) {
	if s.is(transformed) {
		s.stage(bufs, answer)
	} else {
		s.transmit(bufs, total, answer)
	}
}

// transmit takes bytes for the socket.
func (s *Stream) transmit(bufs [][]byte, total int, answer bool) {
	taken := 0
	if total >= directBytes && !s.is(sending|finished) && len(bufs) < sys.MaxVectors && s.origin.allowDirect(s, total) {
		taken = s.sendDirect(bufs)
	}
	for _, b := range bufs {
		if taken < len(b) && !s.is(finished) {
			s.enqueue(b[taken:], answer)
		}
		taken = max(taken-len(b), 0)
	}
}

// sendDirect sends the queue, if it is in one piece, and then bufs. It returns how much of bufs has gone.
func (s *Stream) sendDirect(bufs [][]byte) int {
	head := s.output.Head()
	ahead := head.Len()
	if ahead != int(s.queued) {
		return 0
	}
	var vectors [sys.MaxVectors][]byte
	count := 0
	if head != nil {
		vectors[0], count = head.Bytes(), 1
	}
	for _, b := range bufs {
		vectors[count] = sys.Borrow(b)
		count++
	}
	n, err := s.origin.wire.TrySend(&s.socket, sys.Borrow(vectors[:count]))
	if err != nil {
		s.finish(err)
		return 0
	}
	s.flags |= wrote
	s.countSent(n)
	if head != nil {
		s.dequeue(min(n, ahead))
	}
	if s.cold != nil || s.is(backlogged) {
		s.schedule() // no answer from the driver will tell those who wait
	}
	return max(n-ahead, 0)
}

func (s *Stream) enqueue(b []byte, answer bool) {
	if len(b) == 0 {
		return
	}
	o := s.origin
	if s.queued == 0 {
		o.core.Hold(loop.KindWrite, 1)
		s.borrowTraffic()
	}
	s.output.Append(&o.pool, b, answer)
	s.queued += int32(len(b))
	s.flags |= wrote
	if answer {
		if s.answered += int32(len(b)); int(s.answered) >= o.HighWater {
			s.flags |= backlogged
		}
	}
	if !s.is(dirty | sending) {
		o.markDirty(s)
	}
}

// dequeue drops n sent bytes from the head of the output.
func (s *Stream) dequeue(n int) {
	head := s.output.Head()
	head.Consume(n)
	if head.Len() == 0 {
		s.answered -= head.Marked
		s.origin.pool.Put(s.output.Pop())
	}
	if s.queued -= int32(n); s.queued == 0 {
		s.origin.core.Hold(loop.KindWrite, -1)
		s.returnTraffic()
	}
}

func (s *Stream) countSent(n int) {
	metrics := &s.origin.core.Metrics
	metrics.Sends.Add(int64(min(n, 1)))
	metrics.BytesWritten.Add(int64(n))
	if s.cold != nil {
		s.cold.sent += int64(n)
	}
}

// flush hands the head of the output to the driver, and reports whether there was one.
func (s *Stream) flush() bool {
	if s.is(transformed) {
		s.encodeStaged()
	}
	s.flags &^= dirty
	head := s.output.Head()
	if head == nil || s.is(sending|finished) {
		return false
	}
	head.Pinned = true
	s.flags |= sending
	s.origin.wire.Send(&s.socket, head.Bytes())
	return true
}

func (e *streamEvents) Sent(n int, err error) {
	s := (*Stream)(e)
	s.flags &^= sending
	s.output.Head().Pinned = false
	if s.is(finished) {
		return
	}
	if err != nil {
		s.finish(err)
		return
	}
	s.countSent(n)
	s.dequeue(n)
	if s.queued > 0 && !s.is(dirty) {
		s.origin.markDirty(s)
	}
	s.origin.account()
	if s.cold != nil || s.is(backlogged|outputEnded) {
		s.settleOutput()
	}
}

// settleOutput tells those who wait for output to leave. It runs callbacks, so it is never called from one.
func (s *Stream) settleOutput() {
	if s.heldByLoan() {
		return
	}
	if s.is(transferring) {
		s.advanceTransfer()
	}
	if s.is(outputEnded) && !s.is(finished) {
		s.endOutput()
	}
	if s.cold != nil && !s.is(finished) {
		s.completeMarks()
	}
	if s.is(backlogged) && int(s.answered) <= s.origin.HighWater/2 {
		s.flags &^= backlogged
		s.redeliver()
	}
	if s.cold != nil && s.cold.onDrain != nil && s.is(wrote) && s.takesOutput() && s.sendable() == 0 {
		s.flags &^= wrote
		s.handle.Call(s.cold.onDrain)
	}
}

// takesOutput reports whether anything can still be written. Reserved replies can, even on a closing stream.
func (s *Stream) takesOutput() bool { return !s.is(outputEnded) || s.is(hasReplies) }

// sendable returns how much output waits for nothing but the kernel or the transform.
func (s *Stream) sendable() int {
	if s.is(transformed) {
		return int(s.queued) + s.cold.transform.stagedBytes
	}
	return int(s.queued)
}
