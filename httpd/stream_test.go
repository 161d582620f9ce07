package httpd_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/internal/looptest"
)

func streamEcho(w httpd.Response, r httpd.Request) {
	r.OnBody(func(part []byte) {
		if _, err := w.Write(part); err == nil && w.Full() {
			r.Pause()
			w.AfterSent(func(error) { r.Resume() })
		}
	}, func(err error) {
		if err != nil {
			w.Abort(err)
			return
		}
		if sum := r.Trailer("Sum"); sum != nil {
			w.AddTrailer("Sum", string(sum))
		}
		w.End()
	})
}

func TestBodiesOfEverySize(t *testing.T) {
	eachSite(t, func(s *site) {
		s.HandleStream("POST /stream", streamEcho)
		s.Mount("POST /mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
		for _, size := range []int{0, 1, 2049, 64 << 10, 64<<10 + 1, 3<<20 + 1} {
			body := looptest.Noise(1, size)
			for _, path := range []string{"/echo", "/stream", "/mounted"} {
				for _, source := range []io.Reader{bytes.NewReader(body), io.MultiReader(bytes.NewReader(body))} {
					if _, got := s.do("POST", path, source); got != string(body) {
						s.Errorf("%s, %T: %d bytes came back as %d", path, source, size, len(got))
					}
				}
			}
		}
		_, got := s.do("POST", "/echo", bytes.NewReader(make([]byte, 16<<20)))
		s.equal(len(got), 16<<20)
	})
}

func TestBodyBeyondTheWriteLimit(t *testing.T) {
	eachSite(t, func(s *site) {
		s.options.ListenOptions.WriteLimit = 1 << 20
		body := looptest.Noise(2, 5<<20+1)
		s.Handle("GET /send", func(w httpd.Response, _ httpd.Request) {
			reused := bytes.Clone(body)
			w.Send(200, "a/b", reused)
			clear(reused)
		})
		s.Handle("GET /static", func(w httpd.Response, _ httpd.Request) { w.SendStatic(200, "a/b", body) })
		s.Handle("GET /text", func(w httpd.Response, _ httpd.Request) { w.Text(200, string(body)) })
		s.Mount("GET /mounted", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(body) }))
		for _, path := range []string{"/send", "/static", "/text", "/mounted"} {
			c := s.dial(request("GET "+path) + request("HEAD "+path) + request("GET /hello"))
			s.Must(c.CloseWrite())
			c.expect(200, string(body))
			c.head("HEAD")
			c.expect(200, "hello")
		}
	})
}

func TestCopyingAFileToAResponse(t *testing.T) {
	eachSite(t, func(s *site) {
		dir, content := s.TempDir(), looptest.Noise(7, 2<<20+3)
		s.Must(os.WriteFile(filepath.Join(dir, "file"), content, 0o600))
		s.Handle("GET /{name}", func(w httpd.Response, r httpd.Request) {
			w.Later()
			file := fs.NewReadStream(r.Loop(), filepath.Join(dir, string(r.Param("name"))))
			handles.Copy(w, file, func(err error) {
				if file.Close(); err != nil {
					w.Abort(err)
				}
				w.End()
			})
		})
		c := s.dial(request("HEAD /file") + request("GET /file") + request("GET /missing"))
		c.head("HEAD")
		c.expect(200, string(content))
		c.expect(500, "…")
	})
}

func TestTrailersBothWays(t *testing.T) {
	eachSite(t, func(s *site) {
		s.HandleStream("POST /stream", streamEcho)
		s.Handle("POST /whole", func(w httpd.Response, r httpd.Request) {
			w.AddTrailer("Sum", string(r.Trailer("sum")))
			w.Send(200, "a/b", r.Body())
		})
		s.Mount("POST /mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Trailer", "Sum")
			_, _ = io.Copy(w, r.Body)
			w.Header().Set("Sum", r.Trailer.Get("Sum"))
		}))
		c := s.dial("")
		for _, path := range []string{"/stream", "/whole", "/mounted"} {
			c.send(request("POST "+path, chunked, "Trailer: Sum") + "2\r\nab\r\n0\r\nSum: 7\r\n\r\n")
			s.equal(c.expect(200, "ab").Trailer.Get("Sum"), "7")
		}
	})
}

func TestContinue(t *testing.T) {
	eachSite(t, func(s *site) {
		s.HandleStream("POST /stream", streamEcho)
		s.Mount("POST /mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) }))
		s.Mount("POST /refused", http.NotFoundHandler())
		const expect = "Expect: 100-Continue"
		c := s.dial("")
		for _, path := range []string{"/echo", "/stream", "/mounted"} {
			c.send(request("POST "+path, expect, "Content-Length: 2"))
			c.expect(100, "")
			c.send("ab")
			c.expect(200, "ab")
		}
		for path, status := range map[string]int{"/echo": 413, "/missing": 404, "/refused": 404} {
			c := s.dial(request("POST "+path, expect, "Content-Length: 99999999"))
			c.expect(status, "…")
			c.expectEnd()
		}
	})
}

func TestUnreadBodyIsNeverARequest(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Mount("POST /mounted", http.NotFoundHandler())
		hidden := request("GET /hello")
		for _, path := range []string{"/missing", "/mounted"} {
			c := s.dial(request("POST "+path, fmt.Sprint("Content-Length: ", 1+len(hidden))) + "x")
			c.expect(404, "…")
			c.send(hidden + request("POST /missing", chunked) + hidden)
			c.expect(404, "…")
			c.expectEnd()
		}
	})
}

