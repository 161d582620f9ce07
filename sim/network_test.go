package sim_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// connect gives each side of one connection to a function, once both exist.
func connect(l *reactor.Loop, network, address string, use func(client, server *net.Stream)) {
	var client, server *net.Stream
	var ln *net.Listener
	meet := func() {
		if client != nil && server != nil {
			ln.Close()
			use(client, server)
		}
	}
	ln = must(net.Listen(l, network, address, func(s *net.Stream) { server = s; meet() }))
	if network == "tcp" {
		address = ln.Addr().String()
	}
	net.Dial(l, network, address, func(s *net.Stream, err error) { client = must(s, err); meet() })
}

// collect reports a stream's input and the cause of its close.
func collect(s *net.Stream, report func([]byte, error)) {
	var got []byte
	s.OnData(func(b []byte) int {
		got = append(got, b...)
		return len(b)
	})
	s.OnClose(func(cause error) { report(got, cause) })
}

var large = bytes.Repeat([]byte("0123456789abcde"), 40_000)

// scenes each report whether they saw what they should.
var scenes = map[string]func(t *testing.T, l *reactor.Loop, report func(bool)){
	"a closed port refuses": func(_ *testing.T, l *reactor.Loop, report func(bool)) {
		ln := must(net.Listen(l, "tcp", "127.0.0.1:0", nil))
		ln.OnClose(func() {
			net.Dial(l, "tcp", ln.Addr().String(), func(_ *net.Stream, err error) { report(errors.Is(err, syscall.ECONNREFUSED)) })
		})
		ln.Close()
	},
	"a port has one listener": func(_ *testing.T, l *reactor.Loop, report func(bool)) {
		ln := must(net.Listen(l, "tcp", "127.0.0.1:0", nil))
		_, err := net.Listen(l, "tcp", ln.Addr().String(), nil)
		report(errors.Is(err, syscall.EADDRINUSE))
		ln.Close()
	},
	"an abort is a reset": func(_ *testing.T, l *reactor.Loop, report func(bool)) {
		connect(l, "tcp", "127.0.0.1:0", func(client, server *net.Stream) {
			mirrored := client.LocalAddr() == server.RemoteAddr() && client.RemoteAddr() == server.LocalAddr()
			collect(client, func(_ []byte, cause error) { report(mirrored && errors.Is(cause, syscall.ECONNRESET)) })
			server.Abort()
		})
	},
	"an answer follows a half-close": func(_ *testing.T, l *reactor.Loop, report func(bool)) {
		connect(l, "tcp", "127.0.0.1:0", func(client, server *net.Stream) {
			server.OnData(func([]byte) int { return 0 })
			server.OnEnd(func(rest []byte) {
				server.Write(rest)
				server.Close()
			})
			collect(client, func(got []byte, cause error) { report(bytes.Equal(got, large) && cause == nil) })
			client.Write(large)
			client.CloseWrite()
		})
	},
	"a file is sent": func(t *testing.T, l *reactor.Loop, report func(bool)) {
		f := must(os.Create(filepath.Join(t.TempDir(), "file")))
		must(io.Copy(f, bytes.NewReader(large)))
		connect(l, "tcp", "127.0.0.1:0", func(client, server *net.Stream) {
			collect(client, func(got []byte, cause error) { report(bytes.Equal(got, large) && cause == nil) })
			server.SendFile(f, 0, -1, func(error) { f.Close() })
			server.Close()
		})
	},
	"a closed UDP port refuses": func(_ *testing.T, l *reactor.Loop, report func(bool)) {
		gone := must(net.ListenUDP(l, "udp", "127.0.0.1:0"))
		u := must(net.DialUDP(l, "udp", gone.LocalAddr().String()))
		u.OnDatagram(func(net.Datagram) {})
		u.OnError(func(err error) {
			report(errors.Is(err, syscall.ECONNREFUSED))
			u.Close()
		})
		gone.OnClose(func() { must(0, u.Send(nil)) })
		gone.Close()
	},
}

