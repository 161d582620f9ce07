package net

import (
	"cmp"
	"errors"
	"io"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/loop"
)

// shutdownGrace is how long a greeting may go on once shutdown has begun. Its client may have sent a request already.
const shutdownGrace = time.Second

// greeting is what comes between accepting a connection and the listener's callback: a PROXY header, then a TLS handshake.
type greeting struct {
	intake   *intake
	stream   *Stream
	deadline loop.Timer
}

func (in *intake) greet(s *Stream) {
	g, options := &greeting{intake: in, stream: s}, &in.acceptor.options
	proxied := len(options.TrustedProxies) > 0 && trusted(options.TrustedProxies, s.RemoteAddr().Addr())
	if !proxied && options.TLS == nil {
		in.acceptor.onConnection(s)
		return
	}
	door.Plumbing(s).Conceal()
	s.OnClose(g.closed)
	s.OnShutdown(g.hurry)
	g.deadline.Value = g
	if timeout := cmp.Or(options.HandshakeTimeout, defaultHandshakeTimeout); timeout > 0 {
		loop.Of(in.loop).StartTimer(&g.deadline, timeout)
	}
	if proxied {
		s.OnData(g.readProxyHeader)
	} else {
		g.encrypt()
	}
}

func (g *greeting) readProxyHeader(b []byte) int {
	size, client, err := parseProxyHeader(b)
	if err != nil {
		door.Plumbing(g.stream).Abort(err)
	} else if size > 0 {
		if client.IsValid() {
			door.Plumbing(g.stream).SetClient(client)
		}
		g.encrypt()
	}
	return size
}

func (g *greeting) encrypt() {
	config := g.intake.acceptor.options.TLS
	if config == nil {
		g.announce()
		return
	}
	startServerTLS(g.stream, config, 0, func(err error) {
		if err == nil {
			g.announce()
		}
	})
}

func (g *greeting) announce() {
	loop.Of(g.intake.loop).StopTimer(&g.deadline)
	door.Plumbing(g.stream).Reveal()
	g.intake.acceptor.onConnection(g.stream)
}

func (g *greeting) hurry() {
	c := loop.Of(g.intake.loop)
	grace := min(shutdownGrace, c.DrainTimeout/2)
	if !g.deadline.Armed() || g.deadline.Deadline() > c.Clock()+grace {
		c.StartTimer(&g.deadline, grace)
	}
}

// Run is the deadline.
func (g *greeting) Run() { door.Plumbing(g.stream).Abort(errHandshakeTimeout) }

// closed logs a failure, since no callback hears of it. A peer that only hangs up is a probe or a spare connection.
func (g *greeting) closed(cause error) {
	in, c := g.intake, loop.Of(g.intake.loop)
	c.StopTimer(&g.deadline)
	if cause == nil || errors.Is(cause, io.ErrUnexpectedEOF) || c.Draining {
		return
	}
	if in.failedGreetings++; c.Now >= in.quietTill {
		c.Log.Warn("a client's handshake failed", zap.String("address", in.acceptor.name()),
			zap.Stringer("client", g.stream.RemoteAddr()), zap.Error(cause), zap.Int("failures", in.failedGreetings))
		in.failedGreetings, in.quietTill = 0, c.Now+acceptLogPeriod
	}
}