// stalled waits until a counter has stopped growing, and returns it.
func stalled(counter *atomic.Int64) int64 {
	for last := int64(0); ; time.Sleep(50 * time.Millisecond) {
		now := counter.Load()
		if now == last && now > 0 {
			return now
		}
		last = now
	}
}

// kernelBuffers is more than loopback's buffers and the server's queues hold together.
const kernelBuffers = 48 << 20

func TestSlowReaderHoldsBackTheWriter(t *testing.T) {
	eachSite(t, func(s *site) {
		var produced atomic.Int64
		block, stopped := make([]byte, 10<<10), make(chan error, 1)
		s.Handle("GET /loop", func(w httpd.Response, _ httpd.Request) {
			var more func(error)
			more = func(err error) {
				if err != nil {
					stopped <- err
					return
				}
				for !w.Full() {
					n, _ := w.Write(block)
					produced.Add(int64(n))
				}
				w.AfterSent(more)
			}
			more(nil)
		})
		s.Mount("GET /mounted", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			for {
				n, err := w.Write(block)
				if produced.Add(int64(n)); err != nil {
					stopped <- err
					return
				}
			}
		}))
		for _, path := range []string{"/loop", "/mounted"} {
			produced.Store(0)
			c := s.dial(request("GET " + path))
			held := stalled(&produced)
			s.equal(held < kernelBuffers, true)
			_, err := io.CopyN(io.Discard, c.head("GET").Body, 2*held)
			s.Must(errors.Join(err, c.Close()))
			s.WantError(looptest.Await(s, stopped), httpd.ErrDisconnected)
		}
		s.dial(request("HEAD /loop")).head("HEAD")
		s.WantError(looptest.Await(s, stopped), httpd.ErrEnded)
	})
}

func TestPipeliningWithoutReadingIsHeldBack(t *testing.T) {
	eachSite(t, func(s *site) {
		var produced atomic.Int64
		body := strings.Repeat("a", 100<<10)
		s.Handle("GET /big", func(w httpd.Response, _ httpd.Request) {
			produced.Add(int64(len(body)))
			w.Text(200, body)
		})
		c := s.dial(strings.Repeat(request("GET /big"), 600))
		s.equal(stalled(&produced) < kernelBuffers, true)
		for range 600 {
			n, err := io.Copy(io.Discard, c.head("GET").Body)
			s.equal(err == nil && n == int64(len(body)), true)
		}
	})
}

func TestSlowHandlerHoldsBackTheUpload(t *testing.T) {
	eachSite(t, func(s *site) {
		s.options.BodyTimeout = 2 * time.Second
		resume := make(chan func(), 1)
		s.HandleStream("POST /loop", func(w httpd.Response, r httpd.Request) {
			sum := crc32.NewIEEE()
			r.OnBody(func(part []byte) { sum.Write(part) }, func(error) { w.Send(200, "a/b", sum.Sum(nil)) })
			r.Pause()
			resume <- func() { _ = w.Post(r.Resume) }
		})
		s.Mount("POST /mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			sum, wait := crc32.NewIEEE(), make(chan bool)
			_, _ = io.CopyN(sum, r.Body, 1)
			resume <- func() { close(wait) }
			<-wait
			_, _ = io.Copy(sum, r.Body)
			_, _ = w.Write(sum.Sum(nil))
		}))
		body := bytes.Repeat(looptest.Noise(3, 1<<20+1), 56)
		want := binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(body))
		for _, path := range []string{"/loop", "/mounted"} {
			var sent atomic.Int64
			c := s.dial(request("POST "+path, fmt.Sprint("Content-Length: ", len(body))))
			go func() {
				for rest := body; len(rest) > 0; {
					n, err := c.Write(rest[:min(len(rest), 64<<10)])
					if rest = rest[n:]; err != nil {
						return
					}
					sent.Add(int64(n))
				}
			}()
			s.equal(stalled(&sent) < kernelBuffers, true)
			looptest.Await(s, resume)()
			c.expect(200, string(want))
		}
	})
}

