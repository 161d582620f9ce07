package net_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	stdnet "net"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// udpOn opens a socket that fails the test on an error, and does not keep the loop alive.
func udpOn(t *looptest.Env, l *reactor.Loop, options net.UDPOptions, address string) *net.UDP {
	t.Helper()
	u, err := options.Listen(l, "udp", address)
	t.Must(err)
	u.OnError(func(err error) { t.Error(err) })
	u.Unref()
	return u
}

func loopbackUDP(t *looptest.Env, l *reactor.Loop) *net.UDP {
	return udpOn(t, l, net.UDPOptions{}, "127.0.0.1:0")
}

// takeDatagrams runs the loop until u has received n datagrams.
func takeDatagrams(t *looptest.Env, u *net.UDP, n int) (got []net.Datagram) {
	t.Helper()
	u.Ref()
	u.Resume()
	u.OnDatagram(func(d net.Datagram) {
		d.Data = bytes.Clone(d.Data)
		if got = append(got, d); len(got) == n {
			u.Pause()
		}
	})
	if t.Must(u.Loop().Run()); len(got) != n {
		t.Fatalf("got %d datagrams, want %d", len(got), n)
	}
	return got
}

func wantDatagrams(t *looptest.Env, u *net.UDP, want ...string) {
	t.Helper()
	for i, d := range takeDatagrams(t, u, len(want)) {
		if string(d.Data) != want[i] || d.Truncated {
			t.Errorf("datagram %d has %d bytes, %.20q, truncated %v; want %d, %.20q", i, len(d.Data), d.Data, d.Truncated, len(want[i]), want[i])
		}
	}
}

func sendEach(t *looptest.Env, u *net.UDP, to netip.AddrPort, messages ...string) {
	t.Helper()
	for _, m := range messages {
		t.Must(u.SendTo([]byte(m), to))
	}
}

// askUDP sends from the standard library, and wants the same back.
func askUDP(t *looptest.Env, server netip.AddrPort, messages ...string) {
	t.Helper()
	c, err := stdnet.DialUDP("udp", nil, stdnet.UDPAddrFromAddrPort(server))
	t.Must(err)
	defer c.Close()
	t.Must(errors.Join(c.SetDeadline(time.Now().Add(looptest.Patience)), c.SetWriteBuffer(1<<17), c.SetReadBuffer(1<<17)))
	reply := make([]byte, 1<<16)
	for _, m := range messages {
		_, err = c.Write([]byte(m))
		t.Must(err)
		n, err := c.Read(reply)
		if t.Must(err); string(reply[:n]) != m {
			t.Errorf("sent %d bytes, and got %d others", len(m), n)
		}
	}
}

func TestUDPServesAGroup(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		var server *net.UDPServer
		var sockets, idle atomic.Int64
		g := t.Start(func(g *reactor.Group) (err error) {
			server, err = net.ServeUDP(g, " UDP ", " 127.0.0.1:0\n", func(u *net.UDP) {
				sockets.Add(1)
				idle.Add(1)
				used := false
				u.OnClose(func() { sockets.Add(-1) })
				u.OnDatagram(func(d net.Datagram) {
					if !used {
						used = true
						idle.Add(-1)
					}
					t.WantError(u.SendTo(d.Data, d.From), nil)
				})
			})
			return err
		})
		for _, l := range g.Loops() {
			t.On(l, func() {}) // its socket has been counted
		}
		askUDP(t, server.Addr(), "hello", "", strings.Repeat("x", 65507))
		t.Eventually("each socket has had a peer", func() bool {
			askUDP(t, server.Addr(), "again")
			return idle.Load() == 0
		})
		_, err := net.ServeUDP(g.Group, "udp", server.Addr().String(), nil)
		t.WantError(err, syscall.EADDRINUSE)
		server.Close()
		t.Eventually("the sockets have closed", func() bool { return sockets.Load() == 0 })
		_, err = net.ServeUDP(g.Group, "udp", server.Addr().String(), func(*net.UDP) {})
		t.Must(err)
	})
}

