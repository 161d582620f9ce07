package httpd

import (
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"unsafe"

	"github.com/gyre/gyre/httpd/internal/http1"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

const (
	// maxHeldBack is how much of a written body may wait for its length to be known.
	maxHeldBack = 64 << 10
	// maxJoined is the largest body that is copied behind its head, rather than passed on beside it.
	maxJoined = 2 << 10
	// unknownLength makes a body chunked, or end with the connection.
	unknownLength = -1
)

var errShortBody = fmt.Errorf("httpd: the body does not match its Content-Length: %w", io.ErrUnexpectedEOF)

func send[T string | []byte](w *response, status int, contentType string, body T) {
	w.handle().SetStatus(status)
	if s := w.request.shard; len(body) > max(s.ListenOptions.WriteLimit/2, s.pieceBytes()) && w.canSendInPieces() {
		w.handle().SendStatic(status, contentType, append([]byte(nil), body...)) // more than the stream would queue
		return
	}
	if w.state == composing && w.body == nil && !w.hasTrailer() {
		sendWhole(w, contentType, body)
		return
	}
	if contentType != "" && !w.header.HasType {
		w.handle().AddHeader("Content-Type", contentType)
	}
	_, _ = write(w, body) // OnDone hears of a failure
	w.handle().End()
}

// sendWhole ends a response of which nothing has been sent.
func sendWhole[T string | []byte](w *response, contentType string, body T) {
	c := w.request.conn
	length := int64(len(body))
	w.written = length
	if w.header.HasLength {
		length = w.header.Length
		body = body[:min(int64(len(body)), length)]
	} else if length == 0 && w.request.isHead() {
		length = unknownLength // the handler may have spared itself the body
	}
	w.last = w.request.abandonsBody()
	out := w.appendHead(c.scratch(), contentType, length)
	if w.bodiless {
		body = body[:0]
	}
	if c.busy && len(body) <= maxJoined && !w.last {
		c.shard.batch = append(out, body...)
		w.finish(nil)
		return
	}
	w.finish(emit(c, out, body, ""))
}

// emit passes a head or a chunk's size, a body and a suffix to the stream. The first lies in the loop's scratch space.
func emit[T string | []byte](c *conn, out []byte, body T, suffix string) (err error) {
	c.shard.emitted += len(out) + len(body)
	if len(body) <= maxJoined {
		out, body, suffix = append(append(out, body...), suffix...), body[:0], ""
	}
	switch stream, live := c.stream.(*net.Stream); {
	case !live:
		err = c.stream.(*recorder).record(out, []byte(body), []byte(suffix))
	case len(body) == 0:
		_, err = stream.Write(out)
	default:
		_, err = stream.Writev(out, readOnly(body), []byte(suffix))
	}
	if c.busy {
		c.shard.batch = out[:0]
	} else {
		c.shard.scratch = out[:0]
	}
	return disconnected(err)
}

// readOnly returns text as a slice that must not be changed.
func readOnly[T string | []byte](text T) []byte {
	if s, ok := any(text).(string); ok {
		return unsafe.Slice(unsafe.StringData(s), len(s))
	}
	return []byte(text)
}

// scratch returns the loop's space for putting output together, which emit must get next.
// Within receive, it starts with the responses that are waiting to be written together.
func (c *conn) scratch() []byte {
	if c.busy {
		return c.shard.batch
	}
	c.shard.tick()
	return c.shard.scratch
}

// flush writes the responses that are waiting.
func (c *conn) flush() {
	if c.busy && len(c.shard.batch) > 0 {
		_ = emit(c, c.shard.batch, "", "") // the stream's close reports a failure
	}
}

func disconnected(cause error) error {
	if cause == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrDisconnected, cause)
}

// appendHead encodes the head, and settles how the body is framed and whether the connection goes on.
func (w *response) appendHead(out []byte, contentType string, length int64) []byte {
	r, h := w.request, &w.header
	s := r.shard
	hasBody := http1.AllowsBody(w.status)
	switch {
	case h.HasType || !hasBody:
		contentType = ""
	case contentType == "" && length != 0 && !w.mounted:
		contentType = plainText // left to guess, a browser might take a user's text for HTML
	}
	out = append(s.preambles.Append(out, w.status, contentType, !h.HasDate), h.Lines...)
	w.bodiless = !hasBody || r.isHead()
	switch {
	case hasBody && length >= 0:
		out = http1.AppendLength(out, length)
	case w.bodiless:
	case r.head.Old:
		w.last = true
	default:
		w.chunked = true
		out = append(out, "Transfer-Encoding: chunked\r\n"...)
	}
	if r.isMethod(http.MethodConnect) || w.status == http.StatusSwitchingProtocols {
		w.last = true // the client may take the connection for a tunnel
	}
	if w.last = w.last || r.head.Close || h.Close || s.draining || r.conn.behind == discardedBehind; w.last {
		out = append(out, "Connection: close\r\n"...)
	} else if r.head.Old {
		out = append(out, "Connection: keep-alive\r\n"...)
	}
	return append(out, "\r\n"...)
}

