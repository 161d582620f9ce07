package net_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdnet "net"
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// hostTable resolves a name to the addresses listed for it.
type hostTable map[string]string

func (h hostTable) LookupNetIP(_ context.Context, _, host string) (addrs []netip.Addr, err error) {
	for text := range strings.FieldsSeq(h[host]) {
		addrs = append(addrs, netip.MustParseAddr(text))
	}
	return addrs, nil
}

func (h hostTable) LookupAddr(_ context.Context, addr string) (names []string, err error) {
	for name, addrs := range h {
		if addrs == addr {
			names = append(names, name+".")
		}
	}
	return names, nil
}

// silentResolver is the standard resolver, asking a server on loopback that never answers.
func silentResolver(t *looptest.Env) *stdnet.Resolver {
	server, err := stdnet.ListenPacket("udp", "127.0.0.1:0")
	t.Must(err)
	t.Cleanup(func() { _ = server.Close() })
	return &stdnet.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (stdnet.Conn, error) {
		c, err := new(stdnet.Dialer).DialContext(t.Context(), "udp", server.LocalAddr().String())
		if err == nil {
			context.AfterFunc(t.Context(), func() { _ = c.Close() })
		}
		return c, err
	}}
}

func lookupStats(t *looptest.Env) pool.KindStats {
	p, err := pool.Shared()
	t.Must(err)
	return p.Stats().Kinds[pool.Lookup]
}

func TestGetAddrInfoAndGetNameInfo(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, hosts := t.Loop(), hostTable{"both.test": "::1 ::ffff:127.0.0.1", "four.test": "127.0.0.4"}
		for _, c := range [][4]string{
			{"", " both.test\n", "80", "[[::1]:80 127.0.0.1:80] <nil>"},
			{"IP4", "both.test", "HTTPS", "[127.0.0.1:443] <nil>"},
			{"ip6", "four.test", "", "[] lookup four.test: no suitable address"},
			{"", "::1", "", "[[::1]:0] <nil>"},
			{"", "127.0.0.9", "http", "[127.0.0.9:80] <nil>"},
			{"", "four.test", "70000", "[] address 70000: invalid port"},
			{"udp", "four.test", "", "[] unknown network udp"},
		} {
			got := "no callback"
			net.LookupOptions{Resolver: hosts, Network: c[0]}.GetAddrInfo(l, c[1], c[2], func(addrs []netip.AddrPort, err error) {
				got = fmt.Sprintf("%v %v", addrs, err)
			})
			if t.Must(l.Run()); got != c[3] {
				t.Errorf("%q gave %s", c, got)
			}
		}
		var got string
		net.LookupOptions{Resolver: hosts}.GetNameInfo(l, netip.MustParseAddr("::ffff:127.0.0.4"), func(names []string, err error) {
			got = fmt.Sprint(names, err)
		})
		if t.Must(l.Run()); got != "[four.test] <nil>" {
			t.Error(got)
		}
	})
}

func TestStalledLookupsLeaveWorkersForFiles(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, options, calls := t.Loop(), net.LookupOptions{Resolver: silentResolver(t)}, 0
		cancelled := func(err error) { calls++; t.WantError(err, context.Canceled) }
		var stalled []requests.Request
		for i := range 4 {
			stalled = append(stalled,
				options.GetAddrInfo(l, fmt.Sprintf("stalled%d.test.", i), "", func(_ []netip.AddrPort, err error) { cancelled(err) }),
				options.GetNameInfo(l, netip.AddrFrom4([4]byte{127, 9, 9, byte(i)}), func(_ []string, err error) { cancelled(err) }))
		}
		stalled = append(stalled, net.DialOptions{Resolver: options.Resolver}.Dial(l, "tcp", "stalled.test.:1", func(_ *net.Stream, err error) { cancelled(err) }))
		t.Eventually("two look-ups run", func() bool { return lookupStats(t).Running == 2 })
		fs.ReadFile(l, "resolve_test.go", func(_ []byte, err error) {
			if s := lookupStats(t); err != nil || calls != 0 || s.Running != 2 || s.Queued != 7 {
				t.Errorf("%v, after %d look-ups; %+v", err, calls, s)
			}
			for _, r := range stalled {
				if !r.Cancel() || r.Cancel() {
					t.Error("a look-up can be cancelled exactly once")
				}
			}
		})
		if t.Must(l.Run()); calls != len(stalled) {
			t.Errorf("%d callbacks", calls)
		}
	})
}

