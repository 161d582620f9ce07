package httpd

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
)

// Test passes a request, such as one from httptest.NewRequest, through the parser, the router and the encoder,
// without a socket, and returns the whole response. The handler runs on a loop of its own, so it may answer later.
// If the request's context ends first, as it must for an endless stream, the response is what had been sent by then.
func (router *Router) Test(request *http.Request) (*http.Response, error) {
	var input bytes.Buffer
	if err := request.Write(&input); err != nil {
		return nil, err
	}
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		return nil, err
	}
	rec := &recorder{loop: l, input: input.Bytes()}
	rec.conn = newShard(l, Options{}.withDefaults(), router.seal(), new(atomic.Int64)).add(rec)
	rec.conn.single = true
	handles.NewTimer(l, rec.feed).Start(0, never) // which also keeps the loop alive
	defer context.AfterFunc(request.Context(), func() { _ = l.Post(rec.Close) })()
	if err := errors.Join(l.Run(), l.Close()); err != nil {
		return nil, err
	}
	for output := bufio.NewReader(bytes.NewReader(rec.output)); ; {
		response, err := http.ReadResponse(output, request)
		if err != nil {
			return nil, cmp.Or(context.Cause(request.Context()), err)
		}
		if response.StatusCode >= http.StatusOK || response.StatusCode == http.StatusSwitchingProtocols {
			return response, nil
		}
	}
}

// A recorder stands in for a stream whose client sends one request and reads at once.
type recorder struct {
	loop           *reactor.Loop
	conn           *conn
	input, output  []byte
	unsent         int
	writeTimeout   time.Duration
	paused, closed bool
}

func (rec *recorder) feed() {
	for n := -1; n != 0 && !rec.paused && !rec.closed && len(rec.input) > 0; rec.input = rec.input[n:] {
		n = rec.conn.receive(rec.input)
	}
}

func (rec *recorder) record(parts ...[]byte) error {
	if rec.closed {
		return io.ErrClosedPipe
	}
	for _, part := range parts {
		rec.output, rec.unsent = append(rec.output, part...), rec.unsent+len(part)
	}
	return nil
}

func (rec *recorder) Pause() { rec.paused = true }

func (rec *recorder) Resume() {
	rec.paused = false
	rec.loop.NextTick(rec.feed)
}

// Full holds now and then, so that a writer that stops only for back-pressure does stop.
func (rec *recorder) Full() bool { return rec.unsent >= maxHeldBack }

func (rec *recorder) Queued() int { return 0 }

func (rec *recorder) AfterSent(done func(error)) {
	rec.loop.SetImmediate(func() {
		rec.unsent = 0
		done(nil)
	})
}

func (rec *recorder) Close() {
	if !rec.closed {
		rec.closed = true
		rec.loop.SetImmediate(func() {
			rec.conn.closed(nil)
			rec.loop.Stop()
		})
	}
}

func (rec *recorder) Abort()         { rec.Close() }
func (*recorder) OnEnd(func([]byte)) {}
func (*recorder) OnShutdown(func())  {}

func (rec *recorder) SetWriteTimeout(timeout time.Duration) { rec.writeTimeout = timeout }

// These addresses are reserved for documentation. The client's is the one that httptest uses.
func (rec *recorder) RemoteAddr() netip.AddrPort { return rec.address("192.0.2.1:1234") }
func (rec *recorder) LocalAddr() netip.AddrPort  { return rec.address("192.0.2.2:80") }

func (rec *recorder) address(text string) netip.AddrPort {
	if rec.closed {
		return netip.AddrPort{}
	}
	return netip.MustParseAddrPort(text)
}
