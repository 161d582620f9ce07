package soak_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"fmt"
	"io"
	stdnet "net"
	"net/http"
	"slices"
	"strings"

	peer "github.com/coder/websocket"

	"github.com/gyre/gyre/httpd/websocket"
	"github.com/gyre/gyre/internal/procinfo"
	"github.com/gyre/gyre/net"
)

const upgradeRequest = "GET /socket HTTP/1.1\r\nHost: soak\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
	"Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"

var socketBursts = []burst{
	{"connections", 2000, 9000, func(t *trial) { t.crowd(t.echoes[0], "hello", "hello") }},
	{"slow readers", 6, 48, func(t *trial) {
		clients := t.plainAndSecure(func(c *net.Stream) {
			c.OnLine(net.Lines{}, func([]byte) {
				for range t.n {
					c.Write(content(0, period))
				}
			})
		})
		for _, c := range clients {
			t.Send(c, "\n")
		}
		t.Eventually("the output waits", func() bool { return t.group.Stats().BufferedBytes > 2*burstAllowance })
		t.atPeak()
		for _, c := range clients {
			for range t.n {
				t.Must(expect(c, content(0, period)))
			}
		}
	}},
	{"held input", 3, 15, func(t *trial) {
		whole := t.n * period
		for _, c := range t.plainAndSecure(func(c *net.Stream) {
			c.OnData(func(b []byte) int {
				if len(b) <= whole {
					return 0
				}
				t.check(compare(b[whole-period:whole], content(0, period)))
				t.atPeak()
				c.WriteString("taken")
				return whole // a byte stays
			})
		}) {
			t.Send(c, strings.Repeat(string(content(0, period)), t.n)+".")
			t.Expect(c, "taken")
		}
	}},
	{"datagrams", 20_000, 1_000_000, func(t *trial) {
		sink, err := stdnet.ListenPacket("udp", loopback)
		t.Must(err)
		t.Cleanup(func() { _ = sink.Close() })
		var u *net.UDP
		t.On(t.loop, func() { u, err = net.UDPOptions{SendLimit: 1 << 30}.Listen(t.loop, "udp", loopback) })
		t.Must(err)
		t.Cleanup(closer(t.loop, u))
		to := sink.LocalAddr().(*stdnet.UDPAddr).AddrPort()
		t.repeat(func(i int, done func()) { t.check(u.SendThen(content(i, 64), to, func(error) { done() })) })
	}},
}

var protocolBursts = []burst{
	{"TLS connections", 80, 1000, func(t *trial) { t.crowd(t.echoes[1], "hello", "hello") }},
	{"reserved replies", 40_000, 60_000, func(t *trial) {
		for _, c := range t.plainAndSecure(func(c *net.Stream) {
			c.OnLine(net.Lines{}, func([]byte) {
				first := c.Reserve()
				for range t.n {
					c.Reserve().Finish()
				}
				t.atPeak()
				first.Write([]byte("done"))
				first.Finish()
			})
		}) {
			t.Send(c, "\n")
			t.Expect(c, "done")
		}
	}},
	{"writes from other goroutines", 30_000, 60_000, func(t *trial) {
		for _, c := range t.plainAndSecure(func(c *net.Stream) {
			c.OnLine(net.Lines{}, func([]byte) {
				// The loop is busy here, so they all wait in its inbox.
				for i := range t.n {
					_, err := c.Reference().Write(content(64*i, 64))
					t.check(err)
				}
				t.atPeak()
			})
		}) {
			t.Send(c, "\n")
			for i := 0; i < t.n; i += 1000 {
				t.Must(expect(c, content(64*i, 64*1000)))
			}
		}
	}},
	{"net.Conn", 2, 32, func(t *trial) {
		c, text := t.stay(t.echoes[len(t.echoes)-1]), bytes.Repeat(content(0, period), t.n)
		t.goroutines++
		go func() { _, _ = c.Write(text) }() // a failure leaves the echo short
		t.atPeak()
		t.Must(expect(c, text))
	}},
	{"http bodies and headers", 2, 15, func(t *trial) {
		c, body := t.stay(t.webs[0]), bytes.Repeat(content(0, period), t.n)
		replies := bufio.NewReader(c)
		for _, path := range echoPaths {
			go func() {
				_, _ = fmt.Fprintf(c, "POST %s?%s HTTP/1.1\r\nHost: soak\r\n%sContent-Length: %d\r\n\r\n%s",
					path, strings.Repeat("%20", 3000), strings.Repeat("A: b\r\n", 8000), len(body), body)
			}()
			response, err := http.ReadResponse(replies, nil)
			t.Must(err)
			t.atPeak()
			t.Must(expectEnd(response.Body, body))
		}
	}},
	{"websocket broadcasts and messages", 3, 7, func(t *trial) {
		members := make([]*peer.Conn, soakLoops)
		for i := range members {
			c, err := join(t.Context(), t.webs[0], bytes.Repeat(content(0, period), 2))
			t.Must(err)
			t.Cleanup(func() { _ = c.CloseNow() })
			members[i] = c
		}
		messages := slices.Collect(slices.Chunk(bytes.Repeat(content(0, period), t.n), 16<<10))
		for _, message := range messages {
			t.Must(t.room.Publish(websocket.Binary, message))
		}
		t.atPeak()
		for _, c := range members {
			t.Must(expectMessages(t.Context(), c, messages...))
		}
	}},
	{"websocket connections", 1600, 9000, func(t *trial) { t.crowd(t.webs[0], upgradeRequest, "HTTP/1.1 101") }},
}

// connect is for a client that the test must not remember, as its Dial would.
func (t *trial) connect(to endpoint) client {
	c, err := to.dial()
	t.Must(err)
	return c
}

// stay opens a connection that outlasts the burst.
func (t *trial) stay(to endpoint) client {
	c := t.connect(to)
	t.Cleanup(c.reset)
	return c
}

// crowd has n connections open at once, between two that stay.
func (t *trial) crowd(to endpoint, request, response string) {
	greet := func(c client) client {
		t.Send(c, request)
		t.Expect(c, response)
		return c
	}
	if limit := procinfo.DescriptorLimit(); limit > 0 && limit < 2*t.n+200 {
		t.Skipf("%d descriptors are too few", limit)
	}
	greet(t.stay(to))
	clients := make([]client, t.n)
	for i := range clients {
		clients[i] = greet(t.connect(to))
	}
	greet(t.stay(to))
	t.atPeak()
	for _, c := range clients {
		c.reset()
	}
	awaitConnections(t.Env, t.group, 2)
}

// plainAndSecure returns a client of each kind for a server of its own. They outlast the burst.
func (t *trial) plainAndSecure(serve func(*net.Stream)) (clients []io.ReadWriter) {
	for _, config := range []*tls.Config{nil, serverTLS} {
		var listener *net.Listener
		var err error
		t.On(t.loop, func() { listener, err = net.ListenOptions{TLS: config}.Listen(t.loop, "tcp", loopback, serve) })
		t.Must(err)
		t.Cleanup(closer(t.loop, listener))
		clients = append(clients, t.stay(endpoint{addr: listener.Addr(), secure: config != nil}))
	}
	return clients
}
