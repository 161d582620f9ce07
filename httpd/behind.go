package httpd

import (
	"io"
	"time"
)

// Input can arrive behind a request that is still being answered: further requests, or a body that nobody has
// asked for. The stream goes on reading, up to a bound, since a client's disconnect comes only after all that it sent.

const (
	// maxBehind is how much such input the stream holds before it is paused.
	maxBehind = 64 << 10
	// endGrace is how long a request may take, with the end of input waiting behind other requests, before it hears of that end.
	// A client that pipelines and then shuts its side down looks just like one that has left.
	endGrace = 500 * time.Millisecond
)

// A backlog is what is special about the input behind the current request.
type backlog uint8

const (
	plainBehind     backlog = iota
	endBehind               // the end of input follows it
	floodBehind             // it has passed the bound, so an end would not show
	discardedBehind         // it is thrown away, and the current response is the last
)

// putOff deals with so many bytes that the request cannot take now, and returns how many are consumed.
func (r *request) putOff(size int) int {
	c := r.conn
	switch limit := c.shard.ListenOptions.ReadLimit; {
	case c.behind == discardedBehind:
		return size
	case size < maxBehind && (limit <= 0 || size < limit):
		c.held = true
	default:
		if c.hold(); r.flow == bodyComplete {
			c.behind = floodBehind
			c.expireIn(c.shard.IdleTimeout)
		}
	}
	return 0
}

// discardInput gives up on pipelined requests, which the client must then repeat, to learn whether it is still there.
func (c *conn) discardInput() {
	c.release()
	c.behind, c.current.w.last = discardedBehind, true
}

// hold stops input that cannot be taken yet.
func (c *conn) hold() {
	c.held = true
	c.stream.Pause()
}

func (c *conn) release() {
	if !c.held {
		return
	}
	if c.behind == endBehind {
		c.inputEnded = false // the stream reports it again
	}
	c.held, c.behind = false, plainBehind
	c.stream.Resume()
}

// endInput hears that the client has stopped sending. It may have left, or it may be waiting for the response.
func (c *conn) endInput(rest []byte) {
	switch r := c.current; {
	case r == nil:
		c.close()
	case c.held && len(rest) > 0:
		c.hold() // which keeps the rest
		c.behind = endBehind
		c.expireIn(endGrace)
	default:
		r.noticeEnd()
	}
}

func (r *request) noticeEnd() {
	c := r.conn
	if c.inputEnded = true; r.cancel != nil {
		r.cancel(ErrDisconnected)
	}
	switch {
	case r.w.events:
		r.w.fail(nil, ErrDisconnected)
	case r.flow != bodyComplete && c.behind != endBehind:
		r.w.fail(errBodyCutShort, io.ErrUnexpectedEOF)
	case r.visit == nil:
		c.expireIn(c.shard.IdleTimeout) // or a long poll that nobody answers would stay for ever
	}
}

// hasNoMoreInput reports whether the current request is the last that the connection can deliver.
func (c *conn) hasNoMoreInput() bool {
	return c.inputEnded && c.behind != endBehind || c.behind == discardedBehind
}
