package httpd_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/internal/looptest"
)

func TestInputBehindALongPollDoesNotHideADisconnect(t *testing.T) {
	eachSite(t, func(s *site) {
		s.options.IdleTimeout = time.Second
		started, left := make(chan bool, 1), make(chan error, 16)
		watch := func(ctx context.Context) {
			context.AfterFunc(ctx, func() { left <- context.Cause(ctx) })
			started <- true
		}
		s.HandleStream("/poll", func(w httpd.Response, r httpd.Request) {
			w.Later()
			watch(r.Context())
		})
		s.Handle("/events", func(w httpd.Response, r httpd.Request) {
			w.StartEvents()
			watch(r.Context())
		})
		s.Mount("/mounted", http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			watch(r.Context())
			<-r.Context().Done()
		}))
		clients := 0
		leave := func(head, behind string) {
			c := s.dial(head)
			looptest.Await(s, started)
			c.send(behind)
			s.Must(c.Close())
			clients++
		}
		for _, path := range []string{"/poll", "/events", "/mounted"} {
			for _, behind := range []string{"\r\n", request("GET /hello"), strings.Repeat(request("GET /hello"), 2500)} {
				leave(request("GET "+path), behind)
			}
		}
		leave(request("POST /poll", "Content-Length: 2"), "ab")
		for range clients {
			s.WantError(looptest.Await(s, left), httpd.ErrDisconnected)
		}
		s.Eventually("all have closed", func() bool { return s.group.Stats().Connections == 0 })
	})
}

func TestAClientThatOnlyStoppedSendingGetsEveryAnswer(t *testing.T) {
	eachSite(t, func(s *site) {
		s.options.IdleTimeout = 2 * time.Second // so that deadlines are noticed soon
		s.HandleStream("/outwait", func(w httpd.Response, r httpd.Request) {
			w.Later()
			context.AfterFunc(r.Context(), func() { _ = w.Post(func() { streamEcho(w, r) }) })
		})
		s.Handle("GET /brief", func(w httpd.Response, r httpd.Request) {
			w.Later()
			ctx := r.Context()
			handles.SetTimeout(r.Loop(), time.Millisecond, func() { w.Text(200, fmt.Sprint(ctx.Err())) })
		})
		c := s.dial(request("POST /outwait", "Content-Length: 2") + "ab" + request("GET /brief") + request("GET /hello"))
		s.Must(c.CloseWrite())
		c.expect(200, "ab")
		c.expect(200, "<nil>")
		c.expect(200, "hello")
		c.expectEnd()
	})
}

func TestALargeRequestWaitsBehindASlowOne(t *testing.T) {
	eachSite(t, func(s *site) {
		s.options.ListenOptions.ReadLimit = 4 << 10
		s.Handle("GET /slow", func(w httpd.Response, r httpd.Request) {
			w.Later()
			handles.SetTimeout(r.Loop(), 20*time.Millisecond, w.End)
		})
		for _, size := range []int{8 << 10, 200 << 10} {
			body := string(looptest.Noise(1, size))
			c := s.dial(request("GET /slow") + request("POST /echo", fmt.Sprint("Content-Length: ", size)) + body)
			c.expect(200, "")
			c.expect(200, body)
		}
	})
}

func TestSlowButHonestClientsOfAMountedHandler(t *testing.T) {
	eachSite(t, func(s *site) {
		const brief = 400 * time.Millisecond
		s.options = httpd.Options{HeaderTimeout: brief, BodyTimeout: brief, IdleTimeout: brief}
		s.Mount("/mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
		pausing := s.dial(request("POST /mounted", "Content-Length: 2") + "a")
		long := s.dial("GET /mounted HTTP/1.1\r\nHost: a\r\n")
		for range 30 {
			long.send("Cookie: " + strings.Repeat("a", 16<<10) + "\r\n")
			time.Sleep(brief / 20)
		}
		long.send("\r\n")
		pausing.send("b")
		long.expect(200, "")
		pausing.expect(200, "ab")
	})
}

func TestAStreamsOwnWriteTimeout(t *testing.T) {
	eachSite(t, func(s *site) {
		s.options.ListenOptions.WriteTimeout = 50 * time.Millisecond
		body, causes := make([]byte, 24<<20), make(chan error, 2)
		s.Handle("GET /{timeout}", func(w httpd.Response, r httpd.Request) {
			timeout, _ := time.ParseDuration(string(r.Param("timeout")))
			stream, err := w.Upgrade("a")
			s.WantError(err, nil)
			stream.OnClose(func(err error) { causes <- err })
			stream.Write(body)
			stream.SetWriteTimeout(timeout)
			stream.Close()
		})
		patient := s.dial(request("GET /-1s", "Connection: upgrade", "Upgrade: a"))
		patient.expect(101, "")
		s.dial(request("GET /200ms", "Connection: upgrade", "Upgrade: a"))
		s.WantError(looptest.Await(s, causes), handles.ErrWriteTimeout)
		s.equal(len(s.readAll(patient.input)), len(body))
	})
}

func TestAContextThatIsTakenAfterADisconnectHasItsCause(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Handle("GET /late", func(w httpd.Response, r httpd.Request) {
			w.Later()
			poll := handles.SetInterval(r.Loop(), time.Millisecond, func() {
				if r.InputEnded() {
					w.Text(200, fmt.Sprint(context.Cause(r.Context())))
				}
			})
			w.OnDone(func(error) { poll.Close() })
		})
		c := s.dial(request("GET /late"))
		s.Must(c.CloseWrite())
		c.expect(200, httpd.ErrDisconnected.Error())
	})
}
