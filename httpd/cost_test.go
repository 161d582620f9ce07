package httpd

import (
	"bytes"
	"io"
	stdnet "net"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

const shortRequest = "GET /plaintext HTTP/1.1\r\nHost: localhost\r\nUser-Agent: load/1\r\nAccept: text/plain,text/html;q=0.9,*/*;q=0.7\r\nConnection: keep-alive\r\n\r\n"

func costRouter() *Router {
	router := NewRouter()
	router.Handle("GET /plaintext", func(w Response, _ Request) { w.Send(200, "text/plain", []byte("Hello, World!")) })
	router.Handle("POST /users/{id}", func(w Response, r Request) {
		var digits [20]byte
		w.SetHeader("Cache-Control", "no-store")
		_, _ = w.Write(r.Param("id"))
		_, _ = w.Write(r.Query("q"))
		_, _ = w.Write(r.Cookie("c"))
		_, _ = w.Write(strconv.AppendInt(digits[:0], int64(len(r.Body())), 10))
	})
	return router
}

func TestAnsweringAtOnceAllocatesNothing(t *testing.T) {
	if raceEnabled {
		t.Skip("the race detector makes sync.Pool forget")
	}
	looptest.Each(t, func(t *looptest.Env) {
		var server *Server
		t.Start(func(g *reactor.Group) (err error) {
			server, err = Listen(g, "127.0.0.1:0", costRouter())
			return err
		})
		const post = "POST /users/a%20b?q=c+d HTTP/1.1\r\nHost: a\r\nCookie: c=1\r\n"
		input := []byte(shortRequest + post + "Content-Length: 1\r\n\r\nx" + post + "Transfer-Encoding: chunked\r\n\r\n10000\r\n" + strings.Repeat("x", 1<<16) + "\r\n0\r\n\r\n")
		var c stdnet.Conn = t.Dial(server.Addr())
		output, last := make([]byte, 4096), []byte("a bc d165536")
		exchange := func() {
			_, err := c.Write(input)
			for n, more := 0, 0; err == nil && !bytes.HasSuffix(output[:n], last); n += more {
				more, err = io.ReadAtLeast(c, output[n:], 1)
			}
			if err != nil {
				t.Fatal(err)
			}
		}
		if n := testing.AllocsPerRun(200, exchange); n != 0 {
			t.Errorf("%v allocations for three requests", n)
		}
	})
}

func TestAnIdleConnectionIsSmall(t *testing.T) {
	if size := unsafe.Sizeof(conn{}); size > 80 {
		t.Errorf("%d bytes", size)
	}
}

// BenchmarkPipelined times all that the server does for 16 requests, without the stream.
func BenchmarkPipelined(b *testing.B) {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		b.Fatal(err)
	}
	defer l.Close()
	rec := &recorder{loop: l}
	c := newShard(l, Options{}.withDefaults(), costRouter().seal(), nil).add(rec)
	input := []byte(strings.Repeat(shortRequest, 16))
	for b.Loop() {
		rec.output = rec.output[:0]
		c.receive(input)
	}
}
