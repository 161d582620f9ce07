package net_test

import (
	"bytes"
	stdnet "net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
)

// wantRest waits until the loops have stopped turning, and fails if the kernel has a thread waiting for them.
func wantRest(t *looptest.Env, g *looptest.Running) {
	t.Helper()
	t.Eventually("the loops rest", func() bool {
		before := g.Stats()
		time.Sleep(100 * time.Millisecond)
		since := g.Stats().Since(before)
		return since.Iterations < 5 && since.Idle > since.Busy
	})
	threads, _ := filepath.Glob("/proc/self/task/*/comm")
	for _, thread := range threads {
		if name, _ := os.ReadFile(thread); bytes.HasPrefix(name, []byte("iou-wrk")) {
			t.Errorf("a socket occupies the kernel's thread %s", name)
		}
	}
}

func TestWaitingStreamsCostNothingWhateverTheirPeersDo(t *testing.T) {
	data := make([]byte, 8<<20)
	discard := func(b []byte) int { return len(b) }
	waits := map[string]func(*net.Stream, *os.File){
		"reading":  func(c *net.Stream, _ *os.File) { c.OnData(discard) },
		"paused":   func(c *net.Stream, _ *os.File) { c.Pause() },
		"writing":  func(c *net.Stream, _ *os.File) { c.OnData(discard); c.Write(data) },
		"deaf":     func(c *net.Stream, _ *os.File) { c.Write(data) },
		"file":     func(c *net.Stream, f *os.File) { c.OnData(discard); c.SendFile(f, 0, -1, nil) },
		"finished": func(c *net.Stream, _ *os.File) { c.CloseWrite() },
		"closing":  func(c *net.Stream, _ *os.File) { c.Write(data); c.Close() },
	}
	send := func(size, flags int) func(stdnet.Conn) {
		return func(c stdnet.Conn) { // as much as fits
			raw, _ := c.(syscall.Conn).SyscallConn()
			_ = raw.Control(func(fd uintptr) { _, _ = unix.SendmsgN(int(fd), data[:size], nil, nil, flags) })
		}
	}
	nothing := func(stdnet.Conn) {}
	halfClose := func(c stdnet.Conn) { _ = c.(halfCloser).CloseWrite() }
	hangUp := func(c stdnet.Conn) { _ = c.Close() }
	for name, wait := range waits {
		t.Run(name, func(t *testing.T) {
			looptest.Each(t, func(t *looptest.Env) {
				file, streams := fileOf(t, data), make(chan *net.Stream, 1)
				options := net.ListenOptions{StreamOptions: net.StreamOptions{WriteLimit: len(data)}}
				handler := func(c *net.Stream) { c.OnEnd(func([]byte) {}); wait(c, file); streams <- c }
				g, addr := serve(t, options, handler)
				path := filepath.Join(t.TempDir(), "s")
				t.On(g.Loops()[0], func() {
					_, err := options.Listen(g.Loops()[0], "unix", path, handler)
					t.WantError(err, nil)
				})
				for network, address := range map[string]string{"tcp": addr.String(), "unix": path} {
					for _, first := range []func(stdnet.Conn){nothing, send(1, 0), send(1<<20, 0), send(1, unix.MSG_OOB)} {
						for _, then := range []func(stdnet.Conn){nothing, halfClose, hangUp} {
							peer, err := stdnet.Dial(network, address)
							t.Must(err)
							defer peer.Close()
							stream := looptest.Await(t, streams)
							defer t.On(stream.Loop(), stream.Abort)
							first(peer)
							then(peer)
						}
					}
				}
				wantRest(t, g)
			})
		})
	}
}

func TestSendToAHalfClosedPeerEndsEachWay(t *testing.T) {
	data := looptest.Noise(1, 16<<20)
	for kind, send := range map[string]func(*net.Stream, *os.File){
		"Write":    func(c *net.Stream, _ *os.File) { c.Write(data) },
		"SendFile": func(c *net.Stream, f *os.File) { c.SendFile(f, 0, -1, nil) },
	} {
		t.Run(kind, func(t *testing.T) {
			looptest.Each(t, func(t *looptest.Env) {
				file := fileOf(t, data)
				blocked := func() served {
					s := serveOne(t, net.StreamOptions{WriteLimit: len(data)}, func(c *net.Stream) {
						c.OnEnd(func([]byte) { send(c, file); c.Close() })
					})
					t.Must(s.client.CloseWrite())
					t.Eventually("it sends", func() bool { return s.Stats().BytesWritten > 0 })
					wantRest(t, s.Running)
					return s
				}
				read, reset, aborted := blocked(), blocked(), blocked()
				t.ExpectEnd(read.client, string(data))
				read.wantCause(t, nil)
				t.Must(reset.client.Close())
				if looptest.Await(t, reset.closed) == nil {
					t.Error("a reset closed the stream with no cause")
				}
				t.On(aborted.stream.Loop(), aborted.stream.Abort)
				wantReset(t, aborted.client)
			})
		})
	}
}
