package httpd

import (
	"cmp"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/gyre/gyre/httpd/internal/http1"
)

// transport is a *net.Stream, or the recorder of a test. Writes bypass it, or every body would escape to the heap.
type transport interface {
	Pause()
	Resume()
	Full() bool
	Queued() int
	AfterSent(func(error))
	Close()
	Abort()
	OnEnd(func(rest []byte))
	OnShutdown(func())
	SetWriteTimeout(time.Duration)
	LocalAddr() netip.AddrPort
	RemoteAddr() netip.AddrPort
}

// A conn serves a connection's requests one at a time, which keeps the responses in order.
// While it is idle it holds no buffer and no request.
type conn struct {
	stream   transport
	shard    *shard
	current  *request
	peer     *peer // once a mounted handler has needed it
	deadline time.Duration
	progress http1.Progress
	unwanted int32 // bytes of an unread body still to skip
	slot     int32 // in shard.conns

	phase         phase
	longHead      bool // the unfinished head is for a mounted handler, and past the loop's limit
	busy          bool // within receive, which will notice a response that ends
	held          bool // the stream is paused, or holds input that must be offered again
	patient       bool // the stream has no write timeout, since the latest request was for a mounted handler
	behind        backlog
	watchesEnd    bool
	watchesPanics bool
	inputEnded    bool
	single        bool // it closes after one request
}

type phase uint8

const (
	awaitingRequest phase = iota
	readingHead
	serving
	gone // closing, or upgraded
)

var (
	errInternal     = &http1.Fault{Status: http.StatusInternalServerError}
	errTimeout      = &http1.Fault{Status: http.StatusRequestTimeout, Reason: "the request came too slowly"}
	errBodyTooLarge = &http1.Fault{Status: http.StatusRequestEntityTooLarge, Reason: "the body is too large"}
	errCrowded      = &http1.Fault{Status: http.StatusServiceUnavailable, Reason: "too many large bodies are arriving"}
	errBodyCutShort = &http1.Fault{Status: http.StatusBadRequest, Reason: "the body is incomplete"}
)

// batchBytes is how much output ends a callback, so that the stream can apply back-pressure before the next request.
const batchBytes = 16 << 10

func (c *conn) receive(b []byte) (consumed int) {
	c.enter()
	for c.phase != gone {
		var n int
		switch rest := b[consumed:]; {
		case c.current != nil:
			n = c.current.takeBody(rest)
		case c.unwanted > 0:
			n = min(len(rest), int(c.unwanted))
			c.unwanted -= int32(n)
		default:
			n = c.begin(rest)
		}
		if r := c.current; r != nil && r.w.state == ended {
			r.conclude()
		} else if n == 0 {
			break
		}
		if consumed += n; consumed == len(b) || c.shard.emitted+len(c.shard.batch) >= batchBytes {
			break
		}
	}
	c.exit()
	return consumed
}

// enter and exit surround the work on a batch of input.
func (c *conn) enter() {
	c.shard.tick()
	c.busy, c.shard.emitted, c.shard.batch = true, 0, c.shard.batch[:0]
}

func (c *conn) exit() {
	c.flush()
	c.busy = false
}

// begin parses a head and starts its request.
func (c *conn) begin(b []byte) int {
	if b[0] == '\r' && (len(b) == 1 || b[1] == '\n') {
		return min(len(b), 2) &^ 1 // some clients send an empty line after a body
	}
	s := c.shard
	if s.spare == nil {
		s.spare = s.spares.Get().(*request)
	}
	r := s.spare
	r.w.responseState = responseState{status: http.StatusOK}
	seen := c.progress.Seen()
	size, fault := c.parseHead(r, b)
	switch {
	case fault != nil:
		c.sendFault(fault, len(b) >= 5 && string(b[:5]) == "HEAD ")
		c.close()
		return 0
	case size == 0:
		if c.phase != readingHead || seen/strideBytes != c.progress.Seen()/strideBytes {
			c.phase = readingHead
			c.expireIn(s.HeaderTimeout)
		}
		return 0
	}
	if r.conn = c; c.patient && r.endpoint.mode != mountedBody {
		c.patient = false
		c.stream.SetWriteTimeout(0)
	}
	c.current, c.phase, c.deadline = r, serving, never
	if r.head.Length != 0 {
		return size + r.beginBody(b[size:])
	}
	r.dispatch()
	return size
}

// parseHead parses and routes a head, under the limit that suits its route.
func (c *conn) parseHead(r *request, b []byte) (size int, fault *http1.Fault) {
	s := c.shard
	if !c.longHead {
		size, fault = r.head.Parse(b, &c.progress, s.MaxHeaderBytes)
		if fault != nil && len(b) >= s.MaxHeaderBytes {
			r.head.Summary, r.text = http1.Summary{}, b
			_, _ = r.head.RequestLine(b[:s.MaxHeaderBytes]) // the start of a long line is enough to go by
			c.longHead = s.routes.match(r).mode == mountedBody
		}
	}
	if c.longHead {
		size, fault = r.head.Parse(b, &c.progress, max(s.MaxHeaderBytes, mountedHeadLimit))
	}
	if size == 0 || fault != nil {
		return 0, fault
	}
	r.text = b[:size]
	if r.endpoint = s.routes.match(r); c.longHead && r.endpoint.mode != mountedBody {
		return 0, http1.ErrHeadTooLarge
	}
	c.longHead = false
	return size, nil
}

func (c *conn) awaitRequest(timeout time.Duration) {
	if c.phase = awaitingRequest; c.shard.draining {
		timeout = idleGrace
	}
	c.expireIn(timeout)
}

func (c *conn) expire() {
	switch c.phase {
	case awaitingRequest:
		if c.stream.Queued() > 0 && !c.shard.draining { // the client is still taking its last response
			c.expireIn(c.shard.IdleTimeout)
			return
		}
		c.close()
	case readingHead:
		if c.stream.Full() { // it is the server that has stopped reading
			c.expireIn(c.shard.HeaderTimeout)
			return
		}
		c.sendFault(errTimeout, false)
		c.close()
	case serving:
		switch w := &c.current.w; {
		case c.behind == endBehind && !c.inputEnded:
			c.current.noticeEnd()
		case c.behind == floodBehind:
			c.discardInput()
		case c.inputEnded && c.current.visit != nil: // its context has ended, and the rest is up to the handler
		case c.stream.Full():
			c.expireIn(c.shard.BodyTimeout)
		case c.inputEnded:
			w.fail(nil, ErrDisconnected)
		default:
			w.fail(errTimeout, os.ErrDeadlineExceeded)
		}
	}
}

func (c *conn) sendFault(fault *http1.Fault, bodiless bool) {
	text := http.StatusText(fault.Status)
	if fault.Reason != "" {
		text += ": " + fault.Reason
	}
	text += "\n"
	out := c.shard.preambles.Append(c.scratch(), fault.Status, plainText, true)
	out = http1.AppendLength(out, int64(len(text)))
	out = append(out, "Connection: close\r\n\r\n"...)
	if bodiless {
		text = ""
	}
	_ = emit(c, out, text, "") // the connection closes either way
}

func (c *conn) close() {
	if c.phase != gone {
		c.leave()
		c.stream.Close()
	}
}

// leave ends the server's concern with the connection.
func (c *conn) leave() {
	c.flush()
	c.phase, c.deadline = gone, never
	c.shard.remove(c)
}

func (c *conn) closed(cause error) {
	if c.phase != gone {
		c.leave()
	}
	if r := c.current; r != nil && r.w.state != ended {
		r.w.finish(cmp.Or(disconnected(cause), ErrDisconnected))
	}
}
