package net_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"math/rand/v2"
	stdnet "net"
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// A busyPair is a StdConn that has borrowed its socket, where it can, and its peer.
type busyPair struct {
	*looptest.Running
	stream         *net.Stream
	closed         chan error
	socket         *stdnet.TCPConn // under client
	client, server stdnet.Conn
}

type halfCloser interface{ CloseWrite() error }

func eachBusyPair(t *testing.T, limits net.StreamOptions, test func(*looptest.Env, busyPair)) {
	for kind, config := range map[string]*tls.Config{"plain": nil, "TLS": serverConfig()} {
		t.Run(kind, func(t *testing.T) {
			looptest.Each(t, func(t *looptest.Env) {
				p, conns := busyPair{closed: make(chan error, 1)}, make(chan stdnet.Conn, 1)
				streams := make(chan *net.Stream, 1)
				g, addr := serve(t, net.ListenOptions{StreamOptions: limits, TLS: config}, func(s *net.Stream) {
					s.OnClose(func(cause error) { p.closed <- cause })
					streams <- s
					conns <- net.StdConn(s)
				})
				p.Running, p.socket = g, t.Dial(addr)
				if p.client = p.socket; config != nil {
					p.client = tls.Client(p.socket, clientConfig())
				}
				t.Send(p.client, "x")
				p.stream, p.server = looptest.Await(t, streams), looptest.Await(t, conns)
				defer p.server.Close()
				t.Expect(p.server, "x")
				t.Eventually("the socket is lent", func() bool {
					p.exchange(t)
					return net.IsLent(p.server) || runtime.GOOS == "windows"
				})
				test(t, p)
			})
		})
	}
}

func (p busyPair) exchange(t *looptest.Env) {
	t.Send(p.client, "ping")
	t.Expect(p.server, "ping")
	t.Send(p.server, "pong")
	t.Expect(p.client, "pong")
}

func (p busyPair) blockedRead() chan error {
	result := make(chan error, 1)
	go func() { _, err := p.server.Read(make([]byte, 1)); result <- err }()
	return result
}

func TestLentConnLosesNothingAtClose(t *testing.T) {
	eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
		data := looptest.Noise(1, 1<<20)
		t.Send(p.client, "never read, which would make a plain close a reset")
		go func() { _, _ = p.server.Write(data); _ = p.server.Close() }()
		t.ExpectEnd(p.client, string(data))
		t.Must(p.client.Close())
		t.Must(looptest.Await(t, p.closed))
		t.Eventually("its traffic is counted", func() bool { return p.Stats().BytesWritten >= 1<<20 })
	})
}

func TestLentConnClosesEachWay(t *testing.T) {
	eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
		t.Must(p.server.(halfCloser).CloseWrite())
		t.ExpectEnd(p.client, "")
		for range 20 {
			t.Send(p.client, "more")
			t.Expect(p.server, "more")
		}
		t.Must(p.client.(halfCloser).CloseWrite())
		t.ExpectEnd(p.server, "")
		_ = p.socket.CloseWrite() // the server may have closed
		t.Must(looptest.Await(t, p.closed))
	})
}

func TestLentConnIsNotIdleOnceItsInputHasEnded(t *testing.T) {
	const timeout = 20 * time.Millisecond
	eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
		t.Must(p.client.(halfCloser).CloseWrite())
		t.ExpectEnd(p.server, "")
		passed := make(chan struct{})
		t.On(p.stream.Loop(), func() {
			p.stream.SetIdleTimeout(timeout)
			handles.SetTimeout(p.stream.Loop(), 4*timeout, func() { close(passed) })
		})
		looptest.Await(t, passed)
		t.Send(p.server, "a long answer")
		t.Expect(p.client, "a long answer")
	})
}

