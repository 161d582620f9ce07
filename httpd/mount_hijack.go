package httpd

import (
	"bufio"
	"bytes"
	"io"
	stdnet "net"
	"net/http"
	"slices"

	"github.com/gyre/gyre/net"
)

// Hijack gives the connection to the handler, after what it has written. The request's context lasts until the handler returns.
func (m *mountedWriter) Hijack() (stdnet.Conn, *bufio.ReadWriter, error) {
	if m.err == nil && m.written > 0 {
		_ = m.flush(nil) // it is in m.err
	}
	if m.err != nil {
		return nil, nil, m.err
	}
	v := m.visit
	var unread []byte
	if v.body != nil && v.body.reading.TryLock() { // a Read that is waiting holds nothing
		unread, v.body.unread = slices.Clone(v.body.unread), nil
		if part := v.body.current.part; part != nil {
			unread, part.next = append(unread, part.next.rest()...), nil
		}
		v.body.reading.Unlock()
	}
	var taken stdnet.Conn
	m.err = m.call(func() {
		stream, err := m.surrender()
		if err == nil {
			if taken = net.StdConn(stream); v.body != nil {
				unread = append(unread, v.body.surrender()...)
			}
		}
		m.outcome <- err
	})
	if m.err != nil {
		return nil, nil, m.err
	}
	m.err = http.ErrHijacked
	// Callers take what is buffered, and then read the connection itself.
	reader := bufio.NewReaderSize(io.MultiReader(bytes.NewReader(unread), taken), max(len(unread), 4096))
	_, _ = reader.Peek(len(unread)) // from memory, so it cannot fail
	return taken, bufio.NewReadWriter(reader, bufio.NewWriter(taken)), nil
}

// surrender runs on the loop.
func (m *mountedWriter) surrender() (*net.Stream, error) {
	w := m.visit.response
	if w.err != nil {
		return nil, w.err
	}
	if w.state == composing {
		if w.status = http.StatusSwitchingProtocols; m.status != 0 {
			w.status = m.status
			if err := w.sendInterim(m.status, m.head.Lines); err != nil {
				return nil, err
			}
		}
	}
	m.visit.cancel, w.request.cancel = w.request.cancel, nil
	return w.handOver()
}
