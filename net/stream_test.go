package net_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	stdnet "net"
	"net/netip"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

func echo(c *net.Stream) {
	c.OnData(func(b []byte) int {
		c.Write(b)
		return len(b)
	})
}

func serve(t *looptest.Env, options net.ListenOptions, handler func(*net.Stream)) (*looptest.Running, netip.AddrPort) {
	t.Helper()
	g := t.Start(func(*reactor.Group) error { return nil })
	ln, err := options.Listen(g.Group, "tcp", "127.0.0.1:0", handler)
	t.Must(err)
	return g, ln.Addr()
}

// served is one connection to a server, seen from both ends.
type served struct {
	*looptest.Running
	client *stdnet.TCPConn
	stream *net.Stream
	closed chan error
}

func serveOne(t *looptest.Env, options net.StreamOptions, handler func(*net.Stream)) served {
	t.Helper()
	streams, closed, dialled := make(chan *net.Stream, 1), make(chan error, 1), make(chan struct{})
	g, addr := serve(t, net.ListenOptions{StreamOptions: options}, func(c *net.Stream) {
		defer func() { streams <- c }()
		<-dialled // or an abort could fail the client's Dial
		c.OnClose(func(cause error) { closed <- cause })
		handler(c)
	})
	client := t.Dial(addr)
	close(dialled)
	return served{g, client, looptest.Await(t, streams), closed}
}

func (s served) wantCause(t *looptest.Env, want error) {
	t.Helper()
	t.WantError(looptest.Await(t, s.closed), want)
}

// sendAll writes in the background, and then half-closes.
func sendAll(c *stdnet.TCPConn, data []byte) {
	go func() {
		_, _ = c.Write(data) // a failure shows as missing bytes
		_ = c.CloseWrite()
	}()
}

func wantReset(t *looptest.Env, c io.Reader) {
	t.Helper()
	if _, err := io.Copy(io.Discard, c); err == nil || strings.Contains(err.Error(), "timeout") {
		t.Errorf("the peer saw %v, want a reset", err)
	}
}

func TestEcho(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		_, addr := serve(t, net.ListenOptions{}, echo)
		for _, size := range []int{0, 1, 64, 16 << 10, 27_000, 100_000, 30 << 20} {
			c, data := t.Dial(addr), looptest.Noise(1, size)
			sendAll(c, data)
			t.ExpectEnd(c, string(data))
		}
	})
}

// Each connection consumes, writes and pauses at random, on several loops at once.
func TestBytesSurviveAnyMixOfCalls(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		options := net.StreamOptions{HighWater: 8 << 10, MaxReplies: 8}
		_, addr := serve(t, net.ListenOptions{StreamOptions: options}, func(c *net.Stream) {
			var random *rand.Rand
			c.OnEnd(func(rest []byte) {
				c.Write(rest)
				c.Close()
			})
			c.OnData(func(b []byte) int {
				if random == nil {
					random = rand.New(rand.NewPCG(uint64(b[0]), 0))
				}
				b = b[:min(len(b), random.IntN(2<<random.IntN(18)))]
				switch random.IntN(6) {
				case 0:
					c.Writev(b[:len(b)/3], nil, b[len(b)/3:])
				case 1:
					reply, owned := c.Reserve(), bytes.Clone(b)
					reply.Write(b[:len(b)/2])
					go reply.Send(owned[len(b)/2:])
				case 2:
					c.Write(b)
					c.Pause()
					c.Loop().SetImmediate(c.Resume)
				case 3:
					c.Write(b)
					c.Pause()
					c.AfterSent(func(error) { c.Resume() })
				default:
					c.Write(b)
				}
				return len(b)
			})
		})
		failures := make(chan bool)
		const clients = 12
		for seed := range byte(clients) {
			c, data := t.Dial(addr), looptest.Noise(seed, 1<<20+int(seed))
			data[0] = seed
			sendAll(c, data)
			go func() {
				got, err := io.ReadAll(c)
				failures <- err != nil || !bytes.Equal(got, data)
			}()
		}
		for range clients {
			if looptest.Await(t, failures) {
				t.Error("the echo differs")
			}
		}
	})
}

