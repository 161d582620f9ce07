package httpd

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"net/netip"
	"sync/atomic"

	"github.com/gyre/gyre/httpd/internal/http1"
	"github.com/gyre/gyre/httpd/internal/route"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// A Request is what a client sent. It belongs to its connection's loop.
//
// The request and the byte slices that it returns are lent until the handler returns; string(b) makes a copy.
// From then on the request is stale: it reads as empty, and its use is logged.
// After [Response.Later] the request is the handler's to keep, as are the slices that it returns from then on,
// and any goroutine may then read its line, its headers and a buffered body.
type Request struct{ ticket }

// A request is the state behind a Request and its Response. It serves one after another, on one loop.
type request struct {
	shard      *shard
	generation uint64        // of the tickets that are valid
	keptAs     atomic.Uint64 // the generation, once that is final

	text      []byte // what head's spans refer to
	head      http1.Head
	route     *route.Entry[*endpoint]
	body      []byte
	conn      *conn
	w         response
	endpoint  *endpoint
	visit     *visit        // to a mounted handler
	reference net.Reference // to the stream, once the request is kept

	decoded []byte // holds unescaped values while the request is lent
	storage []byte // holds text once the received bytes are gone
	inbound
	onLanded func(int) // landed, bound once
	ctx      context.Context
	cancel   context.CancelCauseFunc

	firstFields [8]http1.Field
}

func newRequest(s *shard) *request {
	r := &request{shard: s, generation: 1}
	r.w.request, r.head.Fields = r, r.firstFields[:0]
	return r
}

var knownMethods = [...]string{"GET", "POST", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS", "CONNECT", "TRACE"}

// Method returns the method, such as "GET".
func (req Request) Method() string {
	r := req.resolve()
	method := r.head.Method.In(r.text)
	for _, known := range knownMethods {
		if string(method) == known {
			return known
		}
	}
	return string(method)
}

// Proto returns "HTTP/1.1" or "HTTP/1.0".
func (req Request) Proto() string {
	r := req.resolve()
	if r.head.Old {
		return "HTTP/1.0"
	}
	return "HTTP/1.1"
}

// Target returns the request line's target as it was sent, query included.
func (req Request) Target() []byte {
	r := req.resolve()
	return r.head.Target.In(r.text)
}

// Host returns the host that the target names, or else the Host header.
func (req Request) Host() []byte {
	r := req.resolve()
	return r.head.Host.In(r.text)
}

// Path returns the path, with its percent escapes decoded.
func (req Request) Path() []byte {
	r := req.resolve()
	return r.unescape(r.rawPath(), '+')
}

// RawPath returns the path as it was sent. It is "/" for a target without one, and "*" for OPTIONS *.
func (req Request) RawPath() []byte { return req.resolve().rawPath() }

func (r *request) rawPath() []byte {
	if path := r.head.Path.In(r.text); len(path) > 0 {
		return path
	}
	if target := r.head.Target.In(r.text); string(target) == "*" {
		return target
	}
	return []byte{'/'}
}

// RawQuery returns what follows the target's question mark.
func (req Request) RawQuery() []byte {
	r := req.resolve()
	return r.head.Query.In(r.text)
}

// Query returns the decoded value of the first query parameter of that name, or nil if there is none.
func (req Request) Query(name string) []byte {
	r := req.resolve()
	return r.unescape(http1.FormValue(r.head.Query.In(r.text), name), ' ')
}

// Form is Query for a buffered body of type application/x-www-form-urlencoded. With any other type it returns nil.
func (req Request) Form(name string) []byte {
	r := req.resolve()
	mediaType, _, _ := bytes.Cut(req.Header("Content-Type"), []byte{';'})
	if !http1.EqualFold(bytes.TrimSpace(mediaType), "application/x-www-form-urlencoded") {
		return nil
	}
	return r.unescape(http1.FormValue(req.Body(), name), ' ')
}

// Pattern returns the pattern that matched, or "" if none did.
func (req Request) Pattern() string {
	r := req.resolve()
	if r.route == nil {
		return ""
	}
	return r.route.Pattern
}

// Param returns the decoded part of the path that the named wildcard matched, or nil.
// Decoding can yield slashes and dots, so open files by such a name only through an [os.Root].
func (req Request) Param(name string) []byte {
	r := req.resolve()
	if r.route == nil {
		return nil
	}
	return r.unescape(r.route.Param(r.rawPath(), name), '+')
}

// maxDecoded bounds the space for decoded values that passes from one request to the next.
const maxDecoded = 256 << 10

func (r *request) unescape(text []byte, plus byte) []byte {
	if bytes.IndexByte(text, '%') < 0 && (plus == '+' || bytes.IndexByte(text, '+') < 0) {
		return text
	}
	if r.w.kept || len(r.decoded)+len(text) > maxDecoded {
		return http1.AppendUnescaped(make([]byte, 0, len(text)), text, plus)
	}
	start := len(r.decoded)
	r.decoded = http1.AppendUnescaped(r.decoded, text, plus)
	return r.decoded[start:len(r.decoded):len(r.decoded)]
}

// Header returns the value of the first header of that name, in any case, or nil if there is none.
func (req Request) Header(name string) []byte {
	r := req.resolve()
	return lookUp(r.head.Fields, r.text, name)
}

func lookUp(fields []http1.Field, text []byte, name string) []byte {
	for _, f := range fields {
		if http1.EqualFold(f.Name.In(text), name) {
			return f.Value.In(text)
		}
	}
	return nil
}

// Headers yields each header's name and value, as sent and in order.
func (req Request) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for i := 0; ; i++ {
			r := req.resolve() // an iterator can be kept, or pulled, after the handler has returned
			if i >= len(r.head.Fields) || !yield(r.head.Fields[i].Name.In(r.text), r.head.Fields[i].Value.In(r.text)) {
				return
			}
		}
	}
}

