package httpd

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gyre/gyre/reactor"
)

var dateLine = regexp.MustCompile("Date: [^\r]*")

// FuzzConnection checks that the server's answers do not depend on how its input is split.
func FuzzConnection(f *testing.F) {
	const post = "POST /a/b%20c?q=1 HTTP/1.1\r\nHost: a\r\n"
	for i, seed := range []string{
		shortRequest + "\r\nHEAD /a/ HTTP/1.0\r\nConnection: keep-alive\r\n\r\nOPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n",
		post + "Content-Length: 2\r\nCookie: c=\"1\"\r\n\r\nab" + post + "Transfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nT: 1\r\n\r\n" + shortRequest,
		"PUT /missing HTTP/1.1\r\nHost: a\r\nContent-Length: 3\r\n\r\nabcGET /a/../a HTTP/1.1\r\nHost: a\r\n\r\nCONNECT a:1 HTTP/1.1\r\nHost: a\r\n\r\n",
		post + "Transfer-Encoding: chunked\r\n\r\n21\r\n" + strings.Repeat("a", 33) + "\r\nz",
		post + "Transfer-Encoding: chunked\r\n\r\n21X",
		post + "Transfer-Encoding: chunked\r\n\r\n21;a=\x00",
		post + strings.Repeat("Long: header\r\n", 30),
	} {
		f.Add([]byte(seed), uint64(i))
	}
	router := NewRouter()
	router.Handle("/a/{rest...}", func(w Response, r Request) {
		fmt.Fprintf(w, "%s %q %q %q %q %q %q", r.Method(), r.Host(), r.Param("rest"), r.Query("q"), r.Cookie("c"), r.Body(), r.Trailer("T"))
	})
	options := Options{MaxHeaderBytes: 256, MaxBodyBytes: 32, HeaderTimeout: -1, BodyTimeout: -1, IdleTimeout: -1}.withDefaults()
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		f.Fatal(err)
	}
	defer l.Close()
	s := newShard(l, options, router.seal(), new(atomic.Int64))
	f.Fuzz(func(t *testing.T, input []byte, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		answers := func(step func() int) []byte {
			rec := &recorder{loop: l}
			c := s.add(rec)
			rec.conn = c
			defer c.closed(nil)
			for start, end := 0, 0; end < len(input) && c.phase != gone; {
				end = min(end+step(), len(input))
				for n := -1; n != 0 && start < end; start += n {
					lent := bytes.Clone(input[start:end])
					n = c.receive(lent)
					clear(lent)
				}
			}
			// A body that came with its head needs no 100 Continue.
			return bytes.ReplaceAll(dateLine.ReplaceAll(rec.output, nil), []byte("HTTP/1.1 100 Continue\r\n\r\n"), nil)
		}
		whole := answers(func() int { return len(input) })
		for _, most := range []int{1, 30} {
			if split := answers(func() int { return 1 + random.IntN(most) }); !bytes.Equal(split, whole) {
				t.Fatalf("in pieces:\n%q\nwhole:\n%q", split, whole)
			}
		}
		if bytes.Contains(whole, []byte("HTTP/1.1 500 ")) && !bytes.Contains(input, []byte("500")) {
			t.Fatalf("a handler panicked: %q", whole)
		}
	})
}
