package httpd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd/internal/http1"
)

// A mountedWriter is the http.ResponseWriter of a visit.
type mountedWriter struct {
	visit *visit

	// The handler's side.
	header   http.Header
	head     http1.Header // header as it was at WriteHeader
	status   int
	trailers []string
	held     *buffer
	written  int64
	sniff    bool
	timed    bool // a write deadline has been set
	err      error

	// The loop's side.
	headSent bool
	waiting  bool // the handler waits for the client to catch up
	deadline deadline

	outbox  *outbox // from the first Flush
	outcome chan error
}

func (m *mountedWriter) init(v *visit) {
	w := v.response
	m.visit, m.head, w.mounted = v, w.header, true
	m.head.Lines = slices.Clone(w.header.Lines)
}

// Header starts with what middleware has set.
func (m *mountedWriter) Header() http.Header {
	if m.header == nil {
		m.header = http.Header{}
		for name, value := range m.head.All() {
			m.header.Add(string(name), string(value))
		}
		m.head.Lines, m.head.HasDate, m.head.HasType = m.head.Lines[:0], false, false
	}
	return m.header
}

func (m *mountedWriter) WriteHeader(status int) {
	if status < 100 || status > 999 {
		panic(fmt.Sprintf("invalid WriteHeader code %d", status))
	}
	if m.status != 0 || m.err != nil {
		return
	}
	header := m.Header()
	if status < 200 && status != http.StatusSwitchingProtocols {
		var interim http1.Header
		encodeHeader(&interim, header)
		w := m.visit.response
		m.visit.post(func() {
			if w.state == composing && !w.request.head.Old {
				w.request.continued = w.request.continued || status == http.StatusContinue
				_ = w.sendInterim(status, interim.Lines) // a failure shows at the next write
			}
		})
		return
	}
	m.status, m.trailers = status, listedNames(header["Trailer"])
	encodeHeader(&m.head, header)
	_, typed := header["Content-Type"]
	_, dated := header["Date"]
	m.sniff, m.head.HasDate = !typed && len(header["Content-Encoding"]) == 0, dated
}

// encodeHeader adds the fields in the order of their names. Like net/http, it leaves out malformed ones.
func encodeHeader(to *http1.Header, from http.Header) {
	names, size := make([]string, 0, 16), 0
	for name, values := range from {
		if len(values) > 0 {
			names, size = append(names, name), size+len(name)+len(values[0])+len(": \r\n")
		}
	}
	slices.Sort(names)
	to.Lines = slices.Grow(to.Lines, size)
	for _, name := range names {
		for _, value := range from[name] {
			to.Add(name, value)
		}
	}
}

func (m *mountedWriter) Write(b []byte) (int, error) { return writeMounted(m, b) }

func (m *mountedWriter) WriteString(s string) (int, error) { return writeMounted(m, s) }

func writeMounted[T string | []byte](m *mountedWriter, b T) (int, error) {
	m.WriteHeader(http.StatusOK)
	switch {
	case m.err != nil || len(b) == 0:
		return 0, m.err
	case !http1.AllowsBody(m.status):
		return 0, http.ErrBodyNotAllowed
	case m.head.HasLength && m.written+int64(len(b)) > m.head.Length:
		return 0, http.ErrContentLength
	}
	m.written += int64(len(b))
	if len(m.held.bytes())+len(b) <= maxHeldBack {
		m.held = appendTo(m.held, b, int(min(m.head.Length, maxHeldBack)))
		return len(b), nil
	}
	if err := m.flush(readOnly(b)); err != nil {
		return 0, err
	}
	return len(b), nil
}

// call runs fn on the loop, and waits until an outcome is sent.
func (m *mountedWriter) call(fn func()) error {
	if m.outcome == nil {
		m.outcome = make(chan error, 1)
	}
	if !m.visit.post(fn) {
		return ErrDisconnected
	}
	return <-m.outcome
}

