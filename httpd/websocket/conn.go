package websocket

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"time"
	"unsafe"

	"github.com/gobwas/ws"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
)

// closeWait is how long the peer has to answer a close frame before the stream closes, which still sends all that was queued.
const closeWait = time.Second

// Conn is a WebSocket connection. It belongs to its stream's loop and scope, and is never reused for another.
//
// It answers pings and close frames by itself, stops reading from a peer that sends without reading,
// and closes with [GoingAway] when its group shuts down.
type Conn struct {
	stream    *net.Stream
	onMessage func(Kind, []byte)
	cold      *coldState
	next      *Conn // in its loop's roster
	decoder   decoder
}

// coldState is what a plain connection does without while it is open.
type coldState struct {
	protocol    string
	onPong      func([]byte)
	onShutdown  func()
	memberships []*member
	status      Status // its Code is set once a close frame has been sent, or the stream has ended
}

func newConn(s *net.Stream, o *Options, protocol string) *Conn {
	c := &Conn{stream: s}
	rosters.Get(s.Loop()).add(c)
	c.decoder.limit = int32(o.messageLimit())
	if protocol != "" {
		c.warm().protocol = protocol
	}
	s.OnData(c.receive)
	if o.PingInterval > 0 {
		s.SetIdleTimeout(2 * o.PingInterval)
		c.tieTimer(o.PingInterval, o.PingInterval, func() { _ = c.Ping(nil) }) // OnClose hears of a failure
	}
	return c
}

func (c *Conn) codec() *codec { return codecs.Get(c.stream.Loop()) }

func (c *Conn) warm() *coldState {
	if c.cold == nil {
		c.cold = new(coldState)
	}
	return c.cold
}

func (c *Conn) closing() bool { return c.cold != nil && c.cold.status.Code != 0 }

// tieTimer starts a timer that lasts as long as the connection, whichever scope is calling.
func (c *Conn) tieTimer(delay, repeat time.Duration, fn func()) {
	l := c.stream.Loop()
	l.InRoot(func() {
		timer := handles.NewTimer(l, fn)
		timer.Start(delay, repeat)
		c.stream.Tie(timer)
	})
}

// Stream returns the connection's stream, for its loop and addresses, for back-pressure (Full, OnDrain, Pause, Resume),
// and for Tie, Claim, SetIdleTimeout and Abort. Its writes and its data, end and shutdown callbacks are the Conn's.
// Any goroutine may call Stream.
func (c *Conn) Stream() *net.Stream { return c.stream }

// Protocol returns the one of Options.Protocols that was agreed, or "".
func (c *Conn) Protocol() string {
	if c.cold == nil {
		return ""
	}
	return c.cold.protocol
}

// OnMessage sets the callback for each whole message, whose bytes are valid only during the call.
// Messages that arrive while there is none are ignored; pause the stream to hold them.
func (c *Conn) OnMessage(fn func(kind Kind, data []byte)) { c.onMessage = fn }

// OnPong sets the callback for each pong, whose bytes are valid only during the call.
func (c *Conn) OnPong(fn func(data []byte)) { c.warm().onPong = fn }

// OnShutdown sets what runs when the group starts to shut down, in place of closing with [GoingAway].
// The connection is aborted if it has not closed when the drain times out.
func (c *Conn) OnShutdown(fn func()) { c.warm().onShutdown = fn }

func (c *Conn) shutDown() {
	if c.cold != nil && c.cold.onShutdown != nil {
		c.cold.onShutdown()
	} else {
		c.beginClose(Status{Code: GoingAway})
	}
}

// OnClose adds a callback that runs once the connection has closed. Nothing of the connection's comes later.
func (c *Conn) OnClose(fn func(Status)) {
	c.stream.OnClose(func(cause error) {
		status := &c.warm().status
		if status.Code == 0 {
			status.Code, cause = Abnormal, cmp.Or(cause, io.ErrUnexpectedEOF)
		}
		status.Err = cmp.Or(status.Err, cause)
		fn(*status)
	})
}