func TestTurnOfWritesTakesOneSend(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			c.OnLine(net.Lines{}, func(line []byte) {
				c.Write(line)
				c.WriteString("\n")
			})
		})
		lines := strings.Repeat(strings.Repeat("x", 63)+"\n", 16)
		for range 10 {
			t.Send(s.client, lines)
			t.Expect(s.client, lines)
		}
		t.Eventually("the figures settle", func() bool { return s.Stats().BytesWritten == 10240 && s.Stats().BufferedBytes == 0 })
		if stats := s.Stats(); stats.Sends != 10 || stats.BytesRead != 10240 || stats.Connections != 1 {
			t.Errorf("%+v", stats)
		}
	})
}

// pair connects two streams of one loop.
func pair(t *looptest.Env, l *reactor.Loop) (dialled, accepted *net.Stream) {
	t.Helper()
	ln, err := net.Listen(l, "tcp", "127.0.0.1:0", func(c *net.Stream) { accepted = c })
	t.Must(err)
	net.Dial(l, "tcp", ln.Addr().String(), func(c *net.Stream, err error) {
		t.WantError(err, nil)
		dialled = c
	})
	for (dialled == nil || accepted == nil) && !t.Failed() {
		t.Must(l.RunOnce())
	}
	ln.Close()
	return dialled, accepted
}

func TestSteadyTrafficAllocatesNothing(t *testing.T) {
	if debug.Enabled {
		t.Skip("debug checks may allocate")
	}
	looptest.Each(t, func(t *looptest.Env) {
		l, missing := t.Loop(), 0
		client, server := pair(t, l)
		echo(server)
		client.OnData(func(b []byte) int {
			if missing -= len(b); missing == 0 {
				l.Stop()
			}
			return len(b)
		})
		for _, size := range []int{64, 20_000} {
			allocs := testing.AllocsPerRun(200, func() {
				var onStack [20_000]byte
				missing = size
				client.Write(onStack[:size])
				t.WantError(l.Run(), nil)
			})
			if allocs != 0 {
				t.Errorf("a round trip of %d bytes makes %v allocations", size, allocs)
			}
		}
	})
}

func TestUnconsumedInputComesAgain(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		seen := make(chan string, 16)
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			c.OnData(func(b []byte) int {
				seen <- string(b)
				if !bytes.HasPrefix(b, []byte("go!")) {
					return 0
				}
				c.OnData(func(b []byte) int {
					seen <- "new:" + string(b)
					return 0
				})
				return 3
			})
		})
		for _, step := range [][]string{{"g", "g"}, {"o!rest", "go!rest", "new:rest"}, {"s", "new:rests"}} {
			t.Send(s.client, step[0])
			for _, want := range step[1:] {
				if got := looptest.Await(t, seen); got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			}
		}
		t.Must(s.client.CloseWrite())
		s.wantCause(t, io.ErrUnexpectedEOF)
	})
}

func TestInputWaitsForItsCallback(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOne(t, net.StreamOptions{}, func(*net.Stream) {})
		sendAll(s.client, []byte("early"))
		t.Eventually("it has arrived", func() bool { return s.Stats().BytesRead == 5 })
		t.On(s.stream.Loop(), func() { echo(s.stream) })
		t.ExpectEnd(s.client, "early")
	})
}

func TestHalfClose(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		client, server := pair(t, l)
		client.Unref() // its writes and its FIN must still go
		client.WriteString("question")
		client.CloseWrite()
		client.CloseWrite()
		client.AfterSent(func(err error) { t.WantError(err, nil) })
		_, err := client.WriteString("more")
		t.WantError(err, net.ErrClosed)
		client.OnData(func(b []byte) int {
			trace.Add(string(b))
			return len(b)
		})
		client.OnClose(func(cause error) { t.WantError(cause, nil) })
		server.OnData(func([]byte) int { return 0 })
		server.OnEnd(func(rest []byte) {
			trace.Add(string(rest))
			handles.SetTimeout(l, 0, func() {
				client.Ref()
				server.WriteString("answer")
				server.CloseWrite()
			})
		})
		t.Must(l.Run())
		trace.Want("question answer")
	})
}

func TestCloseDeliversEverythingDespiteUnreadInput(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		data := looptest.Noise(2, 12<<20)
		s := serveOne(t, net.StreamOptions{Linger: 50 * time.Millisecond}, func(c *net.Stream) {
			c.Write(data)
			c.Close()
			c.Close()
		})
		for sent := 0; sent < len(data); sent += 1 << 20 { // a slow reader that keeps talking
			t.Send(s.client, "unread")
			t.Expect(s.client, string(data[sent:sent+1<<20]))
			time.Sleep(10 * time.Millisecond)
		}
		t.ExpectEnd(s.client, "")
		s.wantCause(t, nil) // the client never closes, so the linger has run out
	})
}