// Runs of one size and peer are merged on their way through the kernel, and must come out as they went in.
func TestUDPKeepsEveryBoundaryAndTheOrder(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, random := t.Loop(), rand.New(rand.NewPCG(1, 2))
		from, to := loopbackUDP(t, l), [2]*net.UDP{loopbackUDP(t, l), loopbackUDP(t, l)}
		for round := range 40 {
			if round == 20 {
				net.Narrow(from, func() int { return random.IntN(8) })
			}
			var want [2][]string
			for peer, size, total := 0, 64, 0; total < 30_000; total += size + 300 {
				if random.IntN(10) == 0 {
					peer = random.IntN(2)
				}
				if random.IntN(6) == 0 {
					size = []int{0, 1, 63, 64, 1472, 1473}[random.IntN(6)]
				}
				m := make([]byte, size)
				for i := range m {
					m[i] = byte(random.Uint32())
				}
				want[peer] = append(want[peer], string(m))
				t.Must(from.SendTo(m, to[peer].LocalAddr()))
				clear(m)
			}
			for peer, u := range to {
				if len(want[peer]) > 0 {
					wantDatagrams(t, u, want[peer]...)
				}
			}
		}
	})
}

func TestUDPTruncationAndSender(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		from, to := loopbackUDP(t, l), udpOn(t, l, net.UDPOptions{MaxSize: 4}, "127.0.0.1:0")
		sendEach(t, from, to.LocalAddr(), "abcde", "fghi")
		for i, d := range takeDatagrams(t, to, 2) {
			if string(d.Data) != []string{"abcd", "fghi"}[i] || d.Truncated != (i == 0) || d.From != from.LocalAddr() {
				t.Errorf("datagram %d is %+v", i, d)
			}
		}
	})
}

func TestUDPOnBothFamilies(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		both, err := net.ListenUDP(l, "udp", ":0")
		t.Must(err)
		six, err := net.ListenUDP(l, "udp6", "[::1]:0")
		if err != nil || !both.LocalAddr().Addr().Is6() {
			t.Skip("no socket for both families: ", err)
		}
		for _, u := range []*net.UDP{loopbackUDP(t, l), six} {
			sendEach(t, u, netip.AddrPortFrom(u.LocalAddr().Addr(), both.LocalAddr().Port()), "ping")
			if from := takeDatagrams(t, both, 1)[0].From; from != u.LocalAddr() {
				t.Fatalf("it came from %v, want %v", from, u.LocalAddr())
			}
			sendEach(t, both, u.LocalAddr(), "pong", "pong")
			wantDatagrams(t, u, "pong", "pong")
		}
	})
}

func TestUDPPauseLosesNothing(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		a, b := loopbackUDP(t, l), loopbackUDP(t, l)
		sendEach(t, a, b.LocalAddr(), "1", "2", "3")
		wantDatagrams(t, b, "1")
		sendEach(t, b, a.LocalAddr(), "x", "y", "z") // through the same memory
		wantDatagrams(t, a, "x", "y", "z")
		sendEach(t, a, b.LocalAddr(), "4")
		wantDatagrams(t, b, "2")
		wantDatagrams(t, b, "3", "4")
	})
}

func TestUDPConnectAndDisconnect(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		peer, stranger := loopbackUDP(t, l), loopbackUDP(t, l)
		u, err := net.DialUDP(l, "udp", peer.LocalAddr().String())
		t.Must(err)
		addr := u.LocalAddr()
		t.WantError(stranger.Send(nil), syscall.EDESTADDRREQ)
		t.WantError(u.SendTo(nil, stranger.LocalAddr()), syscall.EISCONN)
		t.Must(errors.Join(u.Send([]byte("a")), u.SendTo([]byte("b"), u.RemoteAddr())))
		sendEach(t, stranger, addr, "unwanted")
		wantDatagrams(t, peer, "a", "b")
		sendEach(t, peer, addr, "wanted")
		wantDatagrams(t, u, "wanted")
		t.Must(u.Send([]byte("last")))
		t.Must(u.Disconnect())
		wantDatagrams(t, peer, "last")
		sendEach(t, stranger, addr, "welcome")
		wantDatagrams(t, u, "welcome")
	})
}

func TestUDPOutlivesARefusal(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Wine 8 does not report a refusal, and stops polling the socket")
	}
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		gone, u := loopbackUDP(t, l), loopbackUDP(t, l)
		t.Must(errors.Join(u.Connect(gone.LocalAddr()), gone.Connect(gone.LocalAddr()))) // it holds the port, and hears only itself
		var refusal error
		u.OnError(func(err error) { refusal = err; u.Pause() })
		u.OnDatagram(func(net.Datagram) {})
		u.Ref()
		t.Must(u.Send([]byte("lost")))
		t.Must(l.Run())
		t.WantError(refusal, syscall.ECONNREFUSED)

		t.Must(u.Send([]byte("lost too"))) // this refusal waits for the next send
		t.Must(l.Run())
		t.Must(gone.Disconnect())
		t.Must(u.Send([]byte("found")))
		wantDatagrams(t, gone, "found")
		sendEach(t, gone, u.LocalAddr(), "reply")
		wantDatagrams(t, u, "reply")
	})
}

