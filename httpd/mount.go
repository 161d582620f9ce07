package httpd

import (
	"context"
	"crypto/tls"
	"errors"
	stdnet "net"
	"net/http"
	"net/netip"
	"net/textproto"
	"net/url"
	"runtime/debug"
	"strings"
	"time"

	"github.com/gyre/gyre/httpd/internal/http1"
	"github.com/gyre/gyre/reactor"
)

// mountedHeadLimit is what net/http allows by default, slack included.
const mountedHeadLimit = http.DefaultMaxHeaderBytes + 4096

// A visit is one request's stay with a mounted handler. The handler's goroutine never touches the
// Response: it posts functions to the loop, and waits for those whose outcome it needs.
type visit struct {
	response *response
	handler  http.Handler
	ctx      visitContext
	writer   mountedWriter
	body     *mountedReader          // nil without a body
	cancel   context.CancelCauseFunc // ends ctx after a hijack, which the loop then does not
}

func mount(h http.Handler) Handler {
	return func(res Response, _ Request) {
		w := res.resolve()
		r := w.request
		if r.onData != nil {
			panic("httpd: middleware has taken a mounted handler's body")
		}
		if w.state == streaming {
			panic("httpd: middleware has sent a mounted handler's head")
		}
		if r.keep(); w.state != composing {
			return
		}
		r.conn.bePatient()
		v := &visit{response: w, handler: h, ctx: visitContext{r.handle().Context(), r.conn.describe()}}
		v.writer.init(v)
		if r.visit = v; r.head.Length != 0 {
			v.body = newMountedReader(v)
		}
		if r.shard.visits++; r.shard.visits <= fewVisits {
			time.AfterFunc(0, v.serve)
		} else {
			go v.serve()
		}
	}
}

// fewVisits in flight leave the other threads idle. Go keeps a goroutine that the loop starts or wakes for the loop's own
// thread, which never runs it, and another may take it only after a sleep of some 50 µs. A timer that is due is taken at once.
const fewVisits = 32

// tell wakes the handler, which waits on a channel that has room. It runs on the loop.
func tell[T any](v *visit, to chan<- T, value T) {
	if v.response.request.shard.visits <= 1 { // with more, the sleep is mostly hidden
		time.AfterFunc(0, func() { to <- value })
	} else {
		to <- value
	}
}

// bePatient lets the client stop reading for as long as it likes, as a paused video player does,
// unless the user has chosen a WriteTimeout.
func (c *conn) bePatient() {
	if !c.patient && c.shard.ListenOptions.WriteTimeout == 0 {
		c.patient = true
		c.stream.SetWriteTimeout(-1)
	}
}

// visitContext has the values that net/http's contexts have.
type visitContext struct {
	context.Context
	peer *peer
}

// standIn answers for http.ServerContextKey. ReverseProxy hides a broken upstream body unless it finds a server there.
var standIn = new(http.Server)

func (c *visitContext) Value(key any) any {
	switch key {
	case http.ServerContextKey:
		return standIn
	case http.LocalAddrContextKey:
		return stdnet.TCPAddrFromAddrPort(c.peer.local)
	}
	return c.Context.Value(key)
}

// A peer is what a standard request says of its connection, which only the loop can find out.
type peer struct {
	local  netip.AddrPort
	remote string
	tls    *tls.ConnectionState
}

func (c *conn) describe() *peer {
	if c.peer == nil {
		c.peer = &peer{local: c.stream.LocalAddr(), remote: c.stream.RemoteAddr().String(), tls: c.tlsState()}
	}
	return c.peer
}

// growStack takes a new goroutine's stack to the size that handlers need, while there is nothing on it to move.
//
//go:noinline
func growStack(i uint8) byte {
	var frame [4 << 10]byte
	return frame[i]
}

