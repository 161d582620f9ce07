package net_test

import (
	"crypto/tls"
	stdnet "net"
	"testing"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
)

// heldTail keeps back the end of what is written, so that the peer is left with part of a record.
type heldTail struct {
	stdnet.Conn
	hold bool
	tail []byte
}

func (c *heldTail) Write(b []byte) (int, error) {
	if c.hold {
		b, c.tail = b[:len(b)/2], append(c.tail, b[len(b)/2:]...)
	}
	n, err := c.Conn.Write(b)
	return n + len(c.tail), err
}

func TestAnIdleSessionGivesUpItsPagesAndGoesOn(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.Loops = 1
		g, addr := serve(t, net.ListenOptions{TLS: serverConfig()}, echo)
		config, record := clientConfig(), string(looptest.Noise(1, 16<<10))
		config.DynamicRecordSizingDisabled = true
		resident := func(want int) func() bool {
			return func() (is bool) {
				t.On(g.Loops()[0], func() { is = net.ResidentSessions(g.Loops()[0]) == want })
				return is
			}
		}
		socket := &heldTail{Conn: t.Dial(addr)}
		between, within := tls.Client(t.Dial(addr), config), tls.Client(socket, config)
		t.Must(within.Handshake())
		socket.hold = true
		t.Send(within, record)
		t.Send(between, record)
		t.Expect(between, record)
		t.Eventually("both have a large buffer", resident(2))
		t.Eventually("both are idle", resident(0))
		t.Send(socket.Conn, string(socket.tail))
		t.Expect(within, record)
		t.Send(between, record)
		t.Expect(between, record)
	})
}