func TestAbortCompletesEveryWriteFirst(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const writes = 5000
		sent, cancelled := 0, 0
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			for range writes {
				c.Write(make([]byte, 10_000))
				c.AfterSent(func(err error) {
					if err == nil && cancelled == 0 {
						sent++
						c.Abort()
					} else if errors.Is(err, handles.ErrAborted) {
						cancelled++
					}
				})
			}
		})
		s.wantCause(t, handles.ErrAborted)
		if sent == 0 || cancelled == 0 || sent+cancelled != writes {
			t.Errorf("by the close, %d were sent and %d cancelled", sent, cancelled)
		}
		wantReset(t, s.client)
	})
}

func TestPeersResetIsTheCause(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOne(t, net.StreamOptions{}, echo)
		t.Must(s.client.SetLinger(0))
		t.Must(s.client.Close())
		s.wantCause(t, syscall.ECONNRESET)
	})
}

func TestStaleStreamReachesNobody(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.Loops = 1
		streams, references := make(chan *net.Stream, 2), make(chan net.Reference, 2)
		g, addr := serve(t, net.ListenOptions{}, func(c *net.Stream) {
			echo(c)
			streams <- c
			references <- c.Reference()
		})
		t.Must(t.Dial(addr).Close())
		stale, reference := looptest.Await(t, streams), looptest.Await(t, references)
		t.Eventually("it has closed", func() bool { return g.Resources()["stream"] == 0 })
		next := t.Dial(addr) // which takes the same descriptor numbers
		if looptest.Await(t, references) == reference {
			t.Error("two streams have one reference")
		}
		_, err := reference.Write([]byte("stale"))
		t.WantError(err, net.ErrClosed)
		reference.Abort()
		late := make(chan error, 2)
		t.On(stale.Loop(), func() {
			_, err := stale.WriteString("stale")
			t.WantError(err, net.ErrClosed)
			t.WantError(stale.SetNoDelay(true), net.ErrClosed)
			stale.Abort()
			stale.CloseWrite()
			stale.Resume()
			stale.AfterSent(func(err error) { late <- err })
			stale.OnClose(func(cause error) { late <- cause })
			if stale.RemoteAddr().IsValid() || stale.Reference() != reference || len(late) > 0 {
				t.Error("it has an address, a new reference, or called back inline")
			}
		})
		t.WantError(errors.Join(looptest.Await(t, late), looptest.Await(t, late)), net.ErrClosed)
		sendAll(next, []byte("fresh"))
		t.ExpectEnd(next, "fresh")
	})
}

func TestAddressesStateAndIteration(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, names := t.Loop(), t.Trace()
		client, server := pair(t, l)
		handles.SetState(client, "client")
		handles.SetState(server, 7)
		if client.LocalAddr() != server.RemoteAddr() || client.RemoteAddr() != server.LocalAddr() || !client.LocalAddr().IsValid() {
			t.Errorf("%v to %v", client.LocalAddr(), client.RemoteAddr())
		}
		t.Must(errors.Join(client.SetNoDelay(false), client.SetKeepAlive(time.Minute), client.SetKeepAlive(0)))
		for c := range handles.Streams(l) {
			if name, ok := handles.State[string](c); ok {
				names.Add(name)
			}
			c.Close()
		}
		for range handles.Streams(l) {
			t.Error("a closed stream was visited")
		}
		t.Must(l.Run())
		names.Want("client")
	})
}

func TestLentBytesArePoisonedAfterwards(t *testing.T) {
	if !debug.Enabled {
		t.Skip("only under -race or the gyredebug tag")
	}
	looptest.Each(t, func(t *looptest.Env) {
		var lent, owned []byte
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			c.OnLine(net.Lines{}, func(line []byte) {
				lent = line
				c.OnLine(net.Lines{Owned: true}, func(line []byte) { owned = line })
			})
			c.OnEnd(func([]byte) {
				if lent[0] != debug.PoisonByte || string(owned) != "owned" {
					t.Errorf("afterwards they hold %q and %q", lent, owned)
				}
				c.Close()
			})
		})
		sendAll(s.client, []byte("lent\nowned\n"))
		s.wantCause(t, nil)
	})
}
