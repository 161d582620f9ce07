package net

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/gyre/gyre/internal/loop"
)

// connBuffers lends a conn memory only while bytes wait.
var connBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// StdConn hands a stream over to code that blocks. It must be called on the stream's loop, and replaces its data, end
// and shutdown callbacks; unconsumed input is read first. Any goroutine but a loop's may use the result,
// which also has the CloseWrite of a [net.TCPConn] and, after a TLS handshake, the ConnectionState of a [tls.Conn].
//
// Close, the stream's too, sends whatever Write has taken. The stream's timeouts still hold, but it must not be
// written to, paused or moved: on Unix a busy connection's socket is lent to Go's own poller.
// At shutdown it stays open until it is closed or the drain times out, unless OnShutdown is called afterwards.
func StdConn(s *Stream) net.Conn {
	p := door.Plumbing(s)
	c := &conn{stream: s, core: loop.Of(s.Loop()), window: p.HighWater(), local: s.LocalAddr(), remote: s.RemoteAddr()}
	c.in.changed.L, c.out.changed.L, c.parcel.Task = &c.mu, &c.mu, (*connEvents)(c)
	c.patience = crossingsBeforeLoan
	if p.EndReported() {
		c.in.err = io.EOF
	}
	e := (*connEvents)(c)
	s.OnData(e.received)
	s.OnEnd(e.ended)
	s.OnClose(e.released)
	p.BeforeOutputEnds(e.flush)
	s.OnShutdown(func() {})
	s.Resume()
	if s.Full() {
		c.out.held = true
		s.AfterSent(e.drained)
	}
	if state, encrypted := TLSState(s); encrypted {
		return &encryptedConn{c, state}
	}
	return c
}

// encryptedConn has the method from which net/http fills in Request.TLS.
type encryptedConn struct {
	*conn
	state tls.ConnectionState
}

func (c *encryptedConn) ConnectionState() tls.ConnectionState { return c.state }

// conn is the goroutines' side of a stream.
type conn struct {
	stream           *Stream
	core             *loop.Core
	window           int // how much may wait in each direction
	local, remote    netip.AddrPort
	reading, writing sync.Mutex // one call at a time each way, which keeps each Write in one piece

	mu               sync.Mutex // guards the rest; held only for a copy
	in, out          direction
	closed, sendsFIN bool
	posted           bool
	parcel           loop.Parcel
	borrowing
}

// direction is the bytes on their way from the loop to a reader, or from a writer to the loop.
type direction struct {
	changed  sync.Cond
	waiting  *bytes.Buffer // nil if none do
	held     bool          // the stream is paused, or is Full; the latter is the loop's alone
	err      error         // why no more will pass
	deadline time.Time
	expired  bool
	timer    *time.Timer
}

func (d *direction) len() int {
	if d.waiting == nil {
		return 0
	}
	return d.waiting.Len()
}

func (d *direction) put(b []byte) {
	if d.waiting == nil {
		d.waiting = connBuffers.Get().(*bytes.Buffer)
	}
	d.waiting.Write(b)
}

func recycle(b *bytes.Buffer) {
	b.Reset()
	connBuffers.Put(b)
}

// interruption returns what ends a call whatever the stream has for it.
func (c *conn) interruption(d *direction) error {
	switch {
	case c.closed:
		return ErrClosed
	case d.expired, c.phase == lent && !d.deadline.IsZero() && time.Until(d.deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

func (c *conn) wrap(op string, err error) error {
	if err == nil || err == io.EOF { //nolint:errorlint // readers compare it bare
		return err
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: err}
}

// post is unlockAndPost for rare events, which can afford to wake the loop under the lock.
func (c *conn) post() {
	if !c.posted {
		c.posted = true
		c.core.Deliver(&c.parcel)
	}
}

// unlockAndPost asks the loop to look at the conn. A loop that has closed has closed the stream too.
func (c *conn) unlockAndPost() {
	posted := c.posted
	c.posted = true
	c.mu.Unlock()
	if !posted {
		c.core.Deliver(&c.parcel)
	}
}

func (c *conn) Read(b []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	in := &c.in
	c.mu.Lock()
	for in.waiting == nil && in.err == nil && len(b) > 0 && c.interruption(in) == nil {
		if c.phase != lent {
			in.changed.Wait()
		} else if n := c.callDirect(in, b); n > 0 {
			c.mu.Unlock()
			return n, nil
		}
	}
	err := c.interruption(in)
	if err == nil && in.waiting == nil && len(b) > 0 {
		err = in.err
	}
	if err != nil || len(b) == 0 {
		c.mu.Unlock()
		return 0, c.wrap("read", err)
	}
	n, _ := in.waiting.Read(b)
	if in.waiting.Len() == 0 {
		recycle(in.waiting)
		in.waiting = nil
	}
	if in.held && in.len() <= c.window/2 {
		c.unlockAndPost()
	} else {
		c.mu.Unlock()
	}
	return n, nil
}

func (c *conn) Write(b []byte) (n int, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	out := &c.out
	c.mu.Lock()
	for err = cmp.Or(c.interruption(out), out.err); err == nil && n < len(b); {
		switch {
		case c.phase == lent:
			n += c.callDirect(out, b[n:])
		case c.phase != onLoop || out.len() >= c.window:
			out.changed.Wait()
		default:
			piece := b[n:min(len(b), n+c.window-out.len())]
			out.put(piece)
			c.unlockAndPost()
			if n += len(piece); n == len(b) {
				return n, nil
			}
			c.mu.Lock()
		}
		if n < len(b) {
			err = cmp.Or(c.interruption(out), out.err)
		}
	}
	c.mu.Unlock()
	return n, c.wrap("write", err)
}

// CloseWrite sends what was written, and then the end of the stream.
func (c *conn) CloseWrite() error { return c.end(&c.sendsFIN) }

func (c *conn) Close() error { return c.end(&c.closed) }

func (c *conn) end(how *bool) error {
	c.mu.Lock()
	if c.closed {
		c.mu.Unlock()
		return c.wrap("close", ErrClosed)
	}
	*how, c.out.err = true, cmp.Or(c.out.err, ErrClosed)
	c.recall()
	if c.closed {
		c.setDeadline(&c.in, time.Time{})
		c.setDeadline(&c.out, time.Time{})
	}
	c.in.changed.Broadcast()
	c.out.changed.Broadcast()
	c.unlockAndPost()
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

func (c *conn) SetDeadline(t time.Time) error      { return c.setDeadlines(t, &c.in, &c.out) }
func (c *conn) SetReadDeadline(t time.Time) error  { return c.setDeadlines(t, &c.in) }
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.out) }

func (c *conn) setDeadlines(t time.Time, directions ...*direction) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return c.wrap("set", ErrClosed)
	}
	for _, d := range directions {
		c.setDeadline(d, t)
	}
	return nil
}

func (c *conn) setDeadline(d *direction, t time.Time) {
	d.deadline, d.expired = t, false
	var left time.Duration
	if !t.IsZero() {
		left = time.Until(t)
		d.expired = left <= 0
	}
	if c.phase == lent && d == &c.in {
		_ = c.loan.SetReadDeadline(t) // it fails only after Return
	} else if c.phase == lent {
		_ = c.loan.SetWriteDeadline(t)
	}
	switch {
	case d.expired:
		d.changed.Broadcast()
	case t.IsZero() || c.phase == lent:
		if d.timer != nil {
			d.timer.Stop()
		}
	case d.timer != nil:
		d.timer.Reset(left)
	default:
		d.timer = time.AfterFunc(left, func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.setDeadline(d, d.deadline) // which may have moved while this waited for the lock
		})
	}
}
