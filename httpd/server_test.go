package httpd_test

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

func TestKeepAliveAndClose(t *testing.T) {
	eachSite(t, func(s *site) {
		c := s.dial(request("GET /hello"))
		date, err := http.ParseTime(c.expect(200, "hello").Header.Get("Date"))
		s.equal(err == nil && time.Since(date).Abs() < time.Minute, true)
		c.send("\r\nGET /hello HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n")
		s.equal(c.expect(200, "hello").Header.Get("Connection"), "keep-alive")
		c.send(request("GET /hello", "Connection: close") + request("GET /hello"))
		s.equal(c.expect(200, "hello").Close, true)
		c.expectEnd()

		c = s.dial("GET /hello HTTP/1.0\r\n\r\n")
		c.expect(200, "hello")
		c.expectEnd()
	})
}

func TestPipelinedRepliesKeepTheirOrder(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Handle("GET /timer/{n}", func(w httpd.Response, r httpd.Request) {
			w.Later()
			handles.SetTimeout(r.Loop(), time.Millisecond, func() { w.Send(200, "", r.Param("n")) })
		})
		s.Handle("POST /goroutine", func(w httpd.Response, r httpd.Request) {
			w.Later()
			go func() { _ = w.Post(func() { w.Send(200, "", r.Body()) }) }()
		})
		s.Mount("POST /mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
		random := rand.New(rand.NewPCG(1, 2))
		var text string
		for i := 100; i < 300; i++ {
			post := "POST " + []string{"/echo", "/goroutine", "/mounted"}[random.IntN(3)]
			text += []string{
				request(fmt.Sprint("GET /timer/", i)),
				request(post, "Content-Length: 3") + fmt.Sprint(i),
				request(post, chunked) + fmt.Sprintf("1\r\n%d\r\n2;x=y\r\n%02d\r\n0\r\nA: b\r\n\r\n", i/100, i%100),
			}[random.IntN(3)]
		}
		for _, most := range []int{len(text), 40} {
			c := s.dial("")
			for rest := text; rest != ""; {
				n := min(len(rest), 1+random.IntN(most))
				c.send(rest[:n])
				rest = rest[n:]
			}
			s.Must(c.CloseWrite())
			for i := 100; i < 300; i++ {
				c.expect(200, fmt.Sprint(i))
			}
			c.expectEnd()
		}
	})
}

func TestRefusalsCloseTheConnection(t *testing.T) {
	eachSite(t, func(s *site) {
		for text, status := range map[string]int{
			request("POST /echo", "Content-Length: 1", chunked):      400,
			request("POST /echo", chunked) + "zz\r\n":                400,
			"GET /hello HTTP/1.1\n\n":                                400,
			request("GET /hello", "A: "+strings.Repeat("a", 64<<10)): 431,
			request("GET /" + strings.Repeat("a", 64<<10)):           414,
			request("POST /echo", "Content-Length: 16777217"):        413,
			request("POST /echo", chunked) + "1000001\r\n":           413,
		} {
			c := s.dial(request("GET /hello") + text + request("GET /hello"))
			c.expect(200, "hello")
			s.equal(c.expect(status, http.StatusText(status)+": …").Close, true)
			c.expectEnd()
		}
		c := s.dial(request("POST /echo", "Content-Length: 5") + "abc")
		s.Must(c.CloseWrite())
		c.expect(400, "…")
		s.dial(request("GET /hello", "A: "+strings.Repeat("a", 63<<10))).expect(200, "hello")
	})
}

func TestDeadlines(t *testing.T) {
	eachSite(t, func(s *site) {
		const brief = 200 * time.Millisecond
		s.options = httpd.Options{HeaderTimeout: brief, BodyTimeout: brief, IdleTimeout: brief}
		s.Handle("GET /slow", func(w httpd.Response, r httpd.Request) {
			w.Later()
			handles.SetTimeout(r.Loop(), 2*brief, func() { w.Text(200, "slow") })
		})
		s.Handle("GET /upgrade", upgradeToEcho)
		upgraded := s.dial(request("GET /upgrade", "Connection: upgrade", "Upgrade: echo"))
		silent, idle, slow := s.dial(""), s.dial(request("GET /hello")), s.dial(request("GET /slow"))
		head, body := s.dial("GET /hello HTTP/1.1\r\nA: "), s.dial(request("POST /echo", "Content-Length: 100000"))
		for _, c := range []*wire{head, body} {
			go func() {
				for _, err := c.WriteString("a"); err == nil; _, err = c.WriteString("a") {
					time.Sleep(brief / 10)
				}
			}()
		}
		head.expect(408, "…")
		body.expect(408, "…")
		silent.expectEnd()
		idle.expect(200, "hello")
		idle.expectEnd()
		slow.expect(200, "slow")
		slow.expectEnd()
		upgraded.expect(101, "")
		upgraded.send("still here")
		s.Expect(upgraded.input, "still here")
	})
}

func (c *wire) WriteString(text string) (int, error) { return c.Write([]byte(text)) }

func upgradeToEcho(w httpd.Response, _ httpd.Request) {
	if stream, err := w.Upgrade("echo"); err == nil {
		stream.OnData(func(b []byte) int {
			stream.Write(b)
			return len(b)
		})
	}
}

