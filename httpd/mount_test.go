package httpd_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/http/pprof"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/internal/looptest"
)

func TestFileServer(t *testing.T) {
	eachSite(t, func(s *site) {
		dir, content := s.TempDir(), looptest.Noise(4, 3<<20+5)
		s.Must(os.WriteFile(filepath.Join(dir, "a b.bin"), content, 0o600))
		s.Must(os.WriteFile(filepath.Join(dir, "empty"), nil, 0o600))
		s.Mount("/files/", http.StripPrefix("/files", http.FileServer(http.Dir(dir))))
		response, body := s.do("GET", "/files/a%20b.bin", nil)
		s.equal(body == string(content) && response.ContentLength == int64(len(content)), true)
		response, _ = s.do("GET", "/files/a%20b.bin", nil, "If-Modified-Since", response.Header.Get("Last-Modified"))
		s.equal(response.StatusCode, 304)
		response, _ = s.do("HEAD", "/files/a%20b.bin", nil)
		s.equal(response.ContentLength, int64(len(content)))
		_, body = s.do("GET", "/files/a%20b.bin", nil, "Range", "bytes=10-19")
		s.equal(body, string(content[10:20]))
		_, body = s.do("GET", "/files/empty", nil)
		s.equal(body, "")
		_, body = s.do("GET", "/files", nil)
		s.equal(strings.Contains(body, "a b.bin"), true)
	})
}

func TestPprof(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Mount("/debug/pprof/", http.HandlerFunc(pprof.Index))
		s.Mount("/debug/pprof/trace", http.HandlerFunc(pprof.Trace))
		_, body := s.do("GET", "/debug/pprof/goroutine?debug=1", nil)
		s.equal(strings.Contains(body, "pprof.Index"), true)
		_, body = s.do("GET", "/debug/pprof/trace?seconds=0.01", nil)
		s.equal(strings.HasPrefix(body, "go 1."), true)
	})
}

func (s *site) standardServer(h http.Handler) *httptest.Server {
	server := httptest.NewUnstartedServer(h)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.Start()
	s.Cleanup(server.Close)
	return server
}

func (s *site) mountProxy(pattern string, upstream http.Handler) {
	origin := s.standardServer(upstream)
	address, err := url.Parse(origin.URL)
	s.Must(err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.Transport, proxy.ErrorLog = origin.Client().Transport, log.New(io.Discard, "", 0)
	s.Mount(pattern, proxy)
}

func TestReverseProxy(t *testing.T) {
	eachSite(t, func(s *site) {
		cancelled, seen := make(chan bool, 1), make(chan bool)
		s.mountProxy("/via/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Client", r.Header.Get("X-Forwarded-For"))
			_, _ = w.Write(body)
			w.(http.Flusher).Flush()
			switch r.URL.Path {
			case "/via/broken":
				<-seen
				panic(http.ErrAbortHandler)
			case "/via/endless":
				<-r.Context().Done()
				cancelled <- true
			}
		}))
		content := string(looptest.Noise(5, 17<<20))
		response, body := s.do("POST", "/via/echo", strings.NewReader(content))
		s.equal(body == content, true)
		s.equal(response.Header.Get("Client"), "127.0.0.1")

		response = s.dial(request("GET /via/broken")).head("GET")
		close(seen)
		_, err := io.ReadAll(response.Body)
		s.WantError(err, io.ErrUnexpectedEOF)

		c := s.dial(request("POST /via/endless", "Content-Length: 5") + "first")
		s.Expect(c.head("GET").Body, "first")
		s.Must(c.Close())
		looptest.Await(s, cancelled)
	})
}

