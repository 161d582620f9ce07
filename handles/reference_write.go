package handles

import (
	"bytes"
	"math/bits"
	"sync"

	"github.com/gyre/gyre/internal/loop"
)

// remoteWrites keeps parcels with room for 64 bytes, 128 and so on. Without it a large write costs more in collection than in sending.
var remoteWrites [26]sync.Pool

const leastWriteShift = 6

// remoteWrite is a Reference's write on its way to the loop.
type remoteWrite struct {
	loop.Parcel
	remote *remote
	size   int
	copied []byte
	waiter *writeWaiter // nil unless the writer waits
}

func writeClass(size int) int { return bits.Len(uint(max(size, 1)-1) >> leastWriteShift) }

func newRemoteWrite(b []byte) *remoteWrite {
	class := writeClass(len(b))
	w, _ := remoteWrites[class].Get().(*remoteWrite)
	if w == nil {
		w = &remoteWrite{copied: make([]byte, 0, 1<<(leastWriteShift+class))}
		w.Task = w
	}
	w.copied = append(w.copied, b...)
	return w
}

func (w *remoteWrite) Run() {
	s := w.remote.stream
	w.remote.discharge(&w.remote.writes, w.size)
	overtaken := s.is(outputEnded)
	if overtaken && !s.is(endsInReset|finished) {
		s.flags &^= outputEnded // it was accepted in time, and the FIN has waited for it
	}
	if w.waiter == nil {
		s.Write(w.copied)
	} else {
		w.waiter.write(s, w.copied)
	}
	if overtaken {
		s.flags |= outputEnded
		s.schedule()
	}
	w.remote, w.copied, w.waiter = nil, w.copied[:0], nil
	remoteWrites[writeClass(cap(w.copied))].Put(w)
}

// writeWaiter is a call of WriteWait.
type writeWaiter struct {
	result chan error
	mu     sync.Mutex // held while lent is read, which is for a copy or a send that cannot block
	lent   []byte     // the caller's own slice, in place of a copy
}

func (w *writeWaiter) write(s *Stream, copied []byte) {
	w.mu.Lock()
	if w.lent != nil {
		copied, w.lent = w.lent, nil
	}
	_, err := s.Write(copied)
	w.mu.Unlock()
	if err != nil || !s.Full() {
		w.result <- err
	} else {
		s.AfterSent(func(err error) { w.result <- err })
	}
}

// leave lets the caller have its slice back.
func (w *writeWaiter) leave() {
	w.mu.Lock()
	w.lent = bytes.Clone(w.lent)
	w.mu.Unlock()
}
