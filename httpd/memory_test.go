package httpd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gyre/gyre/httpd"
)

func TestAPromisedBodyEarnsNoMemory(t *testing.T) {
	const count, most = 50, 32 << 10
	eachSite(t, func(s *site) {
		s.dial(request("GET /hello")).expect(200, "hello")
		before, sent := liveHeap(), s.group.Stats().BytesRead
		for range count {
			start := request("POST /echo", fmt.Sprint("Content-Length: ", 16<<20)) + "a"
			s.dial(start)
			sent += int64(len(start))
		}
		s.Eventually("all has been read", func() bool { return s.group.Stats().BytesRead == sent })
		if each := (liveHeap() - before) / count; each > most {
			s.Errorf("%d bytes for one byte of a body, want at most %d", each, most)
		}
	})
}

func TestALargeFormLeavesNothingBehind(t *testing.T) {
	const size = 4 << 20
	post := request("POST /form", "Content-Type: application/x-www-form-urlencoded", fmt.Sprint("Content-Length: ", size+2))
	post += "a=" + strings.Repeat("+", size)
	eachSite(t, func(s *site) {
		s.Handle("POST /form", func(w httpd.Response, r httpd.Request) { w.Text(200, fmt.Sprint(len(r.Form("a")))) })
		c := s.dial(request("GET /hello"))
		c.expect(200, "hello")
		before := liveHeap()
		c.send(post + request("GET /hello"))
		c.expect(200, fmt.Sprint(size))
		c.expect(200, "hello")
		if kept := liveHeap() - before; kept > size*3/4 {
			s.Errorf("%d bytes are kept", kept)
		}
	})
}
