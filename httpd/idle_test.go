package httpd_test

import (
	"runtime"
	"testing"

	"github.com/gyre/gyre/httpd"
)

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the sync.Pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// The clients outlast the measurement, so what is freed is the server's alone.
func TestIdleConnectionsStaySmallWhateverTheyDid(t *testing.T) {
	const count = 400
	for name, use := range map[string]struct {
		request string
		status  int
		most    int64
	}{
		"at once":  {request("GET /hello"), 200, 384},
		"body":     {request("POST /echo", chunked) + "5\r\nhello\r\n0\r\n\r\n", 200, 512},
		"later":    {request("GET /later"), 200, 512},
		"upgraded": {request("GET /upgrade", "Connection: upgrade", "Upgrade: a"), 101, 320},
	} {
		t.Run(name, func(t *testing.T) {
			if runtime.GOOS == "windows" {
				t.Skip("the limits leave out the overlapped structures that IOCP keeps for each socket")
			}
			eachSite(t, func(s *site) {
				s.Handle("GET /later", func(w httpd.Response, r httpd.Request) {
					w.Later()
					r.Loop().NextTick(w.End)
				})
				s.Handle("GET /upgrade", func(w httpd.Response, _ httpd.Request) { _, _ = w.Upgrade("a") })
				clients := make([]*wire, count)
				for i := range clients {
					clients[i] = s.dial(use.request)
					s.equal(clients[i].head("GET").StatusCode, use.status)
				}
				open := liveHeap()
				for _, c := range clients {
					s.Must(c.CloseWrite())
				}
				s.Eventually("all have closed", func() bool { return s.group.Stats().Connections == 0 })
				if each := (open - liveHeap()) / count; each > use.most {
					s.Errorf("%d bytes for each connection, want at most %d", each, use.most)
				}
				runtime.KeepAlive(clients)
			})
		})
	}
}
