package httpd

import (
	"cmp"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/gyre/gyre/net"
)

// maxReadAhead is how much of a body the loop gathers while a mounted handler is busy with the part before.
const maxReadAhead = 512 << 10

// A mountedReader is the request body of a visit. The loop gathers what arrives, and the handler takes it all at once.
type mountedReader struct {
	visit  *visit
	closed atomic.Bool

	// The handler's side. A proxy reads from another goroutine, even after the handler has returned.
	reading sync.Mutex
	unread  []byte
	current delivery
	trailer http.Header

	// The loop's side.
	deadline deadline
	loan     *loan

	shared   sync.Mutex // the handler holds it only for a swap, so the loop hardly ever waits
	gathered delivery
	stopped  bool // the loop must be asked for more
	wanted   bool // the handler waits for arrival
	arrival  chan struct{}
}

// A delivery is a part of a body, and the error that follows it.
type delivery struct {
	part *buffer
	err  error
}

func newMountedReader(v *visit) *mountedReader {
	m := &mountedReader{visit: v}
	r := v.response.request
	if r.flow == bodyComplete {
		m.unread, m.current.err = r.body, io.EOF
		return m
	}
	m.arrival = make(chan struct{}, 1)
	if m.stopped = r.awaitsContinue(); !m.stopped {
		m.proceed()
	}
	return m
}

func (m *mountedReader) Read(b []byte) (n int, err error) {
	m.reading.Lock()
	defer m.reading.Unlock()
	if m.closed.Load() {
		return 0, http.ErrBodyReadAfterClose
	}
	for len(m.unread) == 0 && m.current.err == nil && len(b) > 0 {
		if n = m.fetch(b); n > 0 {
			return n, nil
		}
	}
	n = copy(b, m.unread)
	if m.unread = m.unread[n:]; len(m.unread) > 0 {
		return n, nil
	}
	m.current.part.release()
	m.current.part = nil
	return n, m.current.err
}

func (m *mountedReader) Close() error {
	m.closed.Store(true)
	return nil
}

// fetch takes what has gathered, or else waits until something has. It returns how much went straight to b.
func (m *mountedReader) fetch(b []byte) (direct int) {
	r := m.visit.response.request
	_, live := r.conn.stream.(*net.Stream)
	lends := live && len(b) >= leastLoan && r.head.Length >= leastLoan
	m.shared.Lock()
	got, stopped := m.gathered, m.stopped
	m.gathered.part, m.stopped, m.wanted = nil, false, got == delivery{} && !lends
	m.shared.Unlock()

	m.current, m.unread = got, got.part.bytes()
	switch {
	case got.err == io.EOF: //nolint:errorlint // never wrapped
		for _, f := range r.trailers {
			m.trailer.Add(string(f.Name.In(r.trailerText)), string(f.Value.In(r.trailerText)))
		}
	case got.err != nil:
	case got.part == nil && lends:
		return m.lend(b)
	case stopped && !m.visit.post(m.proceed):
		m.current.err = ErrDisconnected
	case got.part == nil:
		<-m.arrival
	}
	return 0
}

// proceed and the methods below run on the loop.
func (m *mountedReader) proceed() {
	switch r := m.visit.response.request; {
	case r.w.state == ended:
		m.end(r.w.err)
	case r.onData == nil:
		r.streamBody(m.gather, m.end)
	default:
		r.handle().Resume()
	}
}

func (m *mountedReader) gather(data []byte) {
	r := m.visit.response.request
	m.shared.Lock()
	defer m.announce()
	if m.gathered.err == nil {
		m.gathered.part = appendTo(m.gathered.part, data, int(min(int64(len(data))+r.decoder.Announced(), maxReadAhead)))
	}
	// Stopping short of the bound saves moving a full buffer for the sake of one more part.
	if m.gathered.err != nil || len(m.gathered.part.bytes())+len(data) > maxReadAhead {
		m.stopped = true
		r.handle().Pause()
	}
}

func (m *mountedReader) end(err error) {
	m.repay()
	m.shared.Lock()
	defer m.announce()
	m.gathered.err = cmp.Or(m.gathered.err, err, io.EOF)
}

// announce releases the lock, and wakes the handler if it waits.
func (m *mountedReader) announce() {
	wanted := m.wanted
	m.wanted = false
	m.shared.Unlock()
	if wanted {
		m.arrival <- struct{}{}
	}
}

// surrender returns what has gathered, for a hijacker.
func (m *mountedReader) surrender() []byte {
	m.repay()
	m.shared.Lock()
	defer m.shared.Unlock()
	part := m.gathered.part
	m.gathered.part = nil
	return part.bytes()
}
