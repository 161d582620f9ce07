package handles

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

// copyBytes is how much of a file is read at a time, where the kernel cannot send it.
const copyBytes = 128 << 10

var copyBuffers = reactor.NewLocal(func(*reactor.Loop) []byte { return make([]byte, copyBytes) })

// fileJob can be neither refused nor dropped, since a stream has only one at a time.
var fileJob = offload.How{Kind: pool.File, Commit: true, Essential: true}

// A transfer is output that does not pass through the stream's queue. It holds its place as a reply does.
type transfer struct {
	*streamEvents // while it waits for room, it takes the driver's answers
	reply         Reply
	step          func() // runs when all before it has left, and again after each resume
	waiting       bool
}

// beginTransfer returns nil if the stream takes no more output. Done runs once in either case.
func (s *Stream) beginTransfer(done func(error)) *transfer {
	reply := s.Reserve()
	if reply.stream == nil {
		m := mark{done: done, scope: s.origin.core.Scope()}
		s.origin.core.Defer(loop.TaskFunc(func() { m.complete(s.failure()) }))
		return nil
	}
	t := &transfer{streamEvents: (*streamEvents)(s), reply: reply}
	s.cold.replies.transfers.Push(t)
	s.flags |= transferring
	s.AfterSent(done)
	return t
}

func (s *Stream) advanceTransfer() {
	if t := *s.cold.replies.transfers.At(0); !t.waiting && t.reply.first() && s.sendable() == 0 {
		t.step()
	}
}

// dropTransfers ends the stream in a reset, so that its peer cannot take part of a file for the whole.
func (s *Stream) dropTransfers() {
	for q := &s.cold.replies.transfers; q.Len() > 0; q.Pop() {
		s.flags = s.flags&^transferring | endsInReset
	}
}

// resume ends a wait, and reports whether the transfer is still wanted.
func (t *transfer) resume() bool {
	t.waiting = false
	t.reply.stream.schedule()
	return t.reply.slot() != nil
}

// Sent says that there is room.
func (t *transfer) Sent(_ int, err error) {
	s := t.reply.stream
	s.socket.Handler = t.streamEvents
	s.flags &^= sending
	if t.resume(); err != nil {
		s.finish(err)
	}
}

func (t *transfer) finish() {
	s := t.reply.stream
	q := &s.cold.replies.transfers
	if q.Pop(); q.Len() == 0 {
		s.flags &^= transferring
	}
	s.flags |= wrote
	t.reply.Finish()
}

// fileTransfer sends part of a file.
type fileTransfer struct {
	*transfer
	file         *os.File
	offset, left int64
	toEnd        bool
	copies       bool
	buffer       []byte
}

// SendFile sends length bytes of f from offset, or with a negative length all from there, in its place among the writes.
// The kernel sends them with no copy where it can. Otherwise, as under TLS, they are read a piece at a time, no faster
// than the peer takes them. A small file is copied too. Only a worker waits for the disk. The stream is Full meanwhile.
//
// Done, which may be nil, runs as AfterSent's does, and f must stay open until then. Its position is not used.
// If f cannot be read, or ends before length, the stream is aborted with that cause, so that there is never a gap.
func (s *Stream) SendFile(f *os.File, offset, length int64, done func(error)) {
	(*plumbing)(s).ReserveFile(offset, length, done)(f, nil)
}

func (p *plumbing) ReserveFile(offset, length int64, done func(error)) func(*os.File, error) {
	s := (*Stream)(p)
	if done == nil {
		done = func(error) {}
	}
	t := &fileTransfer{transfer: s.beginTransfer(done), offset: offset, left: length, toEnd: length < 0}
	if t.transfer == nil {
		return func(*os.File, error) {}
	}
	if t.toEnd {
		t.left = math.MaxInt64
	}
	t.step, t.waiting, t.copies = t.sendSome, true, s.is(transformed) || !s.isSocket() || s.simulated() != nil
	return func(f *os.File, err error) {
		if err == nil && (f == nil || offset < 0) {
			err = fmt.Errorf("gyre: SendFile needs a file, and an offset that is not negative: %w", os.ErrInvalid)
		}
		if t.file = f; t.resume() && err != nil {
			s.abort(err)
		}
	}
}

func (t *fileTransfer) sendSome() {
	switch {
	case t.left == 0:
		t.finish()
	case (t.copies || t.left < directBytes) && t.copyCached(): // what leaves with the turn's other sends costs least
	case t.copies || !t.sendInKernel():
		t.copySome()
	}
}

// onWorker runs job, which handles some bytes, and passes their count to then if the transfer is still wanted.
func (t *fileTransfer) onWorker(job func() (int, error), then func(int, error), always func()) {
	t.waiting = true
	offload.Run(t.origin.loop, fileJob, job, func(n int, err error) {
		if always(); t.resume() {
			then(n, err)
		}
	})
}

func (t *fileTransfer) piece() int64 { return min(t.left, copyBytes, int64(t.origin.HighWater)) }

// copyCached reports whether it could take a step without a worker.
func (t *fileTransfer) copyCached() bool {
	b := copyBuffers.Get(t.origin.loop)[:t.piece()]
	n := sys.ReadCached(t.file, b, t.offset)
	if n > 0 {
		t.copied(b[:n], nil)
	}
	return n > 0
}

func (t *fileTransfer) copySome() {
	if t.buffer == nil {
		t.buffer = make([]byte, t.piece())
	}
	b := t.buffer[:t.piece()]
	t.onWorker(func() (int, error) { return t.file.ReadAt(b, t.offset) }, func(n int, err error) { t.copied(b[:n], err) }, func() {})
}

func (t *fileTransfer) copied(b []byte, err error) {
	s := t.reply.stream
	s.emit([][]byte{b}, len(b), false)
	s.origin.account()
	t.advance(len(b), err)
}

// advance notes the outcome of a step, and reports whether there is more to send.
func (t *fileTransfer) advance(n int, err error) bool {
	t.offset, t.left = t.offset+int64(n), t.left-int64(n)
	switch s := t.reply.stream; {
	case s.is(finished):
	case t.left == 0, t.toEnd && errors.Is(err, io.EOF):
		t.finish()
	case errors.Is(err, io.EOF):
		s.abort(&os.PathError{Op: "send", Path: t.file.Name(), Err: io.ErrUnexpectedEOF})
	case err != nil:
		s.abort(err)
	default:
		return true
	}
	return false
}