func TestUpgradeKeepsUnreadBytes(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Handle("GET /now", upgradeToEcho)
		s.Handle("GET /later", func(w httpd.Response, r httpd.Request) {
			w.Later()
			handles.SetTimeout(r.Loop(), time.Millisecond, func() { upgradeToEcho(w, r) })
		})
		for _, line := range []string{"GET /now", "GET /later"} {
			c := s.dial(request("GET /hello") + request(line, "Connection: keep-alive, Upgrade", "Upgrade: Echo") + "early")
			c.expect(200, "hello")
			s.equal(c.expect(101, "").Header.Get("Upgrade"), "echo")
			c.send(" late")
			s.Must(c.CloseWrite())
			s.ExpectEnd(c.input, "early late")
			s.dial(request(line)).expect(400, "…")
		}
	})
}

func TestPanicsGive500(t *testing.T) {
	eachSite(t, func(s *site) {
		boom := func() { panic("boom") }
		s.Handle("/now", func(w httpd.Response, _ httpd.Request) {
			_, _ = w.WriteString("half")
			boom()
		})
		s.Handle("/timer", func(w httpd.Response, r httpd.Request) {
			w.Later()
			handles.SetTimeout(r.Loop(), 0, boom)
		})
		s.Handle("/posted", func(w httpd.Response, _ httpd.Request) {
			w.Later()
			_ = w.Post(boom)
		})
		s.Handle("/name", func(w httpd.Response, _ httpd.Request) { w.SetHeader("A\r\nB", "c") })
		s.Mount("/mounted", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { boom() }))
		s.Handle("/begun", func(w httpd.Response, _ httpd.Request) {
			_ = w.Flush()
			boom()
		})
		for _, path := range []string{"/now", "/timer", "/posted", "/name", "/mounted"} {
			c := s.dial(request("GET /hello") + request("GET "+path))
			c.expect(200, "hello")
			c.expect(500, "Internal Server Error\n")
			c.expectEnd()
		}
		_, err := io.ReadAll(s.dial(request("GET /begun")).head("GET").Body)
		s.WantError(err, io.ErrUnexpectedEOF)
		s.WantPanics(6)
	})
}

func TestShutdown(t *testing.T) {
	eachSite(t, func(s *site) {
		waiting := make(chan httpd.Response, 1)
		s.Handle("GET /wait", func(w httpd.Response, _ httpd.Request) {
			w.Later()
			waiting <- w
		})
		s.Handle("GET /events", func(w httpd.Response, _ httpd.Request) { w.StartEvents() })
		idle, partial := s.dial(request("GET /hello")), s.dial(request("GET /hello")+"GET /hello HTTP/1.1\r\n")
		idle.expect(200, "hello")
		partial.expect(200, "hello")
		events := s.dial(request("GET /events")).head("GET")
		pending := s.dial(request("GET /wait"))
		w := looptest.Await(s, waiting)

		busy := s.dial(request("GET /hello"))
		busy.expect(200, "hello")
		s.group.Shutdown()
		for closing := false; !closing; closing = busy.expect(200, "hello").Close {
			busy.send(request("GET /hello"))
		}
		s.equal(s.readAll(events.Body), "")
		idle.expectEnd()
		partial.send("Host: a\r\n\r\n")
		s.equal(partial.expect(200, "hello").Close, true)
		s.Must(w.Post(func() { w.Text(200, "late") }))
		s.equal(pending.expect(200, "late").Close, true)
		pending.expectEnd()
	})
}

func TestServerShutsDownAlone(t *testing.T) {
	eachSite(t, func(s *site) {
		c := s.dial(request("GET /hello"))
		c.expect(200, "hello")
		s.Must(s.server.Shutdown())
		c.expectEnd()
	})
}

func TestDisconnectEndsALateResponse(t *testing.T) {
	eachSite(t, func(s *site) {
		started, outcomes := make(chan *reactor.Loop, 1), make(chan error, 1)
		s.Handle("GET /poll", func(w httpd.Response, r httpd.Request) {
			w.Later()
			ctx := r.Context()
			w.OnDone(func(err error) {
				_, writeErr := w.WriteString("x")
				s.equal(errors.Is(writeErr, httpd.ErrDisconnected) && ctx.Err() != nil, true)
				outcomes <- err
			})
			started <- r.Loop()
		})
		c := s.dial(request("GET /poll"))
		s.On(looptest.Await(s, started), func() {}) // Wine shows a reset only to a read that is waiting
		s.Must(errors.Join(c.SetLinger(0), c.Close()))
		s.WantError(looptest.Await(s, outcomes), httpd.ErrDisconnected)
	})
}

func TestAHandlerCannotPromiseKeepAlive(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Handle("GET /promise", func(w httpd.Response, _ httpd.Request) { w.SetHeader("Connection", "Keep-Alive") })
		head := strings.ToLower(s.readAll(s.dial(request("GET /promise", "Connection: close")).input))
		s.equal(strings.Count(head, "connection: "), 1)
		s.equal(strings.Contains(head, "connection: close"), true)
	})
}