// alone runs a loop until it has nothing left to do.
func alone(t *testing.T, w *sim.World, setup func(*reactor.Loop)) {
	t.Helper()
	l := must(w.Options().NewLoop())
	setup(l)
	if err := errors.Join(l.Run(), l.Close()); err != nil {
		t.Fatal(err)
	}
}

func TestNetworkAgreesWithTheKernel(t *testing.T) {
	for name, scene := range scenes {
		play := func(t *testing.T, run func(setup func(*reactor.Loop))) {
			var reports []bool
			run(func(l *reactor.Loop) { scene(t, l, func(ok bool) { reports = append(reports, ok) }) })
			if !slices.Equal(reports, []bool{true}) {
				t.Errorf("it reported %v", reports)
			}
		}
		t.Run(name, func(t *testing.T) {
			sim.Config{Seeds: 10, Without: sim.Failures}.Run(t, func(t *testing.T, w *sim.World) {
				play(t, func(setup func(*reactor.Loop)) { alone(t, w, setup) })
			})
			if runtime.GOOS != "linux" { // which is the model
				return
			}
			looptest.Each(t, func(t *looptest.Env) {
				play(t.T, func(setup func(*reactor.Loop)) {
					l := t.Loop()
					setup(l)
					t.Must(l.Run())
				})
			})
		})
	}
}

// strike gives every kind of fault its chance, and returns the world.
func strike(t *testing.T, without sim.Faults, seed uint64) *sim.World {
	w := sim.Config{Without: without}.New(seed)
	options := w.Options()
	options.Logger = zap.NewNop()
	l := must(options.NewLoop())
	ln := must(net.Listen(l, "tcp", ":80", func(s *net.Stream) {
		collect(s, func([]byte, error) {})
		handles.SetTimeout(l, time.Second, s.Abort)
	}))
	u := must(net.ListenUDP(l, "udp", ":80"))
	for range 10 {
		must(0, u.SendTo(nil, netip.MustParseAddrPort("127.0.0.1:80")))
		net.Dial(l, "tcp", "127.0.0.1:80", func(s *net.Stream, err error) {
			if err == nil {
				s.Write(large[:5000])
			}
		})
	}
	handles.SetTimeout(l, time.Minute, ln.Close)
	if err := errors.Join(l.Run(), l.Close()); err != nil {
		t.Fatal(err)
	}
	return w
}

func TestEachFaultStrikesUnlessLeftOut(t *testing.T) {
	for kind := sim.Faults(1); kind < sim.AllFaults; kind <<= 1 {
		struck := 0
		for seed := range uint64(20) {
			w := strike(t, sim.AllFaults&^kind, seed)
			if struck += w.Injected(kind); w.Injected(sim.AllFaults&^kind) > 0 {
				t.Fatalf("with only kind %b, others struck", kind)
			}
		}
		if struck == 0 {
			t.Errorf("kind %b never struck", kind)
		}
	}
}

func TestNamesAreTheWorldsOwn(t *testing.T) {
	w := sim.New()
	w.SetHost("DB.test", netip.MustParseAddr("192.0.2.7"))
	var got []string
	alone(t, w, func(l *reactor.Loop) {
		ln := must(net.Listen(l, "tcp", "db.test:5432", (*net.Stream).Close))
		net.Dial(l, "tcp", "db.test.:5432", func(s *net.Stream, err error) {
			got = append(got, must(s, err).RemoteAddr().String())
			ln.Close()
		})
		net.GetNameInfo(l, netip.MustParseAddr("192.0.2.7"), func(names []string, _ error) { got = append(got, names...) })
		net.GetAddrInfo(l, "other.test", "", func(_ []netip.AddrPort, err error) { got = append(got, err.Error()) })
	})
	if want := "[db.test lookup other.test: no such host 192.0.2.7:5432]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestLookUpTimesOutOnTheVirtualClock(t *testing.T) {
	timeouts := 0
	for seed := range uint64(100) {
		w := sim.Config{}.New(seed)
		alone(t, w, func(l *reactor.Loop) {
			net.LookupOptions{Timeout: 100 * time.Microsecond}.GetAddrInfo(l, "localhost", "", func(_ []netip.AddrPort, err error) {
				if err == nil {
					return
				}
				if timeouts++; !errors.Is(err, os.ErrDeadlineExceeded) || w.Elapsed() < 100*time.Microsecond {
					t.Errorf("seed %d, at %v: %v", seed, w.Elapsed(), err)
				}
			})
		})
	}
	if timeouts == 0 {
		t.Error("no delay outlasted the timeout")
	}
}

