package httpd

import (
	"fmt"
	"runtime/debug"
)

var errStale = fmt.Errorf("%w: it was used after its handler returned, without Later", ErrEnded)

// A ticket is all that a handler holds. The state behind it goes on to serve others, under later generations,
// so a request costs no allocation and yet a ticket that is kept too long leads to no other.
type ticket struct {
	request    *request
	generation uint64
}

func (r *request) handle() Request   { return Request{ticket{r, r.generation}} }
func (w *response) handle() Response { return Response{ticket{w.request, w.request.generation}} }

func (req Request) resolve() *request {
	if req.generation == req.request.generation {
		return req.request
	}
	return req.request.shard.stale()
}

func (res Response) resolve() *response { return &Request(res).resolve().w }

// stale logs the use of a stale ticket, and returns what it leads to: an empty request of its own,
// whose response has ended and whose connection has closed. Any goroutine may call it.
func (s *shard) stale() *request {
	if n := s.staleUses.Add(1); n&(n-1) == 0 { // ever more seldom, since every request may do it
		s.logWithStack("a stale request or response was used", errStale, debug.Stack())
	}
	r := newRequest(s)
	r.conn = &conn{stream: &recorder{loop: s.loop, closed: true}, shard: s, phase: gone}
	r.w.responseState = responseState{state: ended, err: errStale, kept: true}
	return r
}
