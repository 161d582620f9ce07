package contracts

import (
	"bytes"
	"time"

	"github.com/gobwas/ws"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/httpd/websocket"
	"github.com/gyre/gyre/reactor"
)

const handshake = "GET / HTTP/1.1\r\nHost: sim\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" +
	"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"

// webSockets has clients send fragmented messages, which come back as binary among a topic's numbered texts.
func webSockets(p *program, l *reactor.Loop) {
	var topic websocket.Topic
	var options websocket.Options
	router, harsh := httpd.NewRouter(), p.oneIn(3)
	if harsh {
		options.PingInterval, options.MessageLimit, topic.Backlog = pick(p, 0, time.Millisecond+p.pause()), p.size(), pick(p, 0, 50_000)
	}
	router.Handle("GET /", func(w httpd.Response, r httpd.Request) {
		c, err := options.Upgrade(w, r)
		if err != nil {
			p.check(p.interrupted || harsh, "Upgrade: %v", err)
			return
		}
		closed := p.request("a WebSocket's close")
		c.OnClose(func(websocket.Status) { closed.complete()() })
		c.OnMessage(func(kind websocket.Kind, data []byte) {
			defer p.enter("OnMessage")()
			p.check(closed.completions == 0, "a message came after the close callback")
			c.Send(kind, data)
			switch s := c.Stream(); {
			case p.oneIn(4):
				s.Pause()
				p.soon(s.Loop(), s.Resume)
			case harsh && p.oneIn(4):
				pick(p, func() { panic(errPlanned) }, func() { c.Close(websocket.Normal, "") }, func() { topic.Leave(c) }, s.Abort)()
			}
		})
		topic.Join(c)
	})
	address, published := p.serve(router, harsh), byte(0)
	p.repeat(l, p.IntN(20), func() {
		if topic.Publish(websocket.Text, append([]byte{published}, make([]byte, p.size()/8)...)) == nil {
			published++
		}
	}, func() {})
	for range 1 + p.IntN(3) {
		wire, messages := bytes.NewBufferString(handshake), make([][]byte, p.IntN(5))
		for i := range messages {
			messages[i] = p.someBytes()
			op, fragments := ws.OpBinary, p.split(messages[i])
			for j, fragment := range fragments {
				p.writeFrame(wire, ws.NewFrame(op, j == len(fragments)-1, fragment))
				if op = ws.OpContinuation; p.oneIn(8) {
					p.writeFrame(wire, ws.NewPingFrame(nil))
				}
			}
		}
		p.writeFrame(wire, ws.NewCloseFrame(ws.NewCloseFrameBody(ws.StatusNormalClosure, "")))
		p.client(address, p.split(wire.Bytes()), func(received []byte, gaveUp bool) {
			left, saidGoodbye := p.readFrames(received, messages)
			p.check(left == 0 && saidGoodbye || gaveUp || harsh || !p.undisturbed(), "%d messages never came back; close frame: %v", left, saidGoodbye)
		})
	}
	p.atEnd = append(p.atEnd, func() { p.check(topic.Len() == 0, "leak: a topic still has %d members", topic.Len()) })
}

func (p *program) writeFrame(wire *bytes.Buffer, f ws.Frame) {
	p.must(ws.WriteFrame(wire, ws.MaskFrameWith(f, [4]byte(noiseAt(p.IntN(noiseBytes), 4)))))
}

func (p *program) readFrames(received []byte, messages [][]byte) (left int, saidGoodbye bool) {
	head, frames, _ := bytes.Cut(received, []byte("\r\n\r\n"))
	reader, latest := bytes.NewReader(frames), -1
	for bytes.HasPrefix(head, []byte("HTTP/1.1 101")) {
		h, err := ws.ReadHeader(reader)
		if err != nil || h.Length > int64(reader.Len()) {
			break
		}
		payload := make([]byte, h.Length)
		_, _ = reader.Read(payload) // it is all there
		p.check(!saidGoodbye, "a frame follows the close frame")
		switch h.OpCode {
		case ws.OpBinary:
			if p.check(len(messages) > 0 && bytes.Equal(payload, messages[0]), "wrong bytes in a WebSocket message") {
				messages = messages[1:]
			}
		case ws.OpText:
			p.check(latest < 0 || int(payload[0]) == latest+1, "a topic's message %d follows %d", payload[0], latest)
			latest = int(payload[0])
		case ws.OpClose:
			saidGoodbye = true
		default:
			p.check(h.OpCode == ws.OpPong || h.OpCode == ws.OpPing, "a frame of kind %d", h.OpCode)
		}
	}
	return len(messages), saidGoodbye
}