func write[T string | []byte](w *response, b T) (int, error) {
	if err := w.usable(); err != nil {
		return 0, err
	}
	if w.header.HasLength && w.written+int64(len(b)) > w.header.Length {
		return 0, http.ErrContentLength
	}
	if w.state == composing {
		if w.written+int64(len(b)) <= maxHeldBack {
			w.body = appendTo(w.body, b, 0)
			w.written += int64(len(b))
			return len(b), nil
		}
		if err := w.startStreaming(); err != nil {
			return 0, err
		}
	}
	if err := sendPart(w, w.request.conn.scratch(), b); err != nil {
		return 0, err
	}
	w.written += int64(len(b))
	return len(b), nil
}

func (w *response) startStreaming() error {
	length, body := int64(unknownLength), w.body.bytes()
	if w.header.HasLength {
		length = w.header.Length
		body = body[:min(int64(len(body)), length)]
	}
	w.last = w.request.awaitsContinue()
	w.state = streaming
	err := sendPart(w, w.appendHead(w.request.conn.scratch(), "", length), body)
	w.body.release()
	w.body = nil
	if err == nil && w.bodiless && !w.mounted {
		w.finish(nil) // with no back-pressure, an endless body would never stop
	}
	return w.err
}

func sendPart[T string | []byte](w *response, out []byte, part T) error {
	c, suffix := w.request.conn, ""
	if w.bodiless {
		part = part[:0]
	} else if w.chunked && len(part) > 0 {
		out, suffix = http1.AppendChunkSize(out, len(part)), "\r\n"
	}
	if len(out)+len(part) == 0 {
		return nil
	}
	if err := emit(c, out, part, suffix); err != nil {
		w.finish(err)
		return err
	}
	if c.inputEnded && !w.mounted {
		c.expireIn(c.shard.IdleTimeout)
	}
	return nil
}

func (w *response) endStream() {
	if !w.chunked {
		w.finish(nil)
		return
	}
	c := w.request.conn
	out := append(c.scratch(), "0\r\n"...)
	if w.hooks != nil {
		out = append(out, w.hooks.trailer.Lines...)
	}
	w.finish(emit(c, out, "", "\r\n"))
}

// sendInterim sends a 1xx response, with encoded header lines.
func (w *response) sendInterim(status int, lines []byte) error {
	c := w.request.conn
	return emit(c, http1.AppendStatus(c.scratch(), status), lines, "\r\n")
}

// finish marks the response as ended: whole if err is nil.
func (w *response) finish(err error) {
	if err == nil && w.header.HasLength && !w.bodiless && w.written != w.header.Length {
		err = errShortBody
	}
	w.state, w.err = ended, ErrEnded
	if err != nil {
		w.err, w.last = err, true
	}
	if w.body != nil {
		w.body.release()
		w.body = nil
	}
	if r := w.request; !r.conn.busy {
		r.concludeSoon()
	}
}

// fail ends the response and the connection. If the head has not gone, the fault is the answer.
func (w *response) fail(fault *http1.Fault, cause error) {
	c := w.request.conn
	switch {
	case w.state == ended:
		w.last = true
		return
	case w.state == composing && fault == nil: // nobody is listening
	case w.state == composing:
		w.status = fault.Status
		c.sendFault(fault, w.request.isHead())
	case !w.chunked && !w.header.HasLength:
		c.stream.Abort() // an orderly close would pass for the end of the body
	}
	w.finish(cause)
}

// rescue, deferred, turns a panic into a 500.
func (w *response) rescue() {
	if value := recover(); value != nil {
		w.panicked(value)
	}
}

func (w *response) panicked(value any) {
	err := &reactor.PanicError{Value: value, Stack: debug.Stack()}
	w.request.shard.logFault("a handler panicked", err)
	w.fail(errInternal, err)
}
