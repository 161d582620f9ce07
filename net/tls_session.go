package net

import (
	"crypto/tls"
	"io"
	"net"
	"net/netip"
	"time"

	"github.com/gyre/gyre/internal/link"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

const (
	// maxPlaintext is the most that one record carries.
	maxPlaintext = 16 << 10
	// batchBytes is about how much is decrypted for one callback, or encrypted for one send.
	batchBytes = 128 << 10
)

// tlsHub is what the sessions of one loop share.
type tlsHub struct {
	handshakeQueue
	idle      idleSessions
	plain     []byte
	gathered  []byte
	gathering bool
}

var tlsHubs = reactor.NewLocal(func(l *reactor.Loop) *tlsHub {
	hub := &tlsHub{plain: make([]byte, batchBytes+maxPlaintext)}
	hub.init(l)
	hub.idle.timer.Value = loop.TaskFunc(hub.visitIdle)
	return hub
})

// session is the link.Transform for TLS. Once the handshake is over, it runs on the loop alone, unless it is lent.
type session struct {
	conn          *tls.Conn
	stream        *Stream
	link          link.Link
	hub           *tlsHub
	handshake     *handshake   // nil once it has succeeded
	wire          []byte       // what conn has yet to read
	lent          *lentSession // nil while it runs on the loop
	residency     *residency   // nil unless conn has a large buffer in use
	records       recordCursor
	buffered      bool // conn may hold input from a loan
	inputOver     bool
	outputOver    bool
	local, remote netip.AddrPort
}

func (t *session) Decode(wire []byte) {
	switch {
	case t.inputOver:
		return
	case t.handshake != nil:
		t.handshake.take(wire)
		return
	}
	for t.wire = wire; t.hasInput() && !t.inputOver; {
		var n int
		var err error
		// A client's session cache is user's code, and is called from here.
		t.hub.core.Within(door.Plumbing(t.stream).Scope(), func() { n, err = t.decrypt(t.hub.plain) })
		if n > 0 {
			t.link.Deliver(t.hub.plain[:n:n])
		}
		if err != nil {
			t.endInput(err)
		}
	}
	t.wire = nil
}

func (t *session) hasInput() bool { return len(t.wire) > 0 || t.buffered }

// decrypt leaves nothing readable inside conn: the transport gives it one record at a time, and each Read has room for one.
func (t *session) decrypt(plain []byte) (n int, err error) {
	for t.hasInput() && len(plain)-n >= maxPlaintext && err == nil {
		var more int
		more, err = t.conn.Read(plain[n:])
		n += more
	}
	if err == (noInput{}) { //nolint:errorlint // never wrapped
		err, t.buffered = nil, false
	}
	return n, err
}

// DecodeEnd takes a FIN between records for an orderly end, as crypto/tls does: many peers send no close_notify.
func (t *session) DecodeEnd() {
	switch {
	case t.inputOver:
	case t.handshake != nil:
		t.handshake.fail(io.ErrUnexpectedEOF)
	case t.records.between():
		t.endInput(io.EOF)
	default:
		t.endInput(io.ErrUnexpectedEOF)
	}
}

func (t *session) endInput(err error) {
	t.inputOver = true
	if err == io.EOF { //nolint:errorlint // crypto/tls gives it bare
		t.link.End()
	} else {
		t.link.Fail(err)
	}
}

func (t *session) Encode(plain []byte) {
	hub := t.hub
	hub.gathering = len(plain) > maxPlaintext // or each record would take a system call
	_, err := t.conn.Write(plain)
	if hub.gathering {
		hub.gathering = false
		t.transmitGathered()
	}
	if err != nil {
		t.link.Fail(err)
	}
}

func (t *session) transmitGathered() {
	t.link.Transmit(t.hub.gathered)
	t.hub.gathered = t.hub.gathered[:0]
}

func (t *session) EncodeEnd() {
	if err := t.conn.CloseWrite(); err != nil {
		t.link.Fail(err)
	}
	t.outputOver = true
}

func (t *session) Release(cause error) {
	t.endResidency()
	if t.handshake != nil {
		t.handshake.release(cause)
	}
}

// noInput is temporary, so crypto/tls keeps its place and can be asked again.
type noInput struct{}

func (noInput) Error() string   { return "gyre: no input yet" }
func (noInput) Timeout() bool   { return true }
func (noInput) Temporary() bool { return true }

// transport is a session as crypto/tls sees it. During the handshake it is called from that one's goroutine.
type transport session

// Read stops at the end of a record. Crypto/tls never shrinks its input buffer, and doubles it
// if a record starts part of the way in.
func (t *transport) Read(b []byte) (int, error) {
	if t.lent != nil {
		return t.lent.receive(b)
	}
	if t.handshake == nil {
		(*session)(t).offered(b)
	}
	if len(t.wire) == 0 {
		if t.handshake == nil {
			return 0, noInput{}
		}
		if !t.handshake.awaitInput() {
			return 0, ErrClosed
		}
	}
	n := copy(b, t.wire[:t.records.advance(t.wire[:min(len(t.wire), len(b))])])
	t.wire = t.wire[n:]
	return n, nil
}

// Write always accepts, since crypto/tls takes any error for a permanent one.
func (t *transport) Write(b []byte) (int, error) {
	switch hub := t.hub; {
	case t.handshake != nil:
		t.handshake.output = append(t.handshake.output, b...)
	case t.outputOver: // the answer to a key update cannot follow the FIN
	case t.lent != nil:
		t.lent.send(b)
	case hub.gathering:
		if hub.gathered = append(hub.gathered, b...); len(hub.gathered) >= 2*batchBytes {
			(*session)(t).transmitGathered()
		}
	default:
		t.link.Transmit(b)
	}
	return len(b), nil
}

func (t *transport) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(t.local) }
func (t *transport) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(t.remote) }

// The stream has its own close and deadlines. The expired deadline that follows a close_notify is ignored with the rest.
func (t *transport) Close() error                     { return nil }
func (t *transport) SetDeadline(time.Time) error      { return nil }
func (t *transport) SetReadDeadline(time.Time) error  { return nil }
func (t *transport) SetWriteDeadline(time.Time) error { return nil }