func TestStreamedBodyReportsWhyItStopped(t *testing.T) {
	eachSite(t, func(s *site) {
		outcomes := make(chan error, 1)
		s.options.BodyTimeout = 300 * time.Millisecond
		s.HandleStream("POST /", func(w httpd.Response, r httpd.Request) {
			r.OnBody(func(part []byte) {
				if part[0] == '!' {
					w.Text(403, "no")
				}
			}, func(err error) { outcomes <- err })
		})
		head := request("POST /", "Content-Length: 9")
		s.dial(head+"!").expect(403, "no")
		s.WantError(looptest.Await(s, outcomes), httpd.ErrEnded)
		s.Must(s.dial(head + "a").CloseWrite())
		s.WantError(looptest.Await(s, outcomes), io.ErrUnexpectedEOF)
		s.dial(head+"a").expect(408, "…")
		s.WantError(looptest.Await(s, outcomes), os.ErrDeadlineExceeded)
	})
}

func TestEvents(t *testing.T) {
	eachSite(t, func(s *site) {
		outcomes := make(chan error, 1)
		s.Handle("GET /events", func(w httpd.Response, r httpd.Request) {
			_ = w.SendEvent(httpd.Event{Name: "a\nid: forged", ID: "1", Retry: time.Second, Data: "x\r\n\ry\n"})
			handles.SetTimeout(r.Loop(), 0, func() { _ = w.SendEvent(httpd.Event{}) })
			w.OnDone(func(err error) { outcomes <- err })
		})
		c := s.dial(request("GET /events"))
		response := c.head("GET")
		s.equal(response.Header.Get("Content-Type"), "text/event-stream")
		s.Expect(response.Body, "event: a id: forged\nid: 1\nretry: 1000\ndata: x\ndata: \ndata: y\ndata: \n\n:\n\n")
		s.Must(c.Close())
		s.WantError(looptest.Await(s, outcomes), httpd.ErrDisconnected)
	})
}

func TestFramingOfResponses(t *testing.T) {
	eachSite(t, func(s *site) {
		s.Handle("GET /status/{code}", func(w httpd.Response, r httpd.Request) {
			w.Text(map[string]int{"204": 204, "304": 304}[string(r.Param("code"))], "dropped")
		})
		s.Handle("GET /flushed", func(w httpd.Response, _ httpd.Request) {
			w.SetHeader("A", "b\r\nForged: c")
			_, _ = w.WriteString("ab")
			_ = w.Flush()
			_, _ = w.WriteString("")
			_, _ = w.WriteString("cd")
		})
		s.Handle("GET /short", func(w httpd.Response, _ httpd.Request) {
			w.SetHeader("Content-Length", "3")
			_, _ = w.WriteString("ab")
			_, err := w.WriteString("cd")
			s.WantError(err, http.ErrContentLength)
		})
		c := s.dial(request("HEAD /hello") + request("HEAD /flushed") + request("GET /status/204") + request("GET /status/304") + request("GET /flushed") + "GET /flushed HTTP/1.0\r\nConnection: keep-alive\r\n\r\n")
		s.equal(c.head("HEAD").ContentLength, int64(5))
		c.head("HEAD")
		s.equal(c.expect(204, "").Header.Get("Content-Length"), "")
		c.expect(304, "")
		s.equal(c.expect(200, "abcd").Header.Get("A"), "b  Forged: c")
		s.equal(len(c.expect(200, "abcd").TransferEncoding), 0)
		c.expectEnd()

		_, err := io.ReadAll(s.dial(request("GET /short") + request("GET /hello")).head("GET").Body)
		s.WantError(err, io.ErrUnexpectedEOF)
	})
}

func TestPauseDoesNotOutliveItsRequest(t *testing.T) {
	eachSite(t, func(s *site) {
		s.HandleStream("/paused", func(w httpd.Response, r httpd.Request) {
			r.Pause()
			w.Text(401, "no")
		})
		c := s.dial(request("GET /paused") + request("POST /echo", chunked) + "1\r\na\r\n0\r\n\r\n")
		c.expect(401, "no")
		c.expect(200, "a")
	})
}

func TestArrivingBodiesAreBoundedTogether(t *testing.T) {
	eachSite(t, func(s *site) {
		const size = 1 << 20
		s.options.MaxArrivingBytes = size
		body, head := strings.Repeat("a", size), request("POST /echo", "Content-Length: 1048576")
		statuses := make(chan int, 2)
		uploads := []*wire{s.dial(head + body[1:]), s.dial(head + body[1:])}
		for _, c := range uploads {
			go func() {
				if response, err := http.ReadResponse(c.input, nil); err == nil {
					statuses <- response.StatusCode
				}
			}()
		}
		s.equal(looptest.Await(s, statuses), http.StatusServiceUnavailable)
		s.dial(request("POST /echo", chunked)+"1\r\na\r\n0\r\n\r\n").expect(200, "a")

		// Bodies that are refused, abandoned or complete all give their room back.
		for _, c := range uploads {
			s.Must(c.Close())
		}
		s.Eventually("the uploads have closed", func() bool { return s.group.Stats().Connections == 1 })
		for range 2 {
			s.dial(head+body).expect(200, body)
		}
	})
}
