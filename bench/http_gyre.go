package bench

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/httpd/websocket"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// serveRouter leaves every option at its default, but for a body limit that --size would exceed.
func serveRouter(addRoutes func(*Trial, *httpd.Router), secure bool) func(*Trial) error {
	return func(t *Trial) (err error) {
		options := httpd.Options{MaxBodyBytes: maxSize}
		if secure {
			if options.ListenOptions.TLS, err = t.TLSConfig(); err != nil {
				return err
			}
		}
		router := httpd.NewRouter()
		addRoutes(t, router)
		return reactor.Options{}.Run(context.Background(), func(g *reactor.Group) error {
			server, err := options.Listen(g, ListenAddress, router)
			if err == nil {
				t.Listening(server.Addr().String())
			}
			return err
		})
	}
}

func onLoopRoutes(t *Trial, router *httpd.Router) {
	const binary = "application/octet-stream"
	body := t.Payload()
	router.Handle("GET /plaintext", func(w httpd.Response, _ httpd.Request) { w.Text(http.StatusOK, Greeting) })
	router.Handle("GET /download", func(w httpd.Response, _ httpd.Request) { w.SendStatic(http.StatusOK, binary, body) })
	router.Handle("POST /upload", func(w httpd.Response, r httpd.Request) { w.Text(http.StatusOK, strconv.Itoa(len(r.Body()))) })
	router.Handle("POST /echo", func(w httpd.Response, r httpd.Request) { w.Send(http.StatusOK, binary, r.Body()) })
	router.Handle("GET /backend", func(w httpd.Response, r httpd.Request) {
		w.Later()
		handles.SetTimeout(r.Loop(), BackendWait, func() { w.JSON(http.StatusOK, Message{Greeting}) })
	})
	router.Handle("GET /ws", func(w httpd.Response, r httpd.Request) {
		if c, err := (websocket.Options{MessageLimit: maxSize}).Upgrade(w, r); err == nil {
			c.OnMessage(func(kind websocket.Kind, data []byte) { c.Send(kind, data) })
		}
	})
}

// blockingRoutes waits as a call to database/sql would: on a goroutine.
func blockingRoutes(_ *Trial, router *httpd.Router) {
	query := func(context.Context) (Message, error) {
		time.Sleep(BackendWait)
		return Message{Greeting}, nil
	}
	router.Handle("GET /backend", func(w httpd.Response, r httpd.Request) {
		w.Later()
		requests.Go(context.Background(), r.Loop(), query, func(m Message, err error) {
			if err != nil {
				w.Abort(err)
				return
			}
			w.JSON(http.StatusOK, m)
		})
	})
}

func mountedRoutes(t *Trial, router *httpd.Router) { router.Mount("/", t.Handler()) }

// serveBare sends a fixed response of the usual length for each blank line, so it costs what the stream alone does.
func serveBare(t *Trial) error {
	end := []byte("\r\n\r\n")
	response := fmt.Appendf(nil, "HTTP/1.1 200 OK\r\nDate: %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %d\r\n\r\n%s",
		time.Now().UTC().Format(http.TimeFormat), len(Greeting), Greeting)
	return serveGyre(reactor.Options{}, func(c *net.Stream) {
		c.OnData(func(b []byte) int {
			at := bytes.Index(b, end)
			if at < 0 {
				return 0
			}
			c.Write(response)
			return at + len(end)
		})
	})(t)
}
