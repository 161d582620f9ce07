package httpd_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/internal/looptest"
)

func TestMountedReadsAndFlushesOfAnySize(t *testing.T) {
	body := looptest.Noise(8, 5<<20+3)
	eachSite(t, func(s *site) {
		s.Mount("POST /{seed}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			random := rand.New(rand.NewPCG(uint64(r.PathValue("seed")[0]), 0))
			var all []byte
			for block, err := make([]byte, 2<<20), error(nil); err == nil; {
				var n int
				n, err = r.Body.Read(block[:1+random.IntN(len(block)>>random.IntN(12))])
				all = append(all, block[:n]...)
				clear(block[:max(n, 1<<10)]) // which spoils the body if the stream still has the block
			}
			for len(all) > 0 {
				n, _ := w.Write(all[:min(len(all), 1+random.IntN(100<<10>>random.IntN(12)))])
				if all = all[n:]; random.IntN(3) > 0 {
					w.(http.Flusher).Flush()
				}
			}
		}))
		c := s.dial("")
		for seed, most := range []int{len(body), 300 << 10, 20 << 10} {
			c.send(request(fmt.Sprint("POST /", seed), fmt.Sprint("Content-Length: ", len(body))))
			for part := range slices.Chunk(body[:len(body)-1], most) {
				c.send(string(part))
			}
			c.send(string(body[len(body)-1:]) + request("GET /hello"))
			c.expect(200, string(body))
			c.expect(200, "hello")
		}
	})
}

func TestALargeReadReturnsWhatHasComeAndHearsWhyNoMoreWill(t *testing.T) {
	const sent = 700 << 10
	eachSite(t, func(s *site) {
		steps := make(chan error, 2)
		s.Mount("POST /{how}", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			block := make([]byte, 4<<20)
			_, err := io.ReadAtLeast(r.Body, block, sent)
			if r.PathValue("how") == "deadline" {
				err = errors.Join(err, http.NewResponseController(w).SetReadDeadline(time.Now().Add(20*time.Millisecond)))
			}
			steps <- err
			_, err = r.Body.Read(block)
			steps <- err
		}))
		for how, want := range map[string]error{"deadline": os.ErrDeadlineExceeded, "close": io.ErrUnexpectedEOF} {
			c := s.dial(request("POST /"+how, "Content-Length: 9000000", "Expect: 100-continue"))
			c.expect(100, "")
			c.send(string(make([]byte, sent)))
			if s.Must(looptest.Await(s, steps)); how == "close" {
				s.Must(c.Close())
			}
			s.WantError(looptest.Await(s, steps), want)
		}
	})
}

func TestAHandlerThatOnlyFlushesIsHeldBackAndHearsOfADisconnect(t *testing.T) {
	eachSite(t, func(s *site) {
		var produced atomic.Int64
		stopped := make(chan error, 1)
		s.Mount("GET /", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			var err error
			for block := make([]byte, 3000); err == nil; err = http.NewResponseController(w).Flush() {
				n, _ := w.Write(block)
				produced.Add(int64(n))
			}
			stopped <- err
		}))
		c := s.dial(request("GET /"))
		s.equal(stalled(&produced) < kernelBuffers, true)
		s.Must(c.Close())
		s.WantError(looptest.Await(s, stopped), httpd.ErrDisconnected)
	})
}

func TestCopyingPartsOfAFileMovesItsPosition(t *testing.T) {
	const part = 200 << 10
	content := looptest.Noise(9, 3*part)
	eachSite(t, func(s *site) {
		name := filepath.Join(s.TempDir(), "file")
		s.Must(os.WriteFile(name, content, 0o600))
		s.Mount("GET /", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			f, err := os.Open(name)
			s.WantError(err, nil)
			w.Header().Set("Content-Type", "a/b")
			w.Header().Set("Content-Length", fmt.Sprint(len(content)+3))
			for _, size := range []int64{part, part + 1, part} {
				_, _ = io.WriteString(w, "|")
				_, err = io.CopyN(w, f, size)
			}
			s.WantError(err, io.EOF)
			s.WantError(f.Close(), nil)
		}))
		c := s.dial(request("GET /a") + request("GET /hello"))
		c.expect(200, string(bytes.Join([][]byte{nil, content[:part], content[part : 2*part+1], content[2*part+1:]}, []byte("|"))))
		c.expect(200, "hello")
	})
}

// The slow request lets several parts of a body pile up, which then come in one callback.
func TestABodyThatLandsInPlaceEndsWhereItShould(t *testing.T) {
	noise := string(looptest.Noise(10, 1<<20))
	eachSite(t, func(s *site) {
		waiting := make(chan httpd.Response, 1)
		s.Handle("GET /slow", func(w httpd.Response, _ httpd.Request) {
			w.Later()
			waiting <- w
		})
		s.Mount("POST /mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			_, _ = w.Write(body)
		}))
		c := s.dial("")
		for size := 250 << 10; size < 700<<10; size += 15 << 10 {
			for _, path := range []string{"/mounted", "/echo"} {
				c.send(request("GET /slow"))
				w, sent := looptest.Await(s, waiting), make(chan error, 1)
				go func() {
					_, err := c.WriteString(request("POST "+path, fmt.Sprint("Content-Length: ", size)) + noise[:size] + request("GET /hello"))
					sent <- err
				}()
				time.AfterFunc(time.Millisecond, func() { _ = w.Post(w.End) })
				c.expect(200, "")
				c.expect(200, noise[:size])
				c.expect(200, "hello")
				s.Must(looptest.Await(s, sent))
			}
		}
	})
}
