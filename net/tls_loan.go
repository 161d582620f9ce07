package net

import (
	"sync"

	"github.com/gyre/gyre/internal/link"
)

// lentSession is a session that goroutines run on a borrowed socket.
type lentSession struct {
	*session
	loan link.Loan

	// Crypto/tls never recovers from a failed write, so it is told of none. What was not sent waits for the loop.
	mu      sync.Mutex // a Read may write too
	unsent  []byte
	sendErr error
}

func (t *session) lend(loan link.Loan) *lentSession {
	t.lent = &lentSession{session: t, loan: loan}
	return t.lent
}

// reclaim returns the loan, and carries on from where the goroutines stopped, or with what stopped them.
func (t *session) reclaim(fault error) {
	l := t.lent
	t.lent = nil
	t.link.Transmit(l.unsent)
	l.loan.Return()
	if fault != nil {
		t.endInput(fault)
		return
	}
	t.buffered = true
	t.Decode(nil)
}

func (l *lentSession) Read(b []byte) (int, error) {
	n, err := l.conn.Read(b)
	if err == nil && l.mu.TryLock() { // a Write that holds it will report for itself
		err = l.sendErr
		l.mu.Unlock()
	}
	return n, err
}

// Write goes a record at a time, which bounds what a deadline leaves unsent.
func (l *lentSession) Write(b []byte) (n int, err error) {
	for more := 0; n < len(b) && err == nil; n += more {
		if more, err = l.conn.Write(b[n:min(len(b), n+maxPlaintext)]); err == nil {
			l.mu.Lock()
			err = l.sendErr
			l.mu.Unlock()
		}
	}
	return n, err
}

func (l *lentSession) receive(b []byte) (int, error) {
	n, err := l.loan.Read(b)
	for rest := b[:n]; len(rest) > 0; {
		rest = rest[l.records.advance(rest):]
	}
	return n, err
}

func (l *lentSession) send(b []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	if l.sendErr == nil {
		n, l.sendErr = l.loan.Write(b)
	}
	l.unsent = append(l.unsent, b[n:]...)
}
