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
const maxReadAhead = 1 << 20

// A mountedReader is the request body of a visit. The loop gathers what arrives, and the handler takes it all at once.
type mountedReader struct {
	visit  *visit
	stream *net.Stream // nil unless the body is large and can land where it is wanted
	closed atomic.Bool

	// The handler's side. A proxy reads from another goroutine, even after the handler has returned.
	reading sync.Mutex
	unread  []byte
	current delivery
	trailer http.Header

	// The loop's side.
	deadline deadline
	loan     *loan
	over     bool    // no more is wanted
	block    *buffer // that the stream is filling, if there is no loan

	shared   sync.Mutex // the handler holds it only for a swap, so the loop hardly ever waits
	gathered delivery
	stopped  bool // the loop must be asked for more
	wanted   bool // the handler waits for arrival
	arrival  chan struct{}
}

// A delivery is a chain of parts of a body, and the error that follows them.
type delivery struct {
	part, last *buffer
	size       int // of their memory
	err        error
}

func (d *delivery) add(b *buffer) {
	if d.last == nil {
		d.part = b
	} else {
		d.last.next = b
	}
	d.last, d.size = b, d.size+cap(b.data)
}

// rest returns a copy of the parts from b on.
func (b *buffer) rest() (all []byte) {
	for ; b != nil; b = b.next {
		all = append(all, b.data...)
	}
	return all
}

func newMountedReader(v *visit) *mountedReader {
	m := &mountedReader{visit: v}
	r := v.response.request
	if r.flow == bodyComplete {
		m.unread, m.current.err = r.body, io.EOF
		return m
	}
	if r.head.Length >= blockBytes {
		m.stream, _ = r.conn.stream.(*net.Stream)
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
	if used := m.current.part; used != nil {
		m.current.part, m.unread = used.next, used.next.bytes()
		if used.release(); m.current.part != nil {
			return n, nil
		}
	}
	return n, m.current.err
}

func (m *mountedReader) Close() error {
	m.closed.Store(true)
	return nil
}

// fetch takes what has gathered, or else waits until something has. It returns how much went straight to b.
func (m *mountedReader) fetch(b []byte) (direct int) {
	r := m.visit.response.request
	lends := len(b) >= blockBytes && m.stream != nil
	m.shared.Lock()
	got, stopped := m.gathered, m.stopped
	m.gathered, m.stopped, m.wanted = delivery{err: got.err}, false, got == delivery{} && !lends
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
	m.repay() // a block from earlier in this callback may now reach past the body's end
	m.shared.Lock()
	if g := &m.gathered; !m.over {
		if g.last.room() < len(data) {
			g.add((*buffer)(nil).grown(len(data), int(min(int64(len(data))+r.decoder.Announced(), blockBytes))))
		}
		g.last.data = append(g.last.data, data...)
	}
	m.offer()
	if len(data) >= briskBytes {
		m.fillBlock()
	}
}

// offer follows an addition to what has gathered. It releases the lock.
func (m *mountedReader) offer() {
	if m.over || m.gathered.size >= maxReadAhead {
		m.stopped = true
		m.visit.response.request.handle().Pause()
	}
	m.announce()
}

func (m *mountedReader) end(err error) {
	m.over = true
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
		tell(m.visit, m.arrival, struct{}{})
	}
}

// surrender returns what has gathered, for a hijacker.
func (m *mountedReader) surrender() []byte {
	m.repay()
	m.shared.Lock()
	defer m.shared.Unlock()
	part := m.gathered.part
	m.gathered = delivery{err: m.gathered.err}
	return part.rest()
}
