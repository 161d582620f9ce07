package net_test

import (
	"context"
	"crypto/tls"
	"io"
	stdnet "net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
)

func TestWritesInTransitCountTowardsTheBudget(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.MemoryBudget = 2 << 20
		var reference net.Reference
		s, release := serveOne(t, net.StreamOptions{}, func(c *net.Stream) { reference = c.Reference() }), make(chan struct{})
		t.Must(s.stream.Loop().Post(func() { <-release }))
		var err error
		for i, b := 0, make([]byte, 1000); err == nil && i < 4000; i++ {
			_, err = reference.Write(b)
		}
		close(release)
		t.WantError(err, handles.ErrMemoryBudget)
		s.wantCause(t, handles.ErrMemoryBudget)
		t.Eventually("nothing is counted", func() bool { return loop.Of(s.stream.Loop()).Buffered.Load() == 0 })
	})
}

func TestWriteWaitGivesTheSliceBackWhenItsContextEnds(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		var reference net.Reference
		s, release := serveOne(t, net.StreamOptions{}, func(c *net.Stream) { reference = c.Reference() }), make(chan struct{})
		t.Must(s.stream.Loop().Post(func() { <-release }))
		ctx, cancel := context.WithCancel(t.Context())
		b, result := looptest.Noise(1, 100_000), make(chan error)
		go func() { result <- reference.WriteWait(ctx, b) }()
		t.Eventually("it is in transit", func() bool { return loop.Of(s.stream.Loop()).Buffered.Load() > 0 })
		cancel()
		t.WantError(looptest.Await(t, result), context.Canceled)
		clear(b)
		close(release)
		t.Expect(s.client, string(looptest.Noise(1, 100_000)))
	})
}

// The loop is held until a write has succeeded, and then ends the stream's output ahead of it.
func TestCloseWaitsForAWriteThatItOvertakes(t *testing.T) {
	eachOvertaking(t, func(c *net.Stream) func([]byte) (int, error) { return c.Reference().Write })
}

func eachOvertaking(t *testing.T, writer func(*net.Stream) func([]byte) (int, error)) {
	looptest.Each(t, func(t *looptest.Env) {
		for _, end := range []func(*net.Stream){(*net.Stream).Close, (*net.Stream).CloseWrite} {
			for _, config := range []*tls.Config{nil, serverConfig()} {
				_, addr := serve(t, net.ListenOptions{TLS: config}, func(c *net.Stream) {
					write := writer(c)
					t.Must(writeBeside(write, "accepted"))
					end(c)
					t.WantError(writeBeside(write, "refused"), net.ErrClosed)
				})
				var client stdnet.Conn = t.Dial(addr)
				if config != nil {
					client = shakeHands(t, client, clientConfig())
				}
				t.ExpectEnd(client, "accepted")
				_ = client.Close()
			}
		}
	})
}

// writeBeside holds up the caller's loop while a goroutine writes.
func writeBeside(write func([]byte) (int, error), text string) error {
	result := make(chan error)
	go func() { _, err := write([]byte(text)); result <- err }()
	return <-result
}

func TestWriteInTransitIsNotSentInPlaceOfALostReply(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) {
			c.Reserve()
			t.Must(writeBeside(c.Reference().Write, "second"))
			panic("no first")
		})
		if got, err := io.ReadAll(s.client); len(got) > 0 || err == nil {
			t.Errorf("the peer read %q and %v, want only a reset", got, err)
		}
		_ = looptest.Await(t, s.closed) // the panic
		t.WantPanics(1)
	})
}

func TestEveryWriteThatSucceedsArrives(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		var reference net.Reference
		s := serveOne(t, net.StreamOptions{}, func(c *net.Stream) { reference = c.Reference() })
		var writers sync.WaitGroup
		var accepted atomic.Int64
		for range 3 {
			writers.Go(func() {
				for range 20_000 {
					n, _ := reference.Write([]byte("x"))
					accepted.Add(int64(n))
				}
			})
		}
		t.Expect(s.client, "x")
		t.Must(s.client.CloseWrite())
		rest, err := io.ReadAll(s.client)
		if writers.Wait(); err != nil || int64(1+len(rest)) != accepted.Load() {
			t.Errorf("%d bytes of %d arrived, and then %v", 1+len(rest), accepted.Load(), err)
		}
	})
}
