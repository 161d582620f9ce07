package httpd

import (
	"bytes"
	"net/http"
	"slices"

	"github.com/gyre/gyre/httpd/internal/http1"
)

const (
	// maxSkipped is the most of an unread body that is worth skipping, to keep the connection.
	maxSkipped = 256 << 10
	// maxPart bounds one part of a body, so that a pause takes effect soon however much has arrived.
	maxPart = 128 << 10
	// strideBytes of a head or a buffered body must arrive within each timeout, so that a trickle cannot hold memory.
	strideBytes = 16 << 10
	// freeBodyBytes of each buffered body do not count against MaxArrivingBytes.
	freeBodyBytes = 64 << 10
)

// inbound is the state of a request's body.
type inbound struct {
	decoder     http1.Body
	gathered    *buffer
	charged     int64 // against MaxArrivingBytes
	onData      func([]byte)
	onEnd       func(error)
	trailers    []http1.Field
	trailerText []byte
	flow        bodyFlow
	paused      bool
	inPlace     bool // the stream is filling gathered
	continued   bool // 100 Continue has been sent
}

type bodyFlow uint8

const (
	bodyComplete  bodyFlow = iota // or there is none
	bodyGathering                 // the handler runs when it is complete
	bodyWaiting                   // for OnBody
	bodyStreaming
)

// OnBody streams the request's body, and calls [Response.Later]. Data gets each part, which is valid only
// during the call. End runs once: with nil after the last part, or with the reason why the rest will not come,
// which is [ErrEnded] if the response ended first. A client that expects 100 Continue is now told to go on.
//
// It is meant for [Router.HandleStream]; on other routes the body comes as one part. Call it once.
func (req Request) OnBody(data func(part []byte), end func(error)) {
	r := req.resolve()
	if r.onData != nil {
		panic("httpd: OnBody called twice")
	}
	w := &r.w
	w.handle().Later()
	if r.flow == bodyComplete || w.state == ended {
		err := w.err
		r.onData = data
		req.Loop().NextTick(func() {
			defer w.rescue()
			if len(r.body) > 0 && err == nil {
				data(r.body)
			}
			end(err)
		})
		return
	}
	r.streamBody(data, end)
}

func (r *request) streamBody(data func([]byte), end func(error)) {
	r.onData, r.onEnd, r.flow = data, end, bodyStreaming
	r.sendContinue()
	r.steer()
}

// Pause stops the parts of a streamed body, and so in the end the client, until Resume. BodyTimeout does not run meanwhile.
func (req Request) Pause() {
	r := req.resolve()
	r.paused = r.flow != bodyComplete // or it would stay set for the next request that this object serves
	r.steer()
}

// Resume undoes Pause.
func (req Request) Resume() {
	r := req.resolve()
	r.paused = false
	r.steer()
}

// steer sets the input and the deadline to suit a streamed body.
func (r *request) steer() {
	c := r.conn
	if c.current != r || r.flow != bodyStreaming {
		return
	}
	if c.deadline = never; !r.paused {
		if c.release(); r.visit == nil {
			c.expireIn(c.shard.BodyTimeout)
		}
	}
}

func (r *request) awaitsContinue() bool {
	return r.head.Continue && !r.continued && r.flow != bodyComplete
}

func (r *request) sendContinue() {
	if r.awaitsContinue() && r.w.state == composing {
		r.continued = true
		_ = r.w.sendInterim(http.StatusContinue, nil) // the stream's close reports a failure
	}
}

// beginBody gets what has arrived behind the head, and returns how much of that it took.
func (r *request) beginBody(b []byte) int {
	c, length, mode := r.conn, r.head.Length, r.endpoint.mode
	switch {
	case mode == bufferedBody && length > int64(c.shard.MaxBodyBytes):
		r.w.fail(errBodyTooLarge, errBodyTooLarge)
		return 0
	case length > 0 && length <= int64(len(b)) && (mode == bufferedBody || mode == mountedBody && length <= smallestBuffer):
		r.body = b[:length:length]
		r.dispatch()
		return int(length)
	}
	r.decoder = http1.NewBody(length)
	if mode != bufferedBody {
		r.flow = bodyWaiting
		r.dispatch()
		return 0
	}
	r.flow = bodyGathering
	r.detach()
	r.sendContinue()
	c.expireIn(c.shard.BodyTimeout)
	return 0
}

// takeBody consumes input that arrives while the request is in flight.
func (r *request) takeBody(b []byte) int {
	c := r.conn
	switch {
	case r.w.state == ended:
		return 0
	case r.flow == bodyComplete || r.flow == bodyWaiting:
		return r.putOff(len(b))
	case r.paused:
		c.hold()
		return 0
	case r.decoder.AtTrailers():
		return r.takeTrailers(b)
	}
	part, n, fault := r.decoder.Next(b[:min(len(b), maxPart)])
	switch {
	case fault != nil:
		r.w.fail(fault, fault)
	case r.flow == bodyGathering:
		if r.gather(part); n == len(b) {
			r.gatherInPlace()
		}
	case len(part) > 0:
		r.deliver(part)
	}
	if r.decoder.Done() && !r.decoder.AtTrailers() {
		r.endBody()
	}
	return n
}

func (r *request) deliver(part []byte) {
	defer r.w.rescue()
	r.steer()
	r.onData(part)
}

func (r *request) takeTrailers(b []byte) int {
	c := r.conn
	head := &c.shard.trailers
	size, fault := head.ParseTrailers(b, &c.progress, c.shard.MaxHeaderBytes)
	if fault != nil {
		r.w.fail(fault, fault)
	} else if size > 0 {
		if len(head.Fields) > 0 {
			r.trailers, r.trailerText = slices.Clone(head.Fields), bytes.Clone(b[:size])
		}
		r.endBody()
	}
	return size
}

func (r *request) endBody() {
	flow, end := r.flow, r.onEnd
	if flow == bodyGathering && r.w.state == ended {
		return
	}
	r.flow, r.onEnd, r.conn.deadline = bodyComplete, nil, never
	if flow == bodyGathering {
		r.stopGathering()
		r.body = slices.Clip(r.gathered.bytes())
		r.dispatch()
		return
	}
	defer r.w.rescue()
	end(nil)
}

// abandonsBody reports whether ending the response now leaves a body that cannot be skipped.
func (r *request) abandonsBody() bool {
	return r.flow != bodyComplete && (r.awaitsContinue() || r.head.Length == http1.Chunked || r.decoder.Announced() > maxSkipped)
}

// abandonBody deals with a body that has outlasted its response.
func (r *request) abandonBody() {
	if r.stopGathering(); r.abandonsBody() {
		r.w.last = true
	} else {
		r.conn.unwanted = int32(r.decoder.Announced())
	}
	if end := r.onEnd; end != nil {
		r.onEnd = nil
		r.shard.report(end, r.w.err)
	}
}