func TestLentConnEndsWithItsStream(t *testing.T) {
	for cause, end := range map[error]func(*net.Stream){nil: (*net.Stream).Close, handles.ErrAborted: (*net.Stream).Abort} {
		eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
			read := p.blockedRead()
			t.On(p.stream.Loop(), func() {
				if got := p.stream.RemoteAddr().String(); got != p.client.LocalAddr().String() {
					t.Errorf("the peer is %s", got)
				}
				end(p.stream)
			})
			if _, err := io.ReadAll(p.client); (err == nil) != (cause == nil) {
				t.Errorf("after %v the peer read %v", cause, err)
			}
			_ = p.socket.Close()
			t.WantError(looptest.Await(t, p.closed), cause)
			if looptest.Await(t, read) == nil {
				t.Error("a read succeeded")
			}
		})
	}
}

func TestLentConnReportsAResetToItsStream(t *testing.T) {
	eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
		read := p.blockedRead()
		t.Must(errors.Join(p.socket.SetLinger(0), p.socket.Close()))
		cause := looptest.Await(t, p.closed)
		if err := looptest.Await(t, read); cause == nil || !errors.Is(err, cause) {
			t.Errorf("the stream closed with %v, and a read gave %v", cause, err)
		}
	})
}

func TestLentConnKeepsTheStreamsTimeouts(t *testing.T) {
	flood := func(t *looptest.Env, p busyPair) {
		var err error
		for block := make([]byte, 1<<20); err == nil; {
			_, err = p.server.Write(block)
		}
		t.WantError(err, handles.ErrWriteTimeout)
	}
	eachBusyPair(t, net.StreamOptions{WriteTimeout: 200 * time.Millisecond}, flood)
	eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
		t.On(p.stream.Loop(), func() { p.stream.SetWriteTimeout(200 * time.Millisecond) })
		flood(t, p)
	})
	eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
		t.On(p.stream.Loop(), func() { p.stream.SetIdleTimeout(20 * time.Millisecond) })
		t.ExpectEnd(p.client, "")
		_ = p.socket.Close()
		t.WantError(looptest.Await(t, p.closed), handles.ErrIdleTimeout)
	})
}

func TestLentConnIsAbortedWhenTheDrainTimesOut(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = 50 * time.Millisecond
		g, ln := stdListen(t, net.ListenOptions{})
		var p busyPair
		p.client, p.server = acceptFrom(t, ln)
		for range 10 {
			p.exchange(t)
		}
		read := p.blockedRead()
		g.Shutdown()
		t.WantError(looptest.Await(t, read), reactor.ErrClosed)
	})
}

// Each write that times out ends a loan, perhaps in the middle of a record each way, and another soon begins.
func TestBytesSurviveASocketThatChangesHands(t *testing.T) {
	eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
		data, random := looptest.Noise(2, 4<<20), rand.New(rand.NewPCG(3, 4))
		go func() { _, _ = io.Copy(struct{ io.Writer }{p.client}, smallReads{p.client}) }()
		echoed := make(chan []byte)
		go func() {
			b := make([]byte, len(data))
			n, _ := io.ReadFull(io.LimitReader(smallReads{p.server}, int64(len(b))), b)
			echoed <- b[:n]
		}()
		for rest := data; len(rest) > 0; {
			t.Must(p.server.SetWriteDeadline(time.Now().Add(time.Duration(random.IntN(300)) * time.Microsecond)))
			n, err := p.server.Write(rest[:min(len(rest), 1+random.IntN(1<<random.IntN(20)))])
			if rest = rest[n:]; !errors.Is(err, os.ErrDeadlineExceeded) {
				t.Must(err)
			}
			if random.IntN(8) == 0 {
				net.RecallLoan(p.server)
			}
		}
		if got := looptest.Await(t, echoed); !bytes.Equal(got, data) {
			t.Errorf("%d bytes came back, which differ from the %d sent", len(got), len(data))
		}
	})
}

// smallReads leaves part of each record inside crypto/tls.
type smallReads struct{ io.Reader }

func (r smallReads) Read(b []byte) (int, error) { return r.Reader.Read(b[:min(len(b), 5000)]) }