// The same handlers and requests go to net/http, which is the standard of what is right.
func TestMountedHandlersBehaveAsInNetHTTP(t *testing.T) {
	mux := http.NewServeMux()
	for path, h := range map[string]http.HandlerFunc{
		"/nothing": func(http.ResponseWriter, *http.Request) {},
		"/sniff":   func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>") },
		"/untyped": func(w http.ResponseWriter, _ *http.Request) {
			w.Header()["Content-Type"] = nil
			w.Header()["Bad Name"] = []string{"x"}
			w.Header()["Two"] = []string{"a\nb", "c"}
			_, _ = io.WriteString(w, "<html>")
			w.Header().Set("Late", "x")
			w.WriteHeader(500)
		},
		"/hints": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", "</a>")
			w.WriteHeader(103)
			w.WriteHeader(204)
		},
		"/trailer": func(w http.ResponseWriter, _ *http.Request) {
			w.(http.Flusher).Flush()
			w.Header().Set(http.TrailerPrefix+"Sum", "1")
		},
		"/request/{rest...}": func(w http.ResponseWriter, r *http.Request) {
			_ = r.ParseForm()
			local := r.Context().Value(http.LocalAddrContextKey)
			fmt.Fprintf(w, "%s %q %s %s %s %v %v %v %v %q %T", r.Method, r.URL, r.RequestURI, r.Host, r.Proto, r.Header, r.Form, r.ContentLength, r.TransferEncoding, r.PathValue("rest"), local)
		},
	} {
		mux.Handle(path, h)
	}
	eachSite(t, func(s *site) {
		s.Mount("/", mux)
		standard := s.standardServer(mux)
		describe := func(c *wire, text string) (all string) {
			for status := 100; status < 200; {
				response := c.head(strings.Fields(text)[0])
				body := s.readAll(response.Body)
				response.Header.Del("Date")
				status = response.StatusCode
				all += fmt.Sprintln(status, response.Header, response.TransferEncoding, response.Trailer, body)
			}
			return all
		}
		for _, text := range []string{
			request("GET /nothing"), request("HEAD /nothing"), request("GET /sniff"), request("HEAD /sniff"), request("GET /untyped"),
			request("GET /hints"), request("GET /trailer"), request("GET /missing"),
			request("GET /request/a%2Fb/c?x=1&x=2", "a-b: 1", "A-B: 2", "Empty:"),
			request("GET http://other/request/"),
			request("GET /request/?" + strings.Repeat("a", 100<<10)),
			request("GET /request/", "Big: "+strings.Repeat("a", 900<<10)),
			request("POST /request/", chunked, "Content-Type: application/x-www-form-urlencoded") + "3\r\na=b\r\n0\r\n\r\n",
		} {
			theirs := s.dialAddress(standard.Listener.Addr().String(), text)
			got, want := describe(s.dial(text), text), describe(theirs, text)
			if got != want {
				s.Errorf("%.60q:\n got %.500s\nwant %.500s", text, got, want)
			}
		}
		s.dial(request("GET /request/", "Big: "+strings.Repeat("a", 1100<<10))).expect(431, "…")
	})
}

func TestMountedHandlerSeesMiddlewareAndParameters(t *testing.T) {
	type user struct{}
	eachSite(t, func(s *site) {
		statuses := make(chan int, 1)
		s.With(func(next httpd.Handler) httpd.Handler {
			return func(w httpd.Response, r httpd.Request) {
				w.SetHeader("Outer", "1")
				w.OnDone(func(error) { statuses <- w.Status() })
				r.SetValue(user{}, "ann")
				next(w, r)
			}
		}).Mount("GET /items/{id}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(201)
			fmt.Fprint(w, r.Context().Value(user{}), " ", r.PathValue("id"), " ", w.Header().Get("Outer"))
		}))
		s.equal(s.dial(request("GET /items/a%20b")).expect(201, "ann a b 1").Header.Get("Outer"), "1")
		s.equal(looptest.Await(s, statuses), 201)
	})
}

func hijackAndEcho(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Connection", "Upgrade")
	w.Header().Set("Upgrade", "echo")
	w.WriteHeader(http.StatusSwitchingProtocols)
	c, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer c.Close()
	if _, err := w.Write([]byte("x")); !errors.Is(err, http.ErrHijacked) || r.Context().Err() != nil {
		panic(fmt.Sprint(err, r.Context().Err()))
	}
	_, _ = io.Copy(c, buffered)
}