func TestUDPComplaintCostsNoLaterDatagram(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		u, to := loopbackUDP(t, l), loopbackUDP(t, l)
		t.Must(u.Connect(to.LocalAddr()))
		direct := strings.Repeat("direct", 1400)
		for _, message := range []string{"queued", direct} {
			var reported []error
			u.OnError(func(err error) { reported = append(reported, err) })
			net.Warn(u, syscall.EHOSTUNREACH)
			t.Must(u.Send([]byte(message)))
			if wantDatagrams(t, to, message); len(reported) != 1 || !errors.Is(reported[0], syscall.EHOSTUNREACH) {
				t.Errorf("for %d bytes, OnError got %v", len(message), reported)
			}
		}
		u.OnError(func(error) {})
		for _, message := range []string{direct, "in the same turn"} {
			net.Warn(u, syscall.ECONNREFUSED)
			t.Must(u.Send([]byte(message)))
		}
		wantDatagrams(t, to, direct, "in the same turn")
	})
}

func TestUDPErrorsConcernOneDatagram(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		u, to := loopbackUDP(t, l), loopbackUDP(t, l)
		var results, others []error
		u.OnError(func(err error) { others = append(others, err) })
		done := func(err error) { results = append(results, err) }
		wrongFamily := netip.AddrPortFrom(netip.IPv6Loopback(), to.LocalAddr().Port())
		t.WantError(u.SendThen(make([]byte, 1<<16), to.LocalAddr(), done), syscall.EMSGSIZE)
		t.Must(errors.Join(u.SendThen([]byte("a"), to.LocalAddr(), done), u.SendThen(make([]byte, 65508), to.LocalAddr(), done),
			u.SendTo(nil, wrongFamily), u.SendThen([]byte("b"), to.LocalAddr(), done), u.SetTTL(9)))
		if len(results)+len(others) > 0 {
			t.Error("a callback ran inline")
		}
		if wantDatagrams(t, to, "a", "b"); len(results) != 3 || len(others) != 1 {
			t.Fatalf("the sends gave %v, and OnError %v", results, others)
		}
		for i, err := range append(results, others...) {
			t.WantError(err, []error{nil, syscall.EMSGSIZE, nil, syscall.EAFNOSUPPORT}[i])
		}
	})
}

func TestUDPSendQueueIsBoundedAndCloseEmptiesIt(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		u, to := udpOn(t, l, net.UDPOptions{SendLimit: 3 * 65}, "127.0.0.1:0"), loopbackUDP(t, l)
		sendEach(t, u, to.LocalAddr(), "1", "2", "3", "4", "5") // no limit while the kernel has room
		wantDatagrams(t, to, "1", "2", "3", "4", "5")
		room := 0
		net.Narrow(u, func() int { return room })
		var events []string
		sendEach(t, u, to.LocalAddr(), "a", "b")
		t.Must(u.SendThen([]byte("c"), to.LocalAddr(), func(err error) { t.WantError(err, nil); events = append(events, "sent") }))
		t.WantError(u.SendTo(nil, to.LocalAddr()), net.ErrSendQueueFull)
		if datagrams, size := u.Queued(); datagrams != 3 || size != 3 {
			t.Errorf("%d datagrams of %d bytes are queued", datagrams, size)
		}
		u.OnClose(func() { events = append(events, "closed") })
		u.Close()
		u.Close()
		t.WantError(u.SendTo(nil, to.LocalAddr()), net.ErrClosed)
		t.WantError(u.SetTTL(1), net.ErrClosed)
		handles.SetTimeout(l, time.Millisecond, func() { room = 1 }).Unref()
		if t.Must(l.Run()); !slices.Equal(events, []string{"sent", "closed"}) {
			t.Errorf("the events were %v", events)
		}
		wantDatagrams(t, to, "a", "b", "c")
	})
}

