package httpd

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/gyre/gyre/httpd/internal/route"
)

// A Handler answers a request. It runs on the connection's loop, so it must not block.
// The response ends when the handler returns, unless the handler has called [Response.Later].
type Handler func(w Response, r Request)

// Middleware wraps a handler. It is called once for each route, before the first request.
type Middleware func(next Handler) Handler

// A Router chooses a handler by method and path. Fill it from one goroutine, and then give it to
// any number of servers; changing it afterwards panics.
//
// Patterns are those of [http.ServeMux], without hosts: "GET /users/{id}", "/files/{path...}",
// "/tree/" for everything below, "/{$}" for the root alone. GET also matches HEAD. Where patterns overlap,
// the leftmost difference decides: a literal beats a wildcard, which beats a subtree.
type Router struct {
	*routes
	parent     *Router
	middleware []Middleware
}

// routes is what a router shares with its views.
type routes struct {
	table     route.Table[*endpoint]
	endpoints []*endpoint
	unrouted  *endpoint
	sealing   sync.Once
	sealed    bool
}

type endpoint struct {
	handler Handler
	router  *Router
	mode    bodyMode
}

type bodyMode uint8

const (
	bufferedBody bodyMode = iota
	streamedBody
	mountedBody // streamed, unless it is small and came with the head, and under net/http's limits
)

// NewRouter returns a router without routes.
func NewRouter() *Router {
	router := &Router{routes: new(routes)}
	router.unrouted = &endpoint{router.answerUnrouted, router, streamedBody}
	router.endpoints = append(router.endpoints, router.unrouted)
	return router
}

// Handle adds a route whose handler runs once the whole body has arrived.
// It panics if the pattern is malformed or already taken.
func (router *Router) Handle(pattern string, h Handler) { router.add(pattern, h, bufferedBody) }

// HandleStream adds a route whose handler runs as soon as the headers have arrived.
// It takes a body of any size through [Request.OnBody].
func (router *Router) HandleStream(pattern string, h Handler) { router.add(pattern, h, streamedBody) }

// Mount adds a route for a standard handler, which runs on a goroutine of its own for each request,
// may block, and has net/http's limits. It sees the whole path: use [http.StripPrefix] to shorten that.
func (router *Router) Mount(pattern string, h http.Handler) {
	router.add(pattern, mount(h), mountedBody)
}

// Use wraps all of this router's routes, whether added before or after, in middleware; the first is outermost.
// On the router from NewRouter it also wraps the answers for unmatched requests.
func (router *Router) Use(middleware ...Middleware) {
	router.mustBeOpen()
	router.middleware = append(router.middleware, middleware...)
}

// With returns a view of the router. Routes added through it also pass through the given middleware.
func (router *Router) With(middleware ...Middleware) *Router {
	return &Router{routes: router.routes, parent: router, middleware: slices.Clone(middleware)}
}

func (router *Router) add(pattern string, h Handler, mode bodyMode) {
	router.mustBeOpen()
	e := &endpoint{h, router, mode}
	if err := router.table.Add(pattern, e); err != nil {
		panic(fmt.Sprintf("httpd: pattern %q: %v", pattern, err))
	}
	router.endpoints = append(router.endpoints, e)
}

func (rs *routes) mustBeOpen() {
	if rs.sealed {
		panic("httpd: Router changed after it started serving")
	}
}

// seal applies the middleware. From then on every loop may read the routes.
func (rs *routes) seal() *routes {
	rs.sealing.Do(func() {
		rs.sealed = true
		for _, e := range rs.endpoints {
			for router := e.router; router != nil; router = router.parent {
				for _, wrap := range slices.Backward(router.middleware) {
					e.handler = wrap(e.handler)
				}
			}
		}
	})
	return rs
}

// match returns the request's endpoint, and notes its pattern in the request.
func (rs *routes) match(r *request) *endpoint {
	method, path := r.head.Method.In(r.text), r.rawPath()
	if r.route = rs.table.FindFixed(method, path); r.route != nil {
		return r.route.Value
	}
	if path[0] != '/' || !route.IsClean(path, r.head.Escaped) {
		return rs.unrouted
	}
	found := rs.table.Find(method, path, r.head.Escaped)
	if found == nil || !found.Exact(path) && rs.lacksSlash(r) {
		return rs.unrouted
	}
	r.route = found
	return found.Value
}

// lacksSlash reports whether the request is for "/tree" and a route is for "/tree/".
func (rs *routes) lacksSlash(r *request) bool {
	path := r.rawPath()
	if path[len(path)-1] == '/' {
		return false
	}
	path = append(append(make([]byte, 0, 256), path...), '/')
	found := rs.table.Find(r.head.Method.In(r.text), path, r.head.Escaped)
	return found != nil && found.Exact(path)
}

func (rs *routes) answerUnrouted(res Response, req Request) {
	r := req.resolve()
	path := r.rawPath()
	redirect := func(to string) {
		if query := req.RawQuery(); len(query) > 0 {
			to += "?" + string(query)
		}
		// Browsers read a backslash as a slash, which would make "/\host" another site.
		res.Redirect(http.StatusTemporaryRedirect, strings.ReplaceAll(to, `\`, "%5C"))
	}
	switch {
	case string(path) == "*":
		res.End()
	case !route.IsClean(path, r.head.Escaped):
		redirect(route.Clean(string(path)))
	case rs.lacksSlash(r):
		redirect(string(path) + "/")
	default:
		status := http.StatusNotFound
		if methods := rs.table.Methods(path); len(methods) > 0 {
			status = http.StatusMethodNotAllowed
			res.SetHeader("Allow", strings.Join(methods, ", "))
		}
		res.Text(status, http.StatusText(status)+"\n")
	}
}
