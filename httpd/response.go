package httpd

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/gyre/gyre/httpd/internal/http1"
	"github.com/gyre/gyre/net"
)

var (
	// ErrEnded comes from a write to a response that has ended.
	ErrEnded = errors.New("httpd: the response has ended")
	// ErrDisconnected reports a connection that closed before the response ended. It wraps the cause, if one is known.
	ErrDisconnected = errors.New("httpd: the connection closed")
)

// A Response is the answer to a request. It belongs to its connection's loop, and is lent until the handler returns,
// unless the handler calls [Response.Later]. From then on it is stale: it acts as one that has ended,
// and its use is logged. Every method but SendStatic copies what it is given.
//
// Answer in one call with Send, Text, JSON or Redirect; or set a status and headers, and Write.
// The server adds Date and the framing headers, and leaves the body out where HTTP forbids one.
type Response struct{ ticket }

type response struct {
	request *request
	header  http1.Header
	body    *buffer // written, while the head has not gone
	responseState
}

// responseState is what starts at zero for each request.
type responseState struct {
	status   int
	written  int64
	err      error // why writes fail, once the response has ended
	hooks    *responseHooks
	state    progress
	kept     bool // by Later, so never used for another request
	chunked  bool
	bodiless bool
	last     bool // the connection closes after it
	events   bool
	mounted  bool // so no default Content-Type, and writes to HEAD are swallowed
}

// responseHooks is what few responses need.
type responseHooks struct {
	onDone  []func(error)
	trailer http1.Header
}

type progress uint8

const (
	composing progress = iota // nothing has been sent
	streaming                 // the head has been sent
	pumping                   // the handler is done, and a large body is leaving piece by piece
	ended
)

// usable returns why nothing more can be sent.
func (w *response) usable() error {
	if w.state == pumping {
		return ErrEnded
	}
	return w.err
}

func (w *response) hasTrailer() bool { return w.hooks != nil && len(w.hooks.trailer.Lines) > 0 }

func (w *response) hook() *responseHooks {
	if w.hooks == nil {
		w.hooks = new(responseHooks)
	}
	return w.hooks
}

// SetStatus sets the status, which is 200 by default. It panics unless the status is from 200 to 999.
// Like a header, it has no effect once the head has been sent.
func (res Response) SetStatus(status int) {
	w := res.resolve()
	if status < 200 || status > 999 {
		panic(fmt.Sprintf("httpd: %d is not a final status", status))
	}
	if w.usable() == nil && w.state == composing {
		w.status = status
	}
}

// Status returns the status that was or will be sent.
func (res Response) Status() int { return res.resolve().status }

// Written returns how many bytes of body have been accepted.
func (res Response) Written() int64 { return res.resolve().written }

// AddHeader adds a header. Line breaks and other control characters in the value become spaces.
// It panics if the name is malformed, or if a Content-Length is no number.
// Transfer-Encoding and keep-alive are the server's to choose, and "Connection: close" closes the connection after the response.
func (res Response) AddHeader(name, value string) {
	w := res.resolve()
	if w.usable() == nil && w.state == composing {
		mustAdd(&w.header, name, value)
	}
}

func mustAdd(h *http1.Header, name, value string) {
	if !h.Add(name, value) {
		panic(fmt.Sprintf("httpd: malformed header %q: %q", name, value))
	}
}

// SetHeader is AddHeader that replaces any header of that name.
func (res Response) SetHeader(name, value string) {
	res.DeleteHeader(name)
	res.AddHeader(name, value)
}

// DeleteHeader removes any header of that name.
func (res Response) DeleteHeader(name string) {
	w := res.resolve()
	if w.usable() == nil && w.state == composing {
		w.header.Delete(name)
	}
}

// Header returns the first value that was set for a header, or nil. It is valid until the headers change.
func (res Response) Header(name string) []byte {
	w := res.resolve()
	for key, value := range w.header.All() {
		if http1.EqualFold(key, name) {
			return value
		}
	}
	return nil
}

// AddTrailer adds a field to follow the body, which makes the body chunked. Call it before End,
// and set no Content-Length. HTTP/1.0 clients get no trailers.
func (res Response) AddTrailer(name, value string) {
	w := res.resolve()
	if w.usable() == nil {
		mustAdd(&w.hook().trailer, name, value)
	}
}

const plainText = "text/plain; charset=utf-8"

// Send ends the response with a status and a body. A Content-Type that was set before takes precedence.
// It is the fastest way to answer.
func (res Response) Send(status int, contentType string, body []byte) {
	w := res.resolve()
	send(w, status, contentType, body)
}

