// Package httpd serves HTTP/1.1 on Gyre's loops, and standard [net/http] handlers beside them.
//
//	router := httpd.NewRouter()
//	router.Handle("GET /hello/{name}", func(w httpd.Response, r httpd.Request) {
//		w.Text(200, "Hello, "+string(r.Param("name")))
//	})
//	router.Mount("/files/", http.StripPrefix("/files", http.FileServer(http.Dir("public"))))
//	err := reactor.Main(func(g *reactor.Group) error {
//		_, err := httpd.Listen(g, ":8080", router)
//		return err
//	})
//
// A [Handler] runs on its connection's loop and must not block. One that has to wait calls [Response.Later].
package httpd

import (
	"cmp"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// Options configure a server. A field that is zero takes its default, and a negative timeout is none.
type Options struct {
	// ListenOptions hold TLS, the limit on connections, and WriteTimeout, which cuts off a client that stops reading.
	// A mounted handler's client is cut off only if WriteTimeout is set.
	ListenOptions net.ListenOptions
	// MaxHeaderBytes bounds a request's line and headers together (431), and its trailers. The default is 64 KiB.
	// A mounted handler's requests may have net/http's 1 MiB, if that is more.
	MaxHeaderBytes int
	// MaxBodyBytes bounds a body that is buffered whole, for [Router.Handle] (413). The default is 16 MiB.
	MaxBodyBytes int
	// MaxArrivingBytes bounds what the server holds of all such bodies while they arrive (503). The first 64 KiB
	// of each is not counted, so small requests are still served. The default is 1 GiB, or MaxBodyBytes if that is more.
	MaxArrivingBytes int
	// HeaderTimeout bounds the time from a request's first byte to the end of its headers, or to each 16 KiB of long ones (408),
	// and a new connection's silence. The default is 10 s.
	HeaderTimeout time.Duration
	// BodyTimeout bounds the wait for each 16 KiB of a buffered body, and for any more of a streamed one (408).
	// It does not apply to mounted handlers. The default is 30 s.
	BodyTimeout time.Duration
	// IdleTimeout closes a connection that waits so long for its next request. The default is 2 minutes.
	IdleTimeout time.Duration
}

func (o Options) withDefaults() Options {
	o.MaxHeaderBytes = min(cmp.Or(max(o.MaxHeaderBytes, 0), 64<<10), 1<<30)
	o.MaxBodyBytes = cmp.Or(max(o.MaxBodyBytes, 0), 16<<20)
	o.MaxArrivingBytes = cmp.Or(max(o.MaxArrivingBytes, 0), max(1<<30, o.MaxBodyBytes))
	o.HeaderTimeout = cmp.Or(o.HeaderTimeout, 10*time.Second)
	o.BodyTimeout = cmp.Or(o.BodyTimeout, 30*time.Second)
	o.IdleTimeout = cmp.Or(o.IdleTimeout, 2*time.Minute)
	o.ListenOptions.TLS = withoutHTTP2(o.ListenOptions.TLS)
	o.ListenOptions.WriteLimit = cmp.Or(max(o.ListenOptions.WriteLimit, 0), 64<<20)
	if o.MaxHeaderBytes > mountedHeadLimit {
		o.ListenOptions.ReadLimit = max(o.ListenOptions.ReadLimit, o.MaxHeaderBytes, 16<<20)
	}
	return o
}

// A Server serves one address. Any goroutine may call its methods.
type Server struct {
	listener *net.Listener
	loops    []*reactor.Loop
	shards   *reactor.Local[*shard]
}

// Listen is Options{}.Listen.
func Listen(on reactor.Host, address string, router *Router) (*Server, error) {
	return Options{}.Listen(on, address, router)
}

// Listen serves the router at a TCP address, such as ":8080", on a group or a loop, under the rules of [net.Listen].
// When the group shuts down, so does the server, as described at [Server.Shutdown].
func (o Options) Listen(on reactor.Host, address string, router *Router) (*Server, error) {
	o = o.withDefaults()
	routes, arriving := router.seal(), new(atomic.Int64)
	s := &Server{shards: reactor.NewLocal(func(l *reactor.Loop) *shard { return newShard(l, o, routes, arriving) })}
	switch on := on.(type) {
	case *reactor.Group:
		s.loops = on.Loops()
	case *reactor.Loop:
		s.loops = []*reactor.Loop{on}
	}
	var err error
	s.listener, err = o.ListenOptions.Listen(on, "tcp", address, func(stream *net.Stream) {
		s.shards.Get(stream.Loop()).accept(stream)
	})
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Addr returns the server's address, with the port that the system chose for port 0.
func (s *Server) Addr() netip.AddrPort { return s.listener.Addr() }

// Shutdown stops accepting, ends event streams, and makes each further response its connection's last.
// An idle connection gets a moment for a request that is on its way, and is then closed.
// It returns at once, with the errors of loops that refused the news. Upgraded connections are not its concern.
func (s *Server) Shutdown() (err error) {
	s.listener.Close()
	for _, l := range s.loops {
		err = cmp.Or(l.Post(func() { s.shards.Get(l).drain() }), err)
	}
	return err
}
