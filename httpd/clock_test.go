package httpd_test

import (
	"context"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

// This End writes nothing, so nothing else reads the clock for it.
func TestIdleTimeoutCountsFromALateEnd(t *testing.T) {
	const late, idle = 50 * time.Second, 60 * time.Second
	router := httpd.NewRouter()
	router.Handle("GET /", func(w httpd.Response, r httpd.Request) {
		w.Later()
		w.SetHeader("Content-Length", "2")
		_, _ = w.WriteString("ok")
		w.Flush()
		handles.SetTimeout(r.Loop(), late, w.End)
	})
	world := sim.New()
	var closedAt time.Duration
	err := world.Options().Run(context.Background(), func(g *reactor.Group) error {
		net.Dial(g.Loop(0), "tcp", "localhost:80", func(c *net.Stream, err error) {
			if err != nil {
				g.Shutdown()
				return
			}
			c.OnData(func(b []byte) int { return len(b) })
			c.OnClose(func(error) {
				closedAt = world.Elapsed()
				g.Shutdown()
			})
			c.WriteString(request("GET /"))
		})
		_, err := httpd.Options{HeaderTimeout: idle, IdleTimeout: idle}.Listen(g, ":80", router)
		return err
	})
	if err != nil || closedAt.Truncate(5*time.Second) != late+idle {
		t.Errorf("closed after %v with %v, want %v", closedAt, err, late+idle)
	}
}
