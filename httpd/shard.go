package httpd

import (
	"fmt"
	"math"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd/internal/http1"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

const (
	never = time.Duration(math.MaxInt64)
	// idleGrace is how long, at shutdown, an idle connection may take to deliver a request that was already sent.
	idleGrace = 250 * time.Millisecond
)

// A shard is a server's state on one loop.
//
// A timer for each connection would cost more than the connection. So each has a deadline that is set
// with one store, and a single timer visits them all when the earliest is due.
type shard struct {
	Options
	loop   *reactor.Loop
	routes *routes

	arriving *atomic.Int64 // what counts against MaxArrivingBytes, on all the server's loops

	spare     *request  // serves every request that is answered at once
	spares    sync.Pool // those that have gathered a body meanwhile
	scratch   []byte    // where output is put together
	batch     []byte    // the same, for the connection that is receiving
	preambles http1.Preambles
	emitted   int // bytes of output since receive began
	trailers  http1.Head

	clock  time.Time // the loop's time at the last tick
	origin time.Time
	now    time.Duration // since origin

	conns     []*conn
	sweeper   *handles.Timer
	sweepAt   time.Duration
	precision time.Duration // the least time between sweeps

	visits    int // to mounted handlers, in flight
	draining  bool
	staleUses atomic.Uint64
}

func newShard(l *reactor.Loop, options Options, routes *routes, arriving *atomic.Int64) *shard {
	s := &shard{Options: options, loop: l, routes: routes, arriving: arriving, origin: l.Now(), sweepAt: never, precision: time.Second}
	for _, timeout := range []time.Duration{s.HeaderTimeout, s.BodyTimeout, s.IdleTimeout} {
		if timeout > 0 {
			s.precision = min(s.precision, timeout/8)
		}
	}
	s.spares.New = func() any { return newRequest(s) }
	l.OnShutdown(s.drain)
	s.sweeper = handles.NewTimer(l, s.sweep)
	s.sweeper.Unref()
	return s
}

func (s *shard) accept(stream *net.Stream) {
	c := s.add(stream)
	stream.OnData(c.receive)
	stream.OnClose(c.closed)
}

func (s *shard) add(t transport) *conn {
	c := &conn{stream: t, shard: s, slot: int32(len(s.conns))}
	s.conns = append(s.conns, c)
	if c.awaitRequest(s.HeaderTimeout); s.draining {
		c.drain()
	}
	return c
}

func (s *shard) remove(c *conn) {
	last := len(s.conns) - 1
	s.conns[c.slot], s.conns[last].slot = s.conns[last], c.slot
	s.conns[last], s.conns = nil, s.conns[:last]
}

// tick brings now and the Date header up to the loop's time.
func (s *shard) tick() {
	clock := s.loop.Now()
	if clock == s.clock { //nolint:staticcheck // a cached time is the same in every bit
		return
	}
	s.clock, s.now = clock, clock.Sub(s.origin)
	s.preambles.SetTime(clock)
}

// expireIn sets the connection's deadline. A negative timeout is none.
func (c *conn) expireIn(timeout time.Duration) {
	s := c.shard
	if !c.busy {
		s.tick()
	}
	if timeout < 0 || timeout > never-s.now {
		c.deadline = never
	} else if c.deadline = s.now + timeout; c.deadline < s.sweepAt-s.precision {
		s.sweepBy(c.deadline)
	}
}

func (s *shard) sweepBy(deadline time.Duration) {
	s.sweepAt = deadline
	s.sweeper.Start(deadline-s.now, 0)
}

func (s *shard) sweep() {
	s.tick()
	s.sweepAt = 0 // deadlines that are set meanwhile are seen below
	earliest := never
	for i := len(s.conns) - 1; i >= 0; i = min(i, len(s.conns)) - 1 {
		c := s.conns[i]
		if c.deadline <= s.now {
			c.deadline = never
			c.expire()
		}
		earliest = min(earliest, c.deadline)
	}
	if s.sweepAt = never; earliest != never {
		s.sweepBy(max(earliest, s.now+s.precision))
	}
}

func (s *shard) drain() {
	if s.draining {
		return
	}
	s.draining, s.precision = true, min(s.precision, idleGrace/8)
	for _, c := range slices.Clone(s.conns) {
		c.drain()
	}
}

func (c *conn) drain() {
	c.stream.OnShutdown(func() {}) // so that the loop leaves the closing to the server
	if c.phase == awaitingRequest {
		c.awaitRequest(idleGrace)
	} else if c.current != nil && c.current.w.events {
		c.current.w.handle().End()
	}
}

// logFault never lets an error pass in silence: if the logger discards it, it goes to standard error.
// Any goroutine may call it.
func (s *shard) logFault(message string, err error) {
	var stack []byte
	if p, ok := err.(*reactor.PanicError); ok { //nolint:errorlint // only its own stack belongs here
		stack = p.Stack
	}
	s.logWithStack(message, err, stack)
}

func (s *shard) logWithStack(message string, err error, stack []byte) {
	if entry := s.loop.Logger().Check(zap.ErrorLevel, message); entry != nil {
		entry.Write(zap.Int("loop", s.loop.Index()), zap.Error(err), zap.ByteString("stack", stack))
	} else {
		fmt.Fprintf(os.Stderr, "httpd: %s: %q\n%s", message, err, stack)
	}
}

// report runs a callback that can no longer affect its response.
func (s *shard) report(fn func(error), outcome error) {
	defer func() {
		if value := recover(); value != nil {
			s.logFault("a callback panicked", &reactor.PanicError{Value: value, Stack: debug.Stack()})
		}
	}()
	fn(outcome)
}