func TestGroupsAndBroadcastsReachTheirMembers(t *testing.T) {
	var got []string
	group := netip.MustParseAddr("239.1.2.3")
	alone(t, sim.New(), func(l *reactor.Loop) {
		for _, name := range []string{"member", "other"} {
			u := must(net.UDPOptions{SharePort: true}.Listen(l, "udp4", ":9000"))
			u.OnDatagram(func(d net.Datagram) { got = append(got, name+" "+string(d.Data)) })
			handles.SetTimeout(l, time.Second, u.Close)
			if name == "member" {
				must(0, u.Join(net.Membership{Group: group}))
			}
		}
		sender := must(net.ListenUDP(l, "udp4", ":0"))
		must(0, errors.Join(sender.SetBroadcast(true), sender.SendTo([]byte("group"), netip.AddrPortFrom(group, 9000)),
			sender.SendTo([]byte("all"), netip.MustParseAddrPort("255.255.255.255:9000"))))
	})
	if want := "[member group member all other all]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
}

func TestUnixSocketsStayReal(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it has named pipes")
	}
	var got string
	t.Chdir(t.TempDir())
	alone(t, sim.New(), func(l *reactor.Loop) {
		connect(l, "unix", "socket", func(client, server *net.Stream) {
			collect(client, func(b []byte, _ error) { got = string(b) })
			server.WriteString("through the kernel")
			server.AfterSent(func(error) { server.Close() })
		})
	})
	if got != "through the kernel" {
		t.Errorf("got %q", got)
	}
}

func TestSimulatedSocketsAreNoFiles(t *testing.T) {
	exported := errors.New("no answer")
	alone(t, sim.New(), func(l *reactor.Loop) {
		ln := must(net.Listen(l, "tcp", ":80", nil))
		if _, err := ln.File(); err == nil {
			t.Error("a listener gave a file")
		}
		ln.Close()
		connect(l, "tcp", "127.0.0.1:0", func(client, _ *net.Stream) {
			client.Export(func(_ *os.File, _ []byte, err error) {
				exported = err
				client.Close()
			})
		})
	})
	if !errors.Is(exported, errors.ErrUnsupported) {
		t.Errorf("Export gave %v", exported)
	}
}

// The seed does not govern goroutines, but they must still be served.
func TestAdapterWorksOutsideDeterminism(t *testing.T) {
	received := make(chan []byte, 1)
	alone(t, sim.New(), func(l *reactor.Loop) {
		options := net.ListenOptions{StreamOptions: net.StreamOptions{WriteTimeout: -1}}
		var ln *net.Listener
		ln = must(options.Listen(l, "tcp", ":80", func(s *net.Stream) {
			ln.Close()
			s.Write(large)
			s.CloseWrite()
		}))
		net.Dial(l, "tcp", ":80", func(s *net.Stream, err error) {
			c := net.StdConn(must(s, err))
			go func() {
				defer c.Close()
				received <- must(io.ReadAll(c))
			}()
		})
	})
	if got := <-received; !bytes.Equal(got, large) {
		t.Errorf("%d of %d bytes came", len(got), len(large))
	}
}
