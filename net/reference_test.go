package net_test

import (
	"context"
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
