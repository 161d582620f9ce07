package httpd_test

import (
	"fmt"
	"testing"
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
