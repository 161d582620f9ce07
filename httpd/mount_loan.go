package httpd

import (
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
)

const (
	// leastLoan is the smallest buffer that a Read lends to the stream. Below it, the trips cost more than the copy.
	leastLoan = 256 << 10
	// briskBytes in each briskPeriod keep a loan going.
	briskBytes  = 64 << 10
	briskPeriod = time.Millisecond
)

// A loan is the buffer of a Read that waits. The stream fills it for as long as the body comes briskly.
type loan struct {
	stream       *net.Stream
	timer        *handles.Timer
	size         int
	filled, seen int
	repaid       chan int
}

// lend returns how much of b has been filled, which is nothing if there is something else to fetch.
func (m *mountedReader) lend(b []byte) int {
	l := &loan{repaid: make(chan int, 1)}
	if !m.visit.post(func() { m.borrow(l, b) }) {
		m.current.err = ErrDisconnected
		return 0
	}
	return <-l.repaid
}

// borrow and the methods below run on the loop.
func (m *mountedReader) borrow(l *loan, b []byte) {
	m.proceed()
	r := m.visit.response.request
	m.shared.Lock()
	arrived := m.gathered != delivery{}
	m.shared.Unlock()
	if arrived {
		l.repaid <- 0
		return
	}
	m.loan, l.stream, l.size = l, r.conn.stream.(*net.Stream), int(min(int64(len(b)), r.decoder.Announced()))
	l.stream.ReadInto(b[:l.size], m.landed)
}

func (m *mountedReader) landed(n int) {
	l, r := m.loan, m.visit.response.request
	l.filled += n
	switch r.decoder.Skip(n); {
	case r.decoder.Done():
		r.endBody()
	case l.filled == l.size || l.filled < inPlaceBytes:
		m.repay()
	case l.timer == nil:
		l.timer = handles.NewTimer(l.stream.Loop(), m.review)
		l.timer.Start(briskPeriod, briskPeriod)
	}
}

func (m *mountedReader) review() {
	l := m.loan
	if l.filled-l.seen < briskBytes {
		m.repay()
	}
	l.seen = l.filled
}

func (m *mountedReader) repay() {
	if l := m.loan; l != nil {
		if m.loan = nil; l.timer != nil {
			l.timer.Close()
		}
		l.stream.ReadInto(nil, nil)
		l.repaid <- l.filled
	}
}
