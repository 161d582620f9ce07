package bench

import (
	"bytes"
	"context"
	stdnet "net"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// gyreActorTCP gives each connection an actor, which passes a copy of its input through an actor on the next loop.
func gyreActorTCP(t *Trial) error {
	type request struct {
		body   []byte
		client actor.Ref[[]byte]
	}
	return reactor.Options{Loops: t.Cores}.Run(context.Background(), func(g *reactor.Group) (err error) {
		services := make([]actor.Ref[request], t.Cores)
		for i, l := range g.Loops() {
			services[i], err = actor.Spawn(l, func(*actor.Context[request]) actor.Handler[request] {
				return func(r request) { _ = r.client.Tell(l, r.body) } // the load notices a loss
			})
			if err != nil {
				return err
			}
		}
		listener, err := net.Listen(g, "tcp", ListenAddress, actor.PerConnection(func(c *actor.Context[[]byte], s *net.Stream) actor.Handler[[]byte] {
			service := services[(c.Loop().Index()+1)%len(services)]
			s.OnData(func(b []byte) int {
				_ = service.Feed(s, request{bytes.Clone(b), c.Self()})
				return len(b)
			})
			return func(body []byte) { s.Write(body) }
		}))
		if err == nil {
			t.Listening(listener.Addr().String())
		}
		return err
	})
}

func channelTCP(t *Trial) error {
	type request struct {
		body  []byte
		reply chan []byte
	}
	service := make(chan request, t.Connections)
	go func() {
		for r := range service {
			r.reply <- r.body
		}
	}()
	return serveStd(func(c stdnet.Conn, batchBytes int) {
		buffer, reply := make([]byte, stdBufferSize(batchBytes)), make(chan []byte, 1)
		for n, err := c.Read(buffer); err == nil; n, err = c.Read(buffer) {
			service <- request{buffer[:n], reply}
			_, _ = c.Write(<-reply) // the next Read reports a failure
		}
	})(t)
}
