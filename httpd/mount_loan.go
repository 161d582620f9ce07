package httpd

import (
	"time"

	"github.com/gyre/gyre/handles"
)

const (
	// blockBytes is what the stream fills at a time, and the smallest buffer that a Read lends it.
	// Below that, the trips cost more than the copy.
	blockBytes = 256 << 10
	// briskBytes in each briskPeriod keep a loan going.
	briskBytes  = 64 << 10
	briskPeriod = time.Millisecond
)

// A loan is the buffer of a Read that waits. The stream fills it for as long as the body comes briskly.
type loan struct {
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
		tell(m.visit, l.repaid, 0)
		return
	}
	m.repay()
	m.loan, l.size = l, int(min(int64(len(b)), r.decoder.Announced()))
	m.stream.ReadInto(b[:l.size], m.landed)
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
		l.timer = handles.NewTimer(m.stream.Loop(), m.review)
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

// fillBlock has the next of a brisk body land in a block, which then joins what has gathered without a copy.
func (m *mountedReader) fillBlock() {
	r := m.visit.response.request
	if left := r.decoder.Announced(); m.stream != nil && left >= blockBytes && !m.over {
		m.repay()
		m.block = (*buffer)(nil).grown(blockBytes, 0)
		m.stream.ReadInto(m.block.data[:blockBytes], m.filled)
		if r.paused {
			r.conn.hold()
		}
	}
}

func (m *mountedReader) filled(n int) {
	r, block := m.visit.response.request, m.block
	m.block, block.data = nil, block.data[:n]
	m.stream.ReadInto(nil, nil)
	if r.decoder.Skip(n); n < briskBytes {
		m.gather(block.data)
		block.release()
	} else {
		m.shared.Lock()
		m.gathered.add(block)
		m.offer()
		m.fillBlock()
	}
	if r.decoder.Done() {
		r.endBody()
	}
}

// repay takes back from the stream whatever it is filling.
func (m *mountedReader) repay() {
	if m.block != nil {
		m.stream.ReadInto(nil, nil)
		m.block.release()
		m.block = nil
	}
	if l := m.loan; l != nil {
		if m.loan = nil; l.timer != nil {
			l.timer.Close()
		}
		m.stream.ReadInto(nil, nil)
		tell(m.visit, l.repaid, l.filled)
	}
}