func (v *visit) serve() {
	growStack(0)
	request := (&http.Request{RemoteAddr: v.ctx.peer.remote, TLS: v.ctx.peer.tls}).WithContext(&v.ctx)
	returned := false
	defer func() {
		if !returned {
			v.crashed(recover())
		}
		if v.cancel != nil {
			v.cancel(ErrEnded)
		}
		if request.MultipartForm != nil {
			_ = request.MultipartForm.RemoveAll() // as net/http does, with nobody to tell
		}
	}()
	if err := v.describeRequest(request); err != nil {
		http.Error(&v.writer, "Bad Request: malformed request target", http.StatusBadRequest)
	} else {
		v.handler.ServeHTTP(&v.writer, request)
	}
	returned = true
	v.writer.end()
}

// crashed deals with a panic, or with runtime.Goexit, whose value is nil.
func (v *visit) crashed(value any) {
	w := v.response
	cause := &reactor.PanicError{Value: value, Stack: debug.Stack()}
	err, _ := value.(error)
	deliberate := value == nil || errors.Is(err, http.ErrAbortHandler)
	if !deliberate {
		w.request.shard.logFault("a mounted handler panicked", cause)
	}
	v.post(func() {
		if deliberate && w.state == composing {
			w.finish(cause)
		}
		w.handle().Abort(cause)
	})
}

// post runs fn on the loop, and reports whether it will. If not, the loop has closed.
func (v *visit) post(fn func()) bool {
	return v.response.request.shard.loop.PostWait(context.Background(), fn) == nil
}

// release runs on the loop when the response has ended, and wakes whoever waits.
func (v *visit) release() {
	v.response.request.shard.visits--
	v.writer.release()
	if v.body != nil {
		v.body.deadline.stop()
	}
}

// describeRequest fills in the standard request as net/http would.
func (v *visit) describeRequest(to *http.Request) (err error) {
	r := v.response.request
	text := string(r.text) // one copy, which all the strings share
	part := func(s http1.Span) string { return text[s.Start:s.End] }
	to.Method, to.RequestURI, to.Host = part(r.head.Method), part(r.head.Target), part(r.head.Host)
	to.Proto, to.ProtoMajor, to.ProtoMinor = r.handle().Proto(), 1, 1
	if r.head.Old {
		to.ProtoMinor = 0
	}
	to.ContentLength, to.Close, to.Body = r.head.Length, r.head.Close, http.NoBody

	to.Header = make(http.Header, len(r.head.Fields))
	values := make([]string, len(r.head.Fields))
	for i, f := range r.head.Fields {
		name := textproto.CanonicalMIMEHeaderKey(part(f.Name))
		if name == "Host" || name == "Transfer-Encoding" {
			continue
		}
		if values[i] = part(f.Value); to.Header[name] == nil {
			to.Header[name] = values[i : i+1 : i+1]
		} else {
			to.Header[name] = append(to.Header[name], values[i])
		}
	}
	if r.head.Length == http1.Chunked {
		to.TransferEncoding, to.Trailer = []string{"chunked"}, http.Header{}
		for _, name := range listedNames(to.Header["Trailer"]) {
			to.Trailer[name] = nil
		}
		delete(to.Header, "Trailer")
	}
	if v.body != nil {
		to.Body, v.body.trailer = v.body, to.Trailer
	}
	to.Pattern = r.handle().Pattern()
	if r.route != nil {
		for _, name := range r.route.Params() {
			to.SetPathValue(name, string(r.handle().Param(name)))
		}
	}
	if to.Method == http.MethodConnect && to.RequestURI[0] != '/' {
		to.URL = &url.URL{Host: to.Host}
		return nil
	}
	to.URL, err = url.ParseRequestURI(to.RequestURI)
	return err
}

// listedNames returns the names in the values of a Trailer header.
func listedNames(lists []string) (names []string) {
	for _, list := range lists {
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.TrimSpace(name); name != "" {
				names = append(names, textproto.CanonicalMIMEHeaderKey(name))
			}
		}
	}
	return names
}