func TestHijack(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Mount("/direct", http.HandlerFunc(hijackAndEcho))
		s.mountProxy("/proxied", http.HandlerFunc(hijackAndEcho))
		for _, head := range []string{
			request("GET /direct"),
			request("POST /direct", "Content-Length: 2"),
			request("POST /direct", "Content-Length: 2000"),
			request("GET /proxied", "Connection: upgrade", "Upgrade: echo"),
		} {
			c := s.dial(request("GET /hello") + head + "early")
			c.expect(200, "hello")
			c.expect(101, "")
			c.send(" late")
			s.Expect(c.input, "early late")
			s.Must(c.CloseWrite())
			c.expectEnd()
		}
	})
}

func TestHTTPSNeverNegotiatesHTTP2(t *testing.T) {
	standard := httptest.NewUnstartedServer(nil) // for its certificate, and a client that would like h2
	standard.EnableHTTP2 = true
	standard.StartTLS()
	standard.Close()
	chosen := &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { return standard.TLS, nil }}
	for _, config := range []*tls.Config{standard.TLS, chosen} {
		eachSite(t, func(s *site) {
			s.options.ListenOptions.TLS = config
			s.Handle("POST /loop", func(w httpd.Response, r httpd.Request) {
				w.Text(200, r.TLS().NegotiatedProtocol+string(r.Body()))
			})
			s.Mount("POST /mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(w, io.MultiReader(strings.NewReader(r.TLS.NegotiatedProtocol), r.Body))
			}))
			base, content := strings.Replace(s.url(), "http", "https", 1), string(looptest.Noise(6, 2<<20))
			defer standard.Client().CloseIdleConnections()
			for _, path := range []string{"/loop", "/mounted"} {
				response, err := standard.Client().Post(base+path, "a/b", strings.NewReader(content))
				s.Must(err)
				s.equal(s.readAll(response.Body) == "http/1.1"+content, true)
			}
		})
	}
}

func TestMountedHandlerHearsOfADisconnect(t *testing.T) {
	eachSite(t, func(s *site) {
		steps := make(chan error, 2)
		s.Mount("/wait", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			steps <- nil
			<-w.(interface{ CloseNotify() <-chan bool }).CloseNotify()
			steps <- r.Context().Err()
		}))
		for _, text := range []string{request("GET /wait"), request("POST /wait", "Content-Length: 9") + "unread"} {
			c := s.dial(text)
			s.Must(errors.Join(looptest.Await(s, steps), c.Close()))
			s.WantError(looptest.Await(s, steps), context.Canceled)
		}
	})
}

func TestResponseControllerDeadlines(t *testing.T) {
	eachSite(t, func(s *site) {
		outcomes := make(chan error, 1)
		soon := func() time.Time { return time.Now().Add(20 * time.Millisecond) }
		s.Mount("POST /read", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			control := http.NewResponseController(w)
			err := errors.Join(control.EnableFullDuplex(), control.SetReadDeadline(soon()))
			if err == nil {
				_, err = io.ReadAll(r.Body)
			}
			outcomes <- err
		}))
		s.Mount("GET /write", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			err := http.NewResponseController(w).SetWriteDeadline(soon())
			for block := make([]byte, 1<<20); err == nil; {
				_, err = w.Write(block)
			}
			outcomes <- err
		}))
		s.dial(request("POST /read", "Content-Length: 5") + "a")
		s.WantError(looptest.Await(s, outcomes), os.ErrDeadlineExceeded)
		s.dial(request("GET /write"))
		s.WantError(looptest.Await(s, outcomes), os.ErrDeadlineExceeded)
	})
}

func TestMountedHandlerMaySwitchProtocolsWithoutHijacking(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Mount("/", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusSwitchingProtocols) }))
		c := s.dial(request("GET /"))
		s.equal(c.head("GET").StatusCode, http.StatusSwitchingProtocols)
		c.expectEnd()
		s.dial(request("GET /hello")).expect(200, "hello")
	})
}

func TestAResponseThatMiddlewareBeganEndsAtAMount(t *testing.T) {
	eachSite(t, func(s *site) {
		s.With(func(next httpd.Handler) httpd.Handler {
			return func(w httpd.Response, r httpd.Request) {
				_ = w.Flush() // the client shows a failure
				next(w, r)
			}
		}).Mount("/", http.NotFoundHandler())
		_, err := io.ReadAll(s.dial(request("GET /")).head("GET").Body)
		s.WantError(err, io.ErrUnexpectedEOF)
		s.WantPanics(1)
	})
}
