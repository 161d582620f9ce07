package soak_test

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	stdnet "net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd/websocket"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

const (
	loopback     = "127.0.0.1:0"
	plantedPanic = "a planted panic"
)

var frames = net.Frames{Prefix: 4}

// serverTLS and clientTLS have the standard library's test certificate, which names 127.0.0.1.
var serverTLS, clientTLS = func() (server, client *tls.Config) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	roots := donor.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	return &tls.Config{Certificates: donor.TLS.Certificates}, &tls.Config{RootCAs: roots, ServerName: "127.0.0.1"}
}()

// An endpoint is a server that a client can dial.
type endpoint struct {
	name   string
	addr   netip.AddrPort
	secure bool
}

// servers is the program under test.
type servers struct {
	group *looptest.Running
	dir   string
	seen  sightings

	echoes    []endpoint // each sends back what it gets, in its own way, and closes after the client
	downloads []endpoint
	webs      []endpoint
	hasher    endpoint
	fragile   endpoint
	udp       netip.AddrPort

	room       websocket.Topic
	supervisor actor.Ref[hire]
}

func startServers(t *looptest.Env) *servers {
	s := &servers{dir: t.TempDir()}
	t.Must(os.WriteFile(filepath.Join(s.dir, "noise"), content(0, period), 0o600))
	var adapted stdnet.Listener
	s.group = t.Start(func(g *reactor.Group) (err error) {
		listen := func(name string, config *tls.Config, serve func(*net.Stream)) endpoint {
			listener, failure := net.ListenOptions{TLS: config}.Listen(g, "tcp", loopback, serve)
			if err = cmp.Or(err, failure); err != nil {
				return endpoint{}
			}
			return endpoint{name, listener.Addr(), config != nil}
		}
		direct := listen("echo", nil, s.echo)
		s.echoes = []endpoint{
			direct, listen("TLS echo", serverTLS, s.echo), listen("pausing echo", nil, pausingEcho),
			listen("proxy", nil, func(c *net.Stream) { proxy(c, direct.addr) }),
		}
		s.downloads = []endpoint{listen("download", nil, s.download), listen("TLS download", serverTLS, s.download)}
		s.hasher = listen("hasher", nil, hashInOrder)
		s.fragile = listen("actor per connection", nil, actor.PerConnection(s.fragileEcho))
		if err != nil {
			return err
		}
		if adapted, err = net.StdListen(g, "tcp", loopback); err != nil {
			return err
		}
		s.echoes = append(s.echoes, endpoint{name: "net.Conn echo", addr: netip.MustParseAddrPort(adapted.Addr().String())})
		if s.supervisor, err = actor.Spawn(g, supervise); err != nil {
			return err
		}
		return cmp.Or(s.serveWeb(g), s.serveDatagrams(g))
	})
	var blocking sync.WaitGroup
	blocking.Go(func() {
		for c, err := adapted.Accept(); err == nil; c, err = adapted.Accept() {
			blocking.Go(func() {
				_, _ = io.Copy(c, c) // the client sees whatever went wrong
				_ = c.Close()
			})
		}
	})
	t.Cleanup(func() {
		_ = adapted.Close()
		if !t.Failed() {
			blocking.Wait()
		}
	})
	return s
}

func (s *servers) anyLoop(random *rand.Rand) *reactor.Loop { return pick(random, s.group.Loops()...) }

func echoData(c *net.Stream) {
	c.OnData(func(b []byte) int {
		c.Write(b)
		return len(b)
	})
}

func (s *servers) echo(c *net.Stream) {
	echoData(c)
	c.OnEnd(func([]byte) {
		s.seen.halfCloses.Add(1)
		c.Close()
	})
	c.OnClose(func(cause error) {
		if cause != nil {
			s.seen.resets.Add(1)
		}
	})
}

// pausingEcho takes part of its input and then rests, so that the rest is held, and more arrives during the pause.
func pausingEcho(c *net.Stream) {
	resume := handles.NewTimer(c.Loop(), c.Resume)
	c.Tie(resume)
	c.OnData(func(b []byte) int {
		b = b[:min(len(b), 20_011)]
		c.Write(b)
		c.Pause()
		resume.Start(time.Duration(b[0])*time.Microsecond, 0)
		return len(b)
	})
}

func proxy(c *net.Stream, to netip.AddrPort) {
	net.Dial(c.Loop(), "tcp", to.String(), func(upstream *net.Stream, err error) {
		if err != nil {
			c.Abort()
			return
		}
		handles.Pipe(c, upstream)
	})
}

// download answers "offset size" with that content, as fast as the client reads, and closes. A lone "file" gets a period from the disk.
func (s *servers) download(c *net.Stream) {
	c.OnLine(net.Lines{}, func(line []byte) {
		if string(line) == "file" {
			fs.SendTo(c, filepath.Join(s.dir, "noise"), func(error) { c.Close() })
			return
		}
		var offset, left int
		if _, err := fmt.Sscan(string(line), &offset, &left); err != nil {
			panic(err)
		}
		produce := func() {
			for left > 0 && !c.Full() {
				// The content chooses the size, so that some writes are merged and some go straight to the kernel.
				n := min(left, 1+int(noise[offset%period])<<(left%10))
				c.Write(content(offset, n))
				offset, left = offset+n, left-n
			}
			if left == 0 {
				c.Close()
			} else if c.Queued() > 0 {
				s.seen.waits.Add(1)
			}
		}
		c.OnDrain(produce)
		produce()
	})
}

// hashInOrder answers each frame with its hash, from jobs that finish in any order.
func hashInOrder(c *net.Stream) {
	c.OnFrame(net.Frames{Prefix: frames.Prefix, Owned: true}, func(message []byte) {
		reply := c.Reserve()
		requests.Work(context.Background(), c.Loop(), func(context.Context) ([sha256.Size]byte, error) {
			return sha256.Sum256(message), nil
		}, func(sum [sha256.Size]byte, err error) {
			if err != nil {
				c.Abort()
			}
			reply.Write(sum[:])
			reply.Finish()
		})
	})
}

// fragileEcho sends each frame's bytes back through a mailbox. It panics at an empty one, with a timer and a job in hand.
func (s *servers) fragileEcho(c *actor.Context[string], stream *net.Stream) actor.Handler[string] {
	stream.OnFrame(frames, func(message []byte) { _ = c.Self().Feed(stream, string(message)) })
	return func(message string) {
		if message == "" {
			s.panicWhileBusy(c.Loop())
		}
		stream.WriteString(message)
	}
}

// panicWhileBusy starts what only the end of its scope will stop.
func (s *servers) panicWhileBusy(l *reactor.Loop) {
	handles.SetInterval(l, time.Millisecond, func() {})
	requests.Go(context.Background(), l, untilCancelled, func(int, error) {})
	s.seen.panics.Add(1)
	panic(plantedPanic)
}

func untilCancelled(ctx context.Context) (int, error) {
	<-ctx.Done()
	return 0, ctx.Err()
}

func (s *servers) serveDatagrams(g *reactor.Group) error {
	server, err := net.ServeUDP(g, "udp", loopback, func(u *net.UDP) {
		u.OnDatagram(func(d net.Datagram) {
			if err := u.SendTo(d.Data, d.From); err != nil {
				panic(err)
			}
		})
	})
	if err == nil {
		s.udp = server.Addr()
	}
	return err
}
