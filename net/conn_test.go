package net_test

import (
	"bytes"
	"errors"
	"io"
	stdnet "net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

func stdListen(t *looptest.Env, options net.ListenOptions) (*looptest.Running, stdnet.Listener) {
	t.Helper()
	g := t.Start(func(*reactor.Group) error { return nil })
	ln, err := options.StdListen(g.Group, "tcp", "127.0.0.1:0")
	t.Must(err)
	return g, ln
}

func TestStdConnPassesNettest(t *testing.T) {
	for _, kind := range []string{"plain", "TLS"} {
		t.Run(kind, func(t *testing.T) {
			looptest.Each(t, func(t *looptest.Env) {
				var options net.ListenOptions
				if kind == "TLS" {
					options.TLS = serverConfig()
				}
				g, ln := stdListen(t, options)
				nettest.TestConn(t.T, func() (accepted, dialled stdnet.Conn, stop func(), err error) {
					l, ready := g.Loops()[0], make(chan error, 1)
					t.On(l, func() {
						net.Dial(l, "tcp", ln.Addr().String(), func(s *net.Stream, err error) {
							if err == nil {
								if options.TLS != nil {
									net.StartTLSClient(s, clientConfig(), func(error) {})
								}
								dialled = net.StdConn(s)
							}
							ready <- err
						})
					})
					if err = <-ready; err == nil {
						accepted, err = ln.Accept()
					}
					return accepted, dialled, func() { _, _ = accepted.Close(), dialled.Close() }, err
				})
			})
		})
	}
}

func acceptFrom(t *looptest.Env, ln stdnet.Listener) (client *stdnet.TCPConn, server stdnet.Conn) {
	t.Helper()
	client = t.Dial(ln.Addr().(*stdnet.TCPAddr).AddrPort())
	server, err := ln.Accept()
	t.Must(err)
	t.Cleanup(func() { _ = server.Close() })
	return client, server
}

func TestStdConnTakesOverAPausedStream(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		conns := make(chan stdnet.Conn, 1)
		_, addr := serve(t, net.ListenOptions{}, func(s *net.Stream) {
			s.OnData(func(b []byte) int {
				s.WriteString("from the loop, ")
				s.Pause()
				conns <- net.StdConn(s)
				return 1
			})
		})
		client := t.Dial(addr)
		t.Send(client, "-unread")
		t.Must(client.CloseWrite())
		c := looptest.Await(t, conns)
		t.ExpectEnd(c, "unread")
		t.Send(c, "from a goroutine")
		t.Must(c.Close())
		t.ExpectEnd(client, "from the loop, from a goroutine")
		t.WantError(c.Close(), net.ErrClosed)
		if c.RemoteAddr().String() != client.LocalAddr().String() || c.LocalAddr().String() != addr.String() {
			t.Errorf("the addresses are %v and %v", c.LocalAddr(), c.RemoteAddr())
		}
	})
}

func TestStdConnOfAStreamWhoseInputHasEnded(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		conns := make(chan stdnet.Conn, 1)
		_, addr := serve(t, net.ListenOptions{}, func(s *net.Stream) { s.OnEnd(func([]byte) { conns <- net.StdConn(s) }) })
		t.Must(t.Dial(addr).CloseWrite())
		c := looptest.Await(t, conns)
		t.ExpectEnd(c, "")
		t.Must(c.Close())
	})
}

func TestStdConnHasBackPressureEachWay(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		_, ln := stdListen(t, net.ListenOptions{StreamOptions: net.StreamOptions{WriteLimit: 100_000}})
		client, server := acceptFrom(t, ln)
		data := looptest.Noise(1, 64<<20)
		for _, pair := range [][2]stdnet.Conn{{client, server}, {server, client}} {
			t.Must(pair[0].SetWriteDeadline(time.Now().Add(200 * time.Millisecond)))
			n, err := pair[0].Write(data)
			t.WantError(err, os.ErrDeadlineExceeded)
			t.Must(pair[0].(interface{ CloseWrite() error }).CloseWrite())
			t.ExpectEnd(pair[1], string(data[:n]))
		}
	})
}

func TestStdConnKeepsConcurrentWritesWhole(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		_, ln := stdListen(t, net.ListenOptions{})
		client, server := acceptFrom(t, ln)
		const size = 1 << 20
		for letter := range byte(4) {
			go func() { _, _ = server.Write(bytes.Repeat([]byte{letter}, size)) }()
		}
		for i := range 4 {
			b := make([]byte, size)
			if _, err := io.ReadFull(client, b); err != nil || bytes.Count(b, b[:1]) != size {
				t.Fatalf("write %d is mixed with another, or failed: %v", i, err)
			}
		}
	})
}

func TestStdConnReportsAReset(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		_, ln := stdListen(t, net.ListenOptions{})
		client, server := acceptFrom(t, ln)
		t.Must(errors.Join(client.SetLinger(0), client.Close()))
		_, readErr := server.Read(make([]byte, 1))
		t.Eventually("a write fails", func() bool { _, err := server.Write([]byte("x")); return err != nil })
		if _, ok := errors.AsType[*stdnet.OpError](readErr); !ok {
			t.Errorf("a read gave %v", readErr)
		}
	})
}

func TestStdListenerEndsAtShutdownAndItsConnsGoOn(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g, ln := stdListen(t, net.ListenOptions{})
		client, server := acceptFrom(t, ln)
		g.Shutdown()
		_, err := ln.Accept()
		t.WantError(err, net.ErrClosed)
		t.Send(server, "still open")
		t.Must(server.Close())
		t.ExpectEnd(client, "still open")
	})
}

func TestStdListenerClosesWhatWasNotAccepted(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g, ln := stdListen(t, net.ListenOptions{})
		client := t.Dial(ln.Addr().(*stdnet.TCPAddr).AddrPort())
		t.Eventually("it is open", func() bool { return g.Stats().Connections == 1 })
		t.Must(ln.Close())
		expectHangUp(t, client)
		t.WantError(ln.Close(), net.ErrClosed)
	})
}

func TestStdListenerServesNetHTTP(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		_, ln := stdListen(t, net.ListenOptions{TLS: serverConfig()})
		server := &http.Server{ReadHeaderTimeout: looptest.Patience, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.TLS == nil || r.TLS.ServerName != "gyre.test" {
				t.Errorf("the request's TLS is %v", r.TLS)
			}
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		})}
		go func() { _ = server.Serve(ln) }()
		defer server.Close()
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: clientConfig()}}
		defer client.CloseIdleConnections()
		for _, size := range []int{1, 2 << 20, 100} {
			body := string(looptest.Noise(1, size))
			response, err := client.Post("https://"+ln.Addr().String(), "", strings.NewReader(body))
			t.Must(err)
			t.ExpectEnd(response.Body, body)
			t.Must(response.Body.Close())
		}
	})
}

func TestStreamsCloseSendsWhatItsConnHasTaken(t *testing.T) {
	eachOvertaking(t, func(c *net.Stream) func([]byte) (int, error) { return net.StdConn(c).Write })
}
