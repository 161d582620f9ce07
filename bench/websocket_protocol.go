package bench

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/gobwas/ws"

	"github.com/gyre/gyre/net"
)

// maxFramePeriodBytes keeps the script of large messages in the cache.
const maxFramePeriodBytes = 1 << 20

// webSocketProtocol is echoProtocol in text frames, each with a mask of its own.
var webSocketProtocol = inFragments(1)

func inFragments(count int) protocol {
	return func(t target) (func(int) conversation, error) { return webSocketEcho(t, count), nil }
}

func webSocketEcho(t target, fragments int) func(int) conversation {
	frames := max(2, min(linePeriodLines, maxFramePeriodBytes/t.Size))
	var sent, echoed []byte
	for range frames {
		frame := ws.NewTextFrame(randomLetters(t.Size))
		for i, op := 0, ws.OpText; i < fragments; i, op = i+1, ws.OpContinuation {
			part := ws.NewFrame(op, i == fragments-1, frame.Payload[t.Size*i/fragments:t.Size*(i+1)/fragments])
			sent = append(sent, ws.MustCompileFrame(ws.MaskFrame(part))...)
		}
		echoed = append(echoed, ws.MustCompileFrame(frame)...)
	}
	scriptOf := func(period []byte) *script {
		size := len(period) / frames
		return newScript(period, size, Params{Size: size, Pipeline: t.Pipeline})
	}
	requests, replies := scriptOf(sent), scriptOf(echoed)
	handshake := webSocketHandshake(t)
	return func(connection int) conversation {
		return &webSocketConversation{handshake, requests.conversation(connection), replies.conversation(connection)}
	}
}

// An upgrade is the request that opens a WebSocket.
type upgrade string

func webSocketHandshake(t target) upgrade {
	return upgrade("GET /ws HTTP/1.1\r\nHost: " + t.address + "\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
		"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n")
}

type webSocketConversation struct {
	upgrade
	requests, replies conversation
}

func (u upgrade) greet(s *net.Stream, ready func(error)) {
	s.WriteString(string(u))
	answered := false
	s.OnClose(func(err error) {
		if !answered {
			ready(cmp.Or(err, io.EOF))
		}
	})
	s.OnData(func(b []byte) int {
		length, err := lengthThrough(b, "\r\n\r\n")
		if length > 0 && !bytes.HasPrefix(b, []byte("HTTP/1.1 101 ")) {
			err = fmt.Errorf("the server answered %.40q", b)
		}
		if answered = length > 0 || err != nil; answered {
			ready(err)
		}
		return length
	})
}

func (c *webSocketConversation) send(w io.Writer, n int) error {
	_ = c.replies.send(io.Discard, n) // so that it expects them
	return c.requests.send(w, n)
}

func (c *webSocketConversation) receive(b []byte) (used, replies int, err error) {
	return c.replies.receive(b)
}

// broadcastProtocol has each member publish its number. The reply is its own message, among those of all the others.
func broadcastProtocol(t target) (func(int) conversation, error) {
	const numberBytes = 8
	filler := randomLetters(max(t.Size-numberBytes, 0))
	return func(connection int) conversation {
		frame := ws.NewTextFrame(fmt.Appendf(slices.Clip(filler), "%0*x", numberBytes, connection))
		own := ws.MustCompileFrame(frame)
		return &memberConversation{webSocketHandshake(t), ws.MustCompileFrame(ws.MaskFrame(frame)), own, own[:len(own)-numberBytes]}
	}, nil
}

type memberConversation struct {
	upgrade
	request, own []byte
	common       []byte // how every message starts
}

func (c *memberConversation) send(w io.Writer, n int) error {
	_, err := w.Write(bytes.Repeat(c.request, n))
	return err
}

func (c *memberConversation) receive(b []byte) (used, replies int, err error) {
	for ; len(b)-used >= len(c.own); used += len(c.own) {
		if !bytes.HasPrefix(b[used:], c.common) {
			return 0, 0, errors.New("a message differs from any that was published")
		}
		if bytes.HasPrefix(b[used+len(c.common):], c.own[len(c.common):]) {
			replies++
		}
	}
	return used, replies, nil
}
