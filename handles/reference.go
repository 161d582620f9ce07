package handles

import (
	"context"
	"sync/atomic"

	"github.com/gyre/gyre/internal/loop"
)

const (
	// parcelCost is charged for each write in transit, so that tiny ones are bounded too.
	parcelCost = 96
	// transitStep is the unit in which a stream's writes in transit count towards the group's total, which all threads share.
	transitStep = 16 << 10
)

// Reference lets any goroutine write to or close a stream. References to one stream are equal, and can never reach
// another. One goroutine's calls take effect in order, among its Posts too. The zero value is a closed stream.
type Reference struct{ remote *remote }

type remote struct {
	stream *Stream
	core   *loop.Core
	limit  int64
	// What is on its way to the loop. The FIN waits for writes, but not for posts, which may go on for ever.
	writes, posts atomic.Int64
	refusing      atomic.Bool // the stream takes no more writes, or has been asked to close
	// Each of these is sent to the loop once.
	closed, aborted atomic.Bool
}

// Reference returns the stream's reference.
func (s *Stream) Reference() Reference {
	s.checkOwner()
	if s.warm().remote == nil {
		s.cold.remote = &remote{stream: s, core: s.origin.core, limit: int64(s.origin.WriteLimit)}
		s.cold.remote.refusing.Store(s.is(outputEnded))
	}
	return Reference{s.cold.remote}
}

func (r *remote) refuse() {
	if r != nil {
		r.refusing.Store(true)
	}
}

// expectsWrites reports whether any are in transit. Once the stream refuses writes, a no is final.
func (s *Stream) expectsWrites() bool {
	return s.cold != nil && s.cold.remote != nil && s.cold.remote.writes.Load() > 0
}

// Write copies b and sends it to the stream. It never blocks. It returns [ErrClosed] once the stream has begun to close.
// If it succeeds, b leaves ahead of the FIN, even if a Close, a CloseWrite or a move reaches the stream first.
// If more than the stream's WriteLimit is on its way to the loop, it aborts the stream and returns [ErrWriteLimit].
// What is on its way also counts towards the group's MemoryBudget.
func (r Reference) Write(b []byte) (int, error) {
	w, err := r.prepare(b, true)
	if err != nil {
		return 0, err
	}
	if !r.deliver(w) {
		return 0, ErrClosed
	}
	return len(b), nil
}

// WriteWait is Write with back-pressure: it returns once the stream has taken b and is not Full, or with the reason why not.
// A large b is not copied on its way. If ctx ends first, b is still sent. Any goroutine but a loop's may call it.
func (r Reference) WriteWait(ctx context.Context, b []byte) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	w, err := r.prepare(b, len(b) < directBytes)
	if err != nil {
		return err
	}
	waiter := &writeWaiter{result: make(chan error, 1)}
	if len(b) >= directBytes {
		waiter.lent = b
	}
	if w.waiter = waiter; !r.deliver(w) {
		return ErrClosed
	}
	select {
	case err := <-waiter.result:
		return err
	case <-ctx.Done():
		waiter.leave()
		return context.Cause(ctx)
	}
}

func (r Reference) prepare(b []byte, copied bool) (*remoteWrite, error) {
	if r.remote == nil || r.remote.refusing.Load() {
		return nil, ErrClosed
	}
	if err := r.charge(&r.remote.writes, len(b)); err != nil {
		return nil, err
	}
	// Either this sees the refusal, or the stream sees the charge and waits.
	if r.remote.refusing.Load() {
		r.remote.discharge(&r.remote.writes, len(b))
		r.remote.core.DeliverFunc(r.remote.stream.schedule)
		return nil, ErrClosed
	}
	size := len(b)
	if !copied {
		b = nil
	}
	w := newRemoteWrite(b)
	w.remote, w.size = r.remote, size
	return w, nil
}

func (r Reference) deliver(w *remoteWrite) bool {
	size := w.size
	delivered := r.remote.core.Deliver(&w.Parcel)
	if !delivered {
		r.remote.discharge(&r.remote.writes, size)
	}
	return delivered
}

// charge makes room for so many bytes on their way to the loop, or aborts the stream.
func (r Reference) charge(account *atomic.Int64, size int) (err error) {
	switch total := r.remote.count(account, int64(size)+parcelCost); {
	case r.remote.writes.Load()+r.remote.posts.Load() > r.remote.limit+parcelCost:
		err = ErrWriteLimit
	case total-r.remote.core.Budget > r.remote.core.Budget/2: // the loops have had their chance to choose who goes
		err = ErrMemoryBudget
	default:
		return nil
	}
	r.remote.discharge(account, size)
	r.abort(err)
	return err
}

func (r *remote) discharge(account *atomic.Int64, size int) {
	r.count(account, -int64(size)-parcelCost)
}

// count changes what the stream has in transit and, if that has changed the group's total, returns the total.
func (r *remote) count(account *atomic.Int64, change int64) (total int64) {
	held := account.Add(change)
	if steps := held/transitStep - (held-change)/transitStep; steps != 0 {
		total = r.core.Buffered.Add(steps * transitStep)
	}
	return total
}

// transit returns how much of the group's total is on its way to the stream.
func (s *Stream) transit() int {
	if s.cold == nil || s.cold.remote == nil {
		return 0
	}
	r := s.cold.remote
	return int(r.writes.Load()/transitStep+r.posts.Load()/transitStep) * transitStep
}

// Post runs fn on the stream's loop and in its scope, even if the stream has closed meanwhile. It never blocks.
// It counts as a small write against WriteLimit. If it returns an error, fn will not run.
func (r Reference) Post(fn func(*Stream)) error {
	if r.remote == nil || !r.remote.core.TakesPosts() {
		return ErrClosed
	}
	if err := r.charge(&r.remote.posts, 0); err != nil {
		return err
	}
	s := r.remote.stream
	delivered := r.remote.core.DeliverFunc(func() {
		r.remote.discharge(&r.remote.posts, 0)
		s.handle.Call(func() { fn(s) })
	})
	if !delivered {
		r.remote.discharge(&r.remote.posts, 0)
		return ErrClosed
	}
	return nil
}

// Close is [Stream.Close].
func (r Reference) Close() {
	if r.remote != nil && r.remote.closed.CompareAndSwap(false, true) {
		r.remote.refuse()
		r.remote.core.DeliverFunc(r.remote.stream.Close)
	}
}

// Abort is [Stream.Abort].
func (r Reference) Abort() { r.abort(ErrAborted) }

func (r Reference) abort(cause error) {
	if r.remote != nil && r.remote.aborted.CompareAndSwap(false, true) {
		r.remote.refuse()
		r.remote.core.DeliverFunc(func() { r.remote.stream.abort(cause) })
	}
}
