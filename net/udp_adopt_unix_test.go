//go:build unix

package net_test

import (
	stdnet "net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

func fileOfSocket(t *looptest.Env, socket interface {
	File() (*os.File, error)
	Close() error
},
) *os.File {
	f, err := socket.File()
	t.Must(err)
	t.Must(socket.Close())
	return f
}

func TestUDPTakesOverABoundSocket(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		bound, err := stdnet.ListenUDP("udp4", &stdnet.UDPAddr{IP: stdnet.IPv4(127, 0, 0, 1)})
		t.Must(err)
		addr := bound.LocalAddr().(*stdnet.UDPAddr)
		client, err := stdnet.DialUDP("udp4", nil, addr)
		t.Must(err)
		defer client.Close()
		t.Must(client.SetDeadline(time.Now().Add(looptest.Patience)))
		t.Send(client, "what started the service")
		options := net.UDPOptions{File: fileOfSocket(t, bound)}
		t.Start(func(g *reactor.Group) error {
			server, err := options.Serve(g, "udp", "never parsed", func(u *net.UDP) {
				u.OnDatagram(func(d net.Datagram) { t.WantError(u.SendTo(d.Data, d.From), nil) })
			})
			if err == nil && server.Addr().String() != addr.String() {
				t.Errorf("it serves %v, want %v", server.Addr(), addr)
			}
			return err
		})
		t.Expect(client, "what started the service")
	})
}

func TestUDPTakesOverAConnectedSocketAndNoOtherKind(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		peer, err := net.ListenUDP(l, "udp4", "127.0.0.1:0")
		t.Must(err)
		connected, err := stdnet.DialUDP("udp4", nil, stdnet.UDPAddrFromAddrPort(peer.LocalAddr()))
		t.Must(err)
		u, err := net.UDPOptions{File: fileOfSocket(t, connected)}.Listen(l, "udp", "")
		t.Must(err)
		var from netip.AddrPort
		peer.OnDatagram(func(d net.Datagram) { from = d.From; peer.Close() })
		t.Must(u.Send(nil))
		t.Must(l.Run())
		if u.RemoteAddr() != peer.LocalAddr() || from != u.LocalAddr() {
			t.Errorf("its peer is %v, which heard from %v", u.RemoteAddr(), from)
		}

		listener, err := stdnet.ListenTCP("tcp4", &stdnet.TCPAddr{IP: stdnet.IPv4(127, 0, 0, 1)})
		t.Must(err)
		_, err = net.UDPOptions{File: fileOfSocket(t, listener)}.Listen(l, "udp", "")
		if err == nil || !strings.Contains(err.Error(), "not a UDP socket") {
			t.Errorf("a TCP listener gave %v", err)
		}
	})
}