func (m *mountedWriter) guessType(start []byte) {
	if m.sniff = false; len(start) > 0 {
		m.head.Add("Content-Type", http.DetectContentType(start))
	}
}

// end sends the rest, once the handler has returned.
func (m *mountedWriter) end() {
	if m.WriteHeader(http.StatusOK); m.sniff {
		m.guessType(m.held.bytes())
	}
	trailer := m.trailer()
	m.err = ErrEnded
	m.visit.post(func() {
		w := m.visit.response
		defer m.held.release()
		if m.apply() != nil {
			return
		}
		if len(trailer) > 0 || len(m.trailers) > 0 {
			encodeHeader(&w.hook().trailer, trailer)
			_ = w.handle().Flush() // the handler has gone, and OnDone hears of a failure
		}
		if w.status == http.StatusSwitchingProtocols { // send would panic, and this is the root scope
			w.handle().End()
			return
		}
		send(w, w.status, "", m.held.bytes())
	})
}

func (m *mountedWriter) trailer() (trailer http.Header) {
	for name, values := range m.header {
		if bare, prefixed := strings.CutPrefix(name, http.TrailerPrefix); prefixed || slices.Contains(m.trailers, name) {
			if trailer == nil {
				trailer = http.Header{}
			}
			trailer[bare] = values
		}
	}
	return trailer
}

// apply runs on the loop, and gives the response its head.
func (m *mountedWriter) apply() error {
	w := m.visit.response
	if w.err == nil && m.deadline.expired {
		w.finish(os.ErrDeadlineExceeded)
	}
	if w.err == nil && !m.headSent {
		w.status, w.header, m.headSent = m.status, m.head, true
	}
	return w.err
}

// wake runs on the loop.
func (m *mountedWriter) wake(err error) {
	if m.waiting {
		m.waiting = false
		tell(m.visit, m.outcome, err)
	}
}

// release runs on the loop.
func (m *mountedWriter) release() {
	m.deadline.stop()
	m.wake(m.visit.response.err)
}

// SetWriteDeadline is for http.ResponseController.
func (m *mountedWriter) SetWriteDeadline(at time.Time) error {
	m.timed = true
	return m.visit.setDeadline(&m.deadline, at, func() {
		if m.waiting {
			w := m.visit.response
			w.request.conn.stream.Abort()
			w.finish(os.ErrDeadlineExceeded)
		}
	})
}

// SetReadDeadline is for http.ResponseController.
func (m *mountedWriter) SetReadDeadline(at time.Time) error {
	if body := m.visit.body; body != nil {
		return m.visit.setDeadline(&body.deadline, at, func() { body.end(os.ErrDeadlineExceeded) })
	}
	return nil
}

// CloseNotify is for frameworks that still assume an http.CloseNotifier.
func (m *mountedWriter) CloseNotify() <-chan bool {
	closed, ctx := make(chan bool, 1), m.visit.ctx.Context
	context.AfterFunc(ctx, func() {
		if !errors.Is(context.Cause(ctx), ErrEnded) {
			closed <- true
		}
	})
	return closed
}

// EnableFullDuplex is for http.ResponseController. A handler may always read after it has written.
func (m *mountedWriter) EnableFullDuplex() error { return nil }

// A deadline belongs to the loop. The zero value never passes.
type deadline struct {
	timer   handles.Timeout
	expired bool
}

func (d *deadline) stop() {
	d.timer.Stop()
	*d = deadline{}
}

func (v *visit) setDeadline(d *deadline, at time.Time, onExpiry func()) error {
	w := v.response
	posted := v.post(func() {
		if d.stop(); at.IsZero() || w.state == ended {
			return
		}
		expire := func() {
			d.expired = true
			onExpiry()
		}
		if wait := time.Until(at); wait > 0 {
			d.timer = handles.SetTimeout(w.request.shard.loop, wait, expire)
		} else {
			expire()
		}
	})
	if !posted {
		return ErrDisconnected
	}
	return nil
}