// HasToken reports whether a header of that name lists the token, as Connection may list "upgrade". Case is ignored.
func (req Request) HasToken(name, token string) bool {
	for key, value := range req.Headers() {
		if http1.EqualFold(key, name) && http1.HasToken(value, token) {
			return true
		}
	}
	return false
}

// Cookie returns the value of the first cookie of that name, without quotes, or nil if there is none.
func (req Request) Cookie(name string) []byte {
	for key, list := range req.Headers() {
		if !http1.EqualFold(key, "Cookie") {
			continue
		}
		for pair := range bytes.SplitSeq(list, []byte{';'}) {
			if key, value, ok := bytes.Cut(bytes.TrimSpace(pair), []byte{'='}); ok && string(key) == name {
				if len(value) >= 2 && value[0] == '"' && value[len(value)-1] == '"' {
					value = value[1 : len(value)-1]
				}
				return value[:len(value):len(value)]
			}
		}
	}
	return nil
}

// ContentLength returns the length that the client declared for the body, or -1 if it is chunked.
func (req Request) ContentLength() int64 { return req.resolve().head.Length }

// Body returns the whole body, on a route added with [Router.Handle]. On any other it returns nil.
func (req Request) Body() []byte {
	r := req.resolve()
	if r.body == nil || r.endpoint.mode != bufferedBody { // a mounted handler's is here only if it came with the head
		return nil
	}
	return r.body
}

// Trailer returns the value of the first trailer of that name, or nil. Trailers are known once the body has ended.
func (req Request) Trailer(name string) []byte {
	r := req.resolve()
	return lookUp(r.trailers, r.trailerText, name)
}

// Loop returns the loop that serves the request.
func (req Request) Loop() *reactor.Loop { return req.request.shard.loop }

// RemoteAddr returns the client's address.
func (req Request) RemoteAddr() netip.AddrPort { return req.resolve().conn.stream.RemoteAddr() }

// LocalAddr returns the address that the client reached.
func (req Request) LocalAddr() netip.AddrPort { return req.resolve().conn.stream.LocalAddr() }

// Context returns a context that ends with the response, or earlier if the client disconnects or stops sending.
// Call it on the loop; the result may go anywhere.
func (req Request) Context() context.Context {
	r := req.resolve()
	if r.ctx == nil {
		r.ctx, r.cancel = context.WithCancelCause(context.Background())
		if r.w.state >= ended || r.conn.inputEnded {
			r.cancel(cmp.Or(r.w.err, ErrDisconnected))
		}
	}
	return r.ctx
}

// SetValue adds a value to the request's context, where later middleware and handlers, mounted ones too, find it.
func (req Request) SetValue(key, value any) {
	r := req.resolve()
	r.ctx = context.WithValue(req.Context(), key, value)
}

func (r *request) isMethod(method string) bool { return string(r.head.Method.In(r.text)) == method }

func (r *request) isHead() bool { return r.isMethod("HEAD") }
