package httpd

import (
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// A request starts as its loop's spare, with its text in the received bytes. If its body must be awaited it is
// detached, and pooled afterwards. If its handler answers later it is kept, and left to the collector.

func (r *request) dispatch() {
	defer r.w.rescue()
	if r.endpoint.handler(r.w.handle(), r.handle()); !r.w.kept && r.w.state != ended {
		r.w.handle().End()
	}
}

// keep makes the request the handler's own.
func (r *request) keep() {
	if r.w.kept {
		return
	}
	r.w.kept = true
	r.keptAs.Store(r.generation)
	if r.detach(); r.gathered == nil && len(r.body) > 0 {
		r.body = append([]byte(nil), r.body...)
	}
	r.gathered = nil // its memory is the collector's now
}

// expose readies a kept request for the user's later callbacks, and for other goroutines.
func (r *request) expose() {
	c := r.conn
	stream, live := c.stream.(*net.Stream)
	if !live || r.reference != (net.Reference{}) {
		return
	}
	r.reference = stream.Reference()
	if !c.watchesPanics && c.phase != gone {
		c.watchesPanics = true
		stream.OnPanic(func(err *reactor.PanicError) {
			if c.current != nil {
				c.current.w.fail(errInternal, err)
			}
		})
	}
}

// detach lets the request outlive the received bytes, while the loop goes on to others.
func (r *request) detach() {
	c := r.conn
	if c.shard.spare == r {
		c.shard.spare = nil
	}
	if len(r.storage) == 0 {
		r.storage = append(r.storage, r.text...)
		r.text = r.storage
	}
	if !c.watchesEnd && c.phase != gone {
		c.watchesEnd = true
		c.stream.OnEnd(c.endInput)
	}
}

// concludeSoon follows a response that has ended outside receive.
func (r *request) concludeSoon() {
	if r.w.hooks == nil && r.onEnd == nil {
		r.conclude()
		return
	}
	// Callbacks never run inside the call that caused them. The caller's scope may end before the tick.
	l := r.shard.loop
	l.InRoot(func() { l.NextTick(r.conclude) })
}

// conclude follows the end of the response: it tells those who wait, and turns to the next request.
func (r *request) conclude() {
	c, w := r.conn, &r.w
	if c.current != r {
		return
	}
	s := c.shard
	c.current = nil
	if r.flow != bodyComplete {
		r.abandonBody()
	}
	if r.cancel != nil {
		r.cancel(w.err)
	}
	if r.visit != nil {
		r.visit.release()
	}
	switch {
	case c.phase == gone:
	case w.last || c.hasNoMoreInput() || c.single:
		c.close()
	default:
		c.release()
		c.awaitRequest(s.IdleTimeout)
	}
	if w.hooks != nil {
		for _, fn := range w.hooks.onDone {
			s.report(fn, w.outcome())
		}
	}
	if !w.kept {
		r.recycle()
	}
}

func (r *request) recycle() {
	s := r.shard
	r.generation++
	r.w.header.Reset()
	poison(r.decoded)
	r.decoded = r.decoded[:0]
	if r.ctx != nil {
		r.ctx, r.cancel = nil, nil
	}
	if r.head.Length != 0 {
		r.gathered.release()
		poison(r.storage)
		r.inbound, r.body, r.storage = inbound{}, nil, r.storage[:0]
	}
	if s.spare != r {
		r.conn, r.text = nil, nil
		s.spares.Put(r)
	}
}
