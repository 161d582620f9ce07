package contracts

import (
	"errors"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

const (
	// budget is the group's MemoryBudget under these parts.
	budget = 2 << 20
	// floodBytes is more than all the buffers on the way can hold.
	floodBytes = 3 << 20
)

// flood sends as fast as it may to a server that has paused, or that echoes to a client that has.
func flood(p *program, l *reactor.Loop) {
	options, echoes := net.StreamOptions{HighWater: 16 << 10}, p.oneIn(2)
	watch := func(s *net.Stream) {
		p.awaitClose(s)
		p.after(l, 20*time.Second, s.Abort)
		s.OnClose(func(cause error) {
			p.check(!errors.Is(cause, handles.ErrMemoryBudget), "unbounded: back-pressure did not keep a stream within the budget")
		})
	}
	ln, err := net.ListenOptions{StreamOptions: options}.Listen(l, "tcp", ":0", func(s *net.Stream) {
		watch(s)
		s.OnData(func(b []byte) int {
			p.check(s.Queued() < options.HighWater, "unbounded: input came with %d bytes of answers unsent", s.Queued())
			if echoes {
				s.Write(b)
			} else {
				s.Pause()
			}
			return len(b)
		})
	})
	p.must(err)
	p.dial(l, net.DialOptions{StreamOptions: options}, loopback(ln.Addr()), func(s *net.Stream) {
		written := 0
		produce := func() {
			for !s.Full() && !p.interrupted && p.check(written < floodBytes, "unbounded: a peer that does not read has taken %d bytes", written) {
				n, _ := s.Write(noiseAt(written, 20<<10))
				written += n
			}
		}
		watch(s)
		s.Pause()
		s.OnDrain(produce)
		produce()
	}, func() {})
}

// hoard writes more than the budget to peers that do not read, from every loop.
func hoard(p *program, l *reactor.Loop) {
	ln, err := net.Listen(p.group, "tcp", ":0", func(s *net.Stream) {
		p.awaitClose(s)
		p.after(s.Loop(), 20*time.Second, s.Abort)
		p.repeat(s.Loop(), 6, func() { s.Write(noiseAt(0, 200<<10)) }, func() {})
	})
	p.must(err)
	for range 4 {
		p.dial(l, net.DialOptions{}, loopback(ln.Addr()), func(s *net.Stream) {
			p.awaitClose(s)
			s.Pause()
			p.after(l, 20*time.Second, s.Abort)
		}, func() {})
	}
	p.after(l, 15*time.Second, func() {
		held := p.group.Stats().BufferedBytes
		p.check(held <= budget+budget/8, "unbounded: the streams hold %d bytes, over a budget of %d", held, budget)
	})
}