func TestUDPEndsWithItsScope(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		peer := loopbackUDP(t, l)
		var scope loop.Scope
		var u *net.UDP
		scope.Init(loop.Of(l))
		loop.Of(l).Within(&scope, func() { u = loopbackUDP(t, l) })
		net.Narrow(u, func() int { return 0 })
		var result error
		t.Must(u.SendThen(nil, peer.LocalAddr(), func(err error) { result = err }))
		u.OnDatagram(func(net.Datagram) { panic("in a datagram") })
		sendEach(t, peer, u.LocalAddr(), "1", "2")
		t.Must(l.Run())
		t.WantPanics(1)
		if _, ok := errors.AsType[*reactor.PanicError](result); !ok {
			t.Errorf("the waiting send ended with %v", result)
		}
		udpOn(t, l, net.UDPOptions{}, u.LocalAddr().String()) // the port is free
	})
}

func TestUDPFloodHoldsUpNeitherTimersNorShutdown(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = time.Hour
		fired, stopped := make(chan struct{}), make(chan error, 1)
		g := t.Start(func(g *reactor.Group) error {
			_, err := net.ServeUDP(g, "udp", "127.0.0.1:0", func(u *net.UDP) {
				u.OnDatagram(func(d net.Datagram) { _, _ = u.SendTo(d.Data, d.From), u.SendTo(d.Data, d.From) })
				if u.Loop().Index() == 0 {
					t.WantError(u.SendTo([]byte("more"), u.LocalAddr()), nil)
					handles.SetTimeout(u.Loop(), 20*time.Millisecond, func() { close(fired) })
				}
			})
			return err
		})
		looptest.Await(t, fired)
		g.Shutdown()
		go func() { stopped <- g.Wait() }()
		t.Must(looptest.Await(t, stopped))
	})
}

func TestUDPGoesFromBusyToAsleepAndBack(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		u, owed := loopbackUDP(t, l), 0
		u.OnDatagram(func(d net.Datagram) {
			if owed--; owed >= 32 {
				t.Must(u.SendTo(d.Data, d.From))
			} else if owed == 0 {
				handles.SetTimeout(l, 10*time.Millisecond, u.Unref)
			}
		})
		for range 2 {
			owed = 1000
			u.Ref()
			sendEach(t, u, u.LocalAddr(), slices.Repeat([]string{"x"}, 32)...)
			before := loop.Of(l).Metrics.Iterations.Load()
			t.Must(l.Run())
			if turns := loop.Of(l).Metrics.Iterations.Load() - before; owed != 0 || turns > 1100 {
				t.Errorf("%d datagrams are missing after %d turns", owed, turns)
			}
		}
	})
}

func TestUDPSendsFromIdleAndSendCallbacksInTurn(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		u, rounds := loopbackUDP(t, l), 0
		var idle *handles.Hook
		idle = handles.NewIdle(l, func() {
			idle.Stop()
			t.Must(u.SendThen([]byte("x"), u.LocalAddr(), func(err error) {
				if rounds++; err == nil && rounds < 1100 {
					idle.Start()
				}
			}))
		})
		if t.Must(l.Run()); rounds != 1100 {
			t.Errorf("it stopped after %d rounds", rounds)
		}
	})
}

func TestUDPRefusesBadInput(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		u := loopbackUDP(t, l)
		second := func(_ *net.UDP, err error) error { return err }
		for want, err := range map[string]error{
			"unknown network":            second(net.ListenUDP(l, "tcp", "127.0.0.1:0")),
			"missing port":               second(net.ListenUDP(l, "udp", "127.0.0.1")),
			"not an address for udp6":    second(net.ListenUDP(l, "udp6", "127.0.0.1:0")),
			"in use":                     second(net.ListenUDP(l, "udp", u.LocalAddr().String())),
			"negative":                   second(net.UDPOptions{MaxSize: -1}.Listen(l, "udp", "127.0.0.1:0")),
			"needs a port":               second(net.DialUDP(l, "udp", "127.0.0.1:0")),
			"needs an address":           u.Connect(netip.AddrPort{}),
			"0 is not from 1 to 255":     u.SetTTL(0),
			"256 is not from 0 to 255":   u.SetMulticastTTL(256),
			"not a multicast address":    u.Join(net.Membership{Group: u.LocalAddr().Addr()}),
			`no interface "nonexistent"`: u.SetMulticastInterface("nonexistent"),
		} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})
}