func TestLookupsTimeOutRunningOrQueued(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, resolver, calls := t.Loop(), silentResolver(t), 0
		brief := net.LookupOptions{Resolver: resolver, Timeout: 20 * time.Millisecond}
		timedOut := func(err error) { calls++; t.WantError(err, os.ErrDeadlineExceeded) }
		ask := func() {
			brief.GetAddrInfo(l, "brief.test.", "", func(_ []netip.AddrPort, err error) { timedOut(err) })
			brief.GetNameInfo(l, netip.MustParseAddr("127.9.9.9"), func(_ []string, err error) { timedOut(err) })
			net.DialOptions{Resolver: resolver, Timeout: brief.Timeout}.Dial(l, "tcp", "brief.test.:1", func(_ *net.Stream, err error) { timedOut(err) })
		}
		ask()
		t.Must(l.Run())
		for range 2 {
			defer net.LookupOptions{Resolver: resolver}.GetAddrInfo(l, "long.test.", "", nil).Cancel()
		}
		for ask(); calls < 6 && !t.Failed(); {
			t.Must(l.RunOnce())
		}
		if s := lookupStats(t); s.Completed+s.Canceled == 0 || s.Running+s.Queued < 2 {
			t.Errorf("the queued ones waited for the long ones: %+v", s)
		}
	})
}

// dialByName returns the address that was reached.
func dialByName(t *looptest.Env, l *reactor.Loop, options net.DialOptions, address string) (reached netip.Addr, err error) {
	err = errors.New("no callback")
	options.Dial(l, "tcp", address, func(c *net.Stream, e error) {
		if err = e; err == nil {
			reached = c.RemoteAddr().Addr()
			c.Abort()
		}
	})
	t.Must(l.Run())
	return reached, err
}

func TestDialTriesEveryAddressOfAName(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		ln, err := stdnet.Listen("tcp4", "127.0.0.1:0")
		t.Must(err)
		defer ln.Close()
		l, port := t.Loop(), fmt.Sprint(":", ln.Addr().(*stdnet.TCPAddr).Port)
		// A connection from that port on ::1 keeps anything else from listening there.
		if other, err := stdnet.Listen("tcp6", "[::1]:0"); err == nil {
			defer other.Close()
			from := &stdnet.TCPAddr{IP: stdnet.IPv6loopback, Port: ln.Addr().(*stdnet.TCPAddr).Port}
			c, err := (&stdnet.Dialer{LocalAddr: from}).Dial("tcp6", other.Addr().String())
			if err != nil {
				t.Skip(err)
			}
			defer c.Close()
		}
		hosts := hostTable{"first.test": "127.0.0.1 ::1", "fallback.test": "::1 ::1 127.0.0.1", "none.test": "::1"}
		for _, delay := range []time.Duration{time.Hour, -1} { // a refusal must not wait for the delay
			options := net.DialOptions{Resolver: hosts, FallbackDelay: delay}
			for name, reachable := range map[string]bool{"first.test": true, "fallback.test": true, "none.test": false, "unknown.test": false} {
				if reached, err := dialByName(t, l, options, name+port); (err == nil) != reachable || reached.Is4() != reachable {
					t.Errorf("%s: %v, %v", name, reached, err)
				}
			}
		}
		before := lookupStats(t)
		if _, err := dialByName(t, l, net.DialOptions{}, "127.0.0.1"+port); err != nil || lookupStats(t) != before {
			t.Error("a literal address failed, or used the pool:", err)
		}
		if _, err := dialByName(t, l, net.DialOptions{}, "localhost"+port); err != nil {
			t.Error(err)
		}
	})
}

func TestDialShakesHandsWithinItsTimeout(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		_, secure := serve(t, net.ListenOptions{TLS: serverConfig()}, echo)
		_, silent := serve(t, net.ListenOptions{}, func(c *net.Stream) { c.OnData(func(b []byte) int { return len(b) }) })
		l, got := t.Loop(), ""
		options := net.DialOptions{
			Resolver: hostTable{"gyre.test": "127.0.0.1", "wrong.test": "127.0.0.1"},
			TLS:      &tls.Config{RootCAs: trusting(serverCert)},
		}
		options.Dial(l, "tcp", fmt.Sprint("gyre.test:", secure.Port()), func(c *net.Stream, err error) {
			t.Must(err)
			state, _ := net.TLSState(c)
			c.WriteString(state.ServerName + "\n")
			c.OnLine(net.Lines{}, func(line []byte) { got = string(line); c.Close() })
		})
		if t.Must(l.Run()); got != "gyre.test" {
			t.Error(got)
		}
		_, err := dialByName(t, l, options, fmt.Sprint("wrong.test:", secure.Port()))
		if _, ok := errors.AsType[*tls.CertificateVerificationError](err); !ok {
			t.Error("a certificate for another name gave", err)
		}
		options.Timeout = 50 * time.Millisecond
		_, err = dialByName(t, l, options, silent.String())
		t.WantError(err, os.ErrDeadlineExceeded)
	})
}

func TestLookupWithNoCallbackLogsItsError(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, options := t.Loop(), net.LookupOptions{Resolver: hostTable{"known.test": "127.0.0.1"}}
		options.GetAddrInfo(l, "known.test", "", nil)
		options.GetAddrInfo(l, "unknown.test", "", nil)
		options.GetAddrInfo(l, "cancelled.test", "", nil).Cancel()
		t.Must(l.Run())
		if logs := t.Logs.TakeAll(); len(logs) != 1 || !strings.Contains(fmt.Sprint(logs[0].ContextMap()), "unknown.test") {
			t.Error("logged:", logs)
		}
	})
}
