package httpd

import (
	"errors"
	"net/http"

	"github.com/gyre/gyre/httpd/internal/http1"
	"github.com/gyre/gyre/net"
)

var (
	errNoUpgrade    = &http1.Fault{Status: http.StatusBadRequest, Reason: "the request does not ask for this upgrade, or has an unread body"}
	errShuttingDown = &http1.Fault{Status: http.StatusServiceUnavailable, Reason: "the server is shutting down"}
	errHeadSent     = errors.New("httpd: the response has begun")
)

// Upgrade answers 101 Switching Protocols, with the headers set so far, and hands over the connection.
// The stream has no HTTP deadline or callback left. What the client sent after its request goes to the next OnData.
//
// If the request does not offer the protocol, or the server is shutting down, Upgrade refuses the client and returns why.
func (res Response) Upgrade(protocol string) (*net.Stream, error) {
	w := res.resolve()
	if err := w.usable(); err != nil {
		return nil, err
	}
	r := w.request
	c := r.conn
	var refusal *http1.Fault
	switch {
	case w.state != composing:
		return nil, errHeadSent
	case !r.head.Upgrade || !r.handle().HasToken("Upgrade", protocol) || r.flow != bodyComplete:
		refusal = errNoUpgrade
	case c.shard.draining:
		refusal = errShuttingDown
	}
	if refusal != nil {
		w.fail(refusal, refusal)
		return nil, refusal
	}
	res.SetHeader("Connection", "Upgrade")
	res.SetHeader("Upgrade", protocol)
	w.status = http.StatusSwitchingProtocols
	if err := w.sendInterim(w.status, w.header.Lines); err != nil {
		w.finish(err)
		return nil, err
	}
	return w.handOver()
}

// handOver ends the response, and gives up the connection.
func (w *response) handOver() (*net.Stream, error) {
	c := w.request.conn
	stream, ok := c.stream.(*net.Stream)
	w.last, w.bodiless = true, true
	if !ok {
		w.finish(nil)
		return nil, errors.ErrUnsupported
	}
	if c.hasNoMoreInput() { // the stream reports its end only once
		w.finish(ErrDisconnected)
		return nil, ErrDisconnected
	}
	c.leave()
	stream.OnData(nil)
	stream.OnEnd(nil)
	stream.OnShutdown(nil)
	stream.OnPanic(nil)
	c.release()
	w.finish(nil)
	return stream, nil
}