// Send sends a message after those sent or published to the connection before it. It never blocks, and the caller
// may reuse data at once. A producer that is not answering the peer should stop while the stream is Full.
//
// The error may be ignored, since it cannot leave a gap: either the connection was closing already ([ErrClosed]),
// or it closes with that error as the cause, as it does for Text that is not UTF-8.
func (c *Conn) Send(kind Kind, data []byte) error {
	if err := check(kind, data); err != nil {
		c.fail(InternalError, err)
		return err
	}
	c.catchUp()
	return c.write(ws.OpCode(kind), data)
}

// SendText is Send for a string of Text.
func (c *Conn) SendText(text string) error {
	return c.Send(Text, unsafe.Slice(unsafe.StringData(text), len(text)))
}

// Ping asks the peer for a pong with the same data, of at most 125 bytes.
func (c *Conn) Ping(data []byte) error {
	if len(data) > maxControlBytes {
		return fmt.Errorf("%w: a ping holds at most %d bytes", ErrProtocol, maxControlBytes)
	}
	return c.write(ws.OpPing, data)
}

func (c *Conn) write(op ws.OpCode, payload []byte) error {
	if c.closing() {
		return ErrClosed
	}
	_, err := c.stream.Writev(c.codec().header(op, len(payload)), payload)
	return err
}

// Close starts the closing handshake, after the messages sent or published so far. No more messages are delivered.
// The reason is cut to 123 bytes. It panics on a code that cannot be sent, and a second call sends nothing.
func (c *Conn) Close(code Code, reason string) {
	if code != NoStatus && ws.CheckCloseFrameData(ws.StatusCode(code), "") != nil {
		panic(fmt.Sprintf("websocket: close code %d cannot be sent", code))
	}
	c.onMessage = nil
	c.beginClose(Status{Code: code, Reason: fitReason(reason)})
}

func (c *Conn) beginClose(status Status) {
	c.catchUp()
	if !c.sendClose(status) {
		return
	}
	if c.onMessage == nil {
		c.stream.Resume() // the answer may be behind messages that nobody wants
	}
	c.tieTimer(closeWait, 0, c.stream.Close)
}

// sendClose reports whether it sent the connection's one close frame.
func (c *Conn) sendClose(status Status) bool {
	if c.write(ws.OpClose, closePayload(status.Code, status.Reason)) != nil {
		return false
	}
	c.warm().status = status
	c.leaveAll()
	return true
}

// fail closes without waiting for the peer's close frame.
func (c *Conn) fail(code Code, cause error) {
	if code == InternalError {
		c.catchUp()
	}
	c.sendClose(Status{Code: code, Err: cause})
	c.stream.Close()
}

// receive returns after each message, so that the stream can pause between any two.
func (c *Conn) receive(input []byte) int {
	for {
		f, err := c.decoder.next(c.codec(), input)
		switch {
		case err == errIncomplete: //nolint:errorlint // it is never wrapped
			c.stream.AllowInput(c.decoder.mostHeld())
			c.stream.Expect(c.codec().awaited)
			return 0
		case err != nil:
			c.refuse(err)
			return len(input)
		case f.op == ws.OpClose:
			c.answerClose(f.payload)
			return len(input)
		case f.op == ws.OpPing:
			_ = c.write(ws.OpPong, f.payload) // OnClose hears of a failure
		case f.op == ws.OpPong:
			if c.cold != nil && c.cold.onPong != nil {
				c.cold.onPong(f.payload)
			}
		case f.op != ws.OpContinuation && c.onMessage != nil:
			c.deliver(f)
		}
		if used := c.decoder.release(input); used > 0 {
			return used
		}
	}
}

func (c *Conn) deliver(message frame) {
	returned := false
	defer func() {
		if !returned { // the panic goes on to end the scope, and becomes the stream's cause
			c.catchUp()
			c.sendClose(Status{Code: InternalError})
		}
	}()
	c.onMessage(Kind(message.op), message.payload)
	returned = true
}

func (c *Conn) refuse(fault error) {
	switch {
	case errors.Is(fault, ErrTooBig):
		c.fail(TooBig, fault)
	case errors.Is(fault, ErrInvalidText):
		c.fail(InvalidData, fault)
	default:
		c.fail(ProtocolError, fault)
	}
}

func (c *Conn) answerClose(payload []byte) {
	status, err := parseClose(payload)
	if err != nil {
		c.refuse(err)
		return
	}
	c.sendClose(status)
	c.stream.Close()
}