// Text is Send for plain text in UTF-8.
func (res Response) Text(status int, text string) { send(res.resolve(), status, "", text) }

// JSON is Send for a value that [encoding/json] encodes. If that fails, the cause is logged and the answer is 500.
func (res Response) JSON(status int, value any) {
	w := res.resolve()
	if w.usable() != nil {
		return
	}
	body, err := json.Marshal(value)
	if err != nil {
		w.request.shard.logFault("a response could not be encoded", err)
		res.Abort(err)
		return
	}
	res.SendStatic(status, "application/json", body)
}

// Redirect ends the response with a status, such as 303, and a Location.
func (res Response) Redirect(status int, location string) {
	res.SetStatus(status)
	res.SetHeader("Location", location)
	res.End()
}

// Write adds to the body. Up to 64 KiB is held back, so that a short response gets a Content-Length;
// more than that implies [Response.Flush]. It never blocks: a large or endless body should stop at [Response.Full].
func (res Response) Write(b []byte) (int, error) { return write(res.resolve(), b) }

// WriteString is Write for a string.
func (res Response) WriteString(s string) (int, error) { return write(res.resolve(), s) }

// Flush sends the head and what has been written, and later writes as they come.
// The body is chunked unless a Content-Length was set. A response that can have no body, as to HEAD, ends here.
func (res Response) Flush() error {
	w := res.resolve()
	if err := w.usable(); err != nil || w.state != composing {
		return err
	}
	return w.startStreaming()
}

// Full reports whether the client has fallen behind, so that the writer should wait for [Response.AfterSent].
// It also holds once the response has ended.
func (res Response) Full() bool {
	w := res.resolve()
	return w.usable() != nil || w.state == streaming && w.request.conn.stream.Full()
}

// AfterSent runs done, once, when the kernel has taken what was written so far, or with the reason why no more can be written.
// It calls [Response.Later] and [Response.Flush]. With Write and Full it makes a response a sink for handles.Copy.
func (res Response) AfterSent(done func(error)) {
	w := res.resolve()
	res.Later()
	_ = res.Flush() // done hears of a failure
	w.request.conn.stream.AfterSent(func(err error) {
		defer w.rescue()
		done(cmp.Or(w.err, disconnected(err)))
	})
}

// OnDone adds a function that runs once, after the response has ended: with nil if all of it was handed
// to the connection, or else with the cause, such as [ErrDisconnected]. It may read the request and the response.
func (res Response) OnDone(fn func(error)) {
	w := res.resolve()
	if err := w.usable(); err != nil && w.request.conn.current != w.request {
		outcome := w.outcome()
		w.request.shard.loop.NextTick(func() { fn(outcome) })
		return
	}
	w.hook().onDone = append(w.hook().onDone, fn)
}

func (w *response) outcome() error {
	if w.err == ErrEnded { //nolint:errorlint // a wrapped one is a cause given to Abort
		return nil
	}
	return w.err
}

// Later keeps the response open after the handler returns, and makes it and its request the caller's to keep.
// End it from a later callback on the loop, or through [Response.Post]. Requests that are pipelined behind it wait.
func (res Response) Later() {
	w := res.resolve()
	w.request.keep()
	w.request.expose()
}

// Post runs fn on the response's loop, and is how another goroutine or an actor answers after [Response.Later].
// Any goroutine may call it, and it never blocks. If it returns an error, as it does without Later, fn will not run.
func (res Response) Post(fn func()) error {
	if res.request.keptAs.Load() != res.generation {
		return res.request.shard.stale().w.err
	}
	w := &res.request.w
	run := func(*net.Stream) {
		defer w.rescue()
		fn()
	}
	if r := w.request; r.reference == (net.Reference{}) {
		return r.shard.loop.Post(func() { run(nil) })
	}
	return w.request.reference.Post(run)
}

// End completes the response. It does nothing if the response has ended already.
func (res Response) End() {
	w := res.resolve()
	switch {
	case w.usable() != nil:
	case w.state == composing && !w.hasTrailer():
		sendWhole(w, "", w.body.bytes())
	case res.Flush() == nil:
		w.endStream()
	}
}

// Abort gives up on the response, and closes the connection. If nothing has been sent the client gets 500,
// and otherwise a body that is visibly cut short. OnDone receives the cause.
func (res Response) Abort(cause error) {
	w := res.resolve()
	if cause == nil {
		cause = http.ErrAbortHandler
	}
	if w.usable() == nil {
		w.fail(errInternal, cause)
	}
}
