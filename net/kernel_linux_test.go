package net_test

import (
	"errors"
	"net/netip"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

func loopbackAt(port uint16) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: int(port)}
}

func rawSocket(t *looptest.Env) *os.File {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	t.Must(err)
	t.Must(unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 20}))
	f := os.NewFile(uintptr(fd), "socket")
	t.Cleanup(func() { _ = f.Close() })
	return f
}

// exhaustDescriptors lets the process open no more, even if it closes some, until restore is called or the test ends.
func exhaustDescriptors(t *looptest.Env) (restore func()) {
	var limit syscall.Rlimit
	t.Must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	t.Must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 3, Max: limit.Max}))
	restore = func() { t.Must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit)) }
	t.Cleanup(restore)
	return restore
}

func TestLentConnComesBackWithNoDescriptorToSpare(t *testing.T) {
	eachBusyPair(t, net.StreamOptions{}, func(t *looptest.Env, p busyPair) {
		exhaustDescriptors(t)
		t.Must(p.server.(halfCloser).CloseWrite())
		t.ExpectEnd(p.client, "")
		for range 20 {
			t.Send(p.client, "more")
			t.Expect(p.server, "more")
		}
		t.Must(p.client.Close())
		t.ExpectEnd(p.server, "")
		t.Must(looptest.Await(t, p.closed))
	})
}

func TestOutOfDescriptors(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g, addr := serve(t, net.ListenOptions{}, echo)
		established, waiting := t.Dial(addr), rawSocket(t)
		roundTrip(t, established)
		restore := exhaustDescriptors(t)
		t.Must(unix.Connect(int(waiting.Fd()), loopbackAt(addr.Port())))
		t.Send(waiting, "patient")
		before := g.Stats()
		time.Sleep(300 * time.Millisecond)
		turns := g.Stats().Since(before).Iterations
		roundTrip(t, established)
		restore()
		t.Expect(waiting, "patient")
		if logged := t.Logs.FilterMessageSnippet("cannot accept").Len(); turns > 100 || logged != 1 {
			t.Errorf("meanwhile it turned %d times and logged %d", turns, logged)
		}
	})
}

func TestDialTimesOut(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		// With its backlog full, a listener drops the SYN.
		fd := int(rawSocket(t).Fd())
		t.Must(errors.Join(unix.Bind(fd, loopbackAt(0)), unix.Listen(fd, 0)))
		name, err := unix.Getsockname(fd)
		t.Must(err)
		addr := netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), uint16(name.(*unix.SockaddrInet4).Port))
		t.Dial(addr)
		l := t.Loop()
		net.DialOptions{Timeout: 30 * time.Millisecond}.Dial(l, "tcp", addr.String(), func(_ *net.Stream, failure error) { err = failure })
		t.Must(l.Run())
		t.WantError(err, os.ErrDeadlineExceeded)
	})
}

func TestSharedPort(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		options := net.ListenOptions{SharePort: true}
		first, addr := serve(t, options, echo)
		second := t.Start(func(*reactor.Group) error { return nil })
		_, err := options.Listen(second.Group, "tcp", addr.String(), echo)
		t.Must(err)
		for range 60 {
			roundTrip(t, t.Dial(addr))
		}
		if a, b := first.Stats().Connections, second.Stats().Connections; a == 0 || b == 0 || a+b != 60 {
			t.Errorf("they took %d and %d", a, b)
		}
	})
}

func TestUrgentDataDoesNotStrandWhatFollows(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.Loops = 1
		g, addr := serve(t, net.ListenOptions{}, echo)
		c, release := rawSocket(t), make(chan struct{})
		t.Must(unix.Connect(int(c.Fd()), loopbackAt(addr.Port())))
		t.Must(g.Loops()[0].Post(func() { <-release }))
		t.Send(c, "before")
		t.Must(unix.Send(int(c.Fd()), []byte("!"), unix.MSG_OOB))
		t.Send(c, "after")
		close(release)
		t.Expect(c, "beforeafter")
	})
}

func TestPeersAddressOutlastsItsReset(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		peer := make(chan string, 1)
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) { c.OnClose(func(error) { peer <- c.RemoteAddr().String() }) })
		t.Must(errors.Join(s.client.SetLinger(0), s.client.Close()))
		if got := looptest.Await(t, peer); got != s.client.LocalAddr().String() {
			t.Errorf("the peer was %s", got)
		}
	})
}

// The kernel holds all of this reply at once, so only its backlog shows that the peer is still reading.
func TestSlowReaderOutlastsTheLingerAndTheWriteTimeout(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		data := string(looptest.Noise(10, 600_000))
		options := net.StreamOptions{Linger: 5 * time.Millisecond, WriteTimeout: 600 * time.Millisecond}
		_, addr := serve(t, net.ListenOptions{StreamOptions: options}, func(c *net.Stream) {
			c.WriteString(data)
			c.Close()
			c.OnClose(func(cause error) {
				if errors.Is(cause, handles.ErrWriteTimeout) {
					t.Error(cause)
				}
			})
		})
		c := rawSocket(t)
		t.Must(errors.Join(unix.SetsockoptInt(int(c.Fd()), unix.SOL_SOCKET, unix.SO_RCVBUF, 16<<10), unix.Connect(int(c.Fd()), loopbackAt(addr.Port()))))
		for rest := data; len(rest) > 100_000; rest = rest[20_000:] {
			t.Send(c, "unread")
			t.Expect(c, rest[:20_000])
			time.Sleep(30 * time.Millisecond)
		}
		t.ExpectEnd(c, data[500_000:])
	})
}
