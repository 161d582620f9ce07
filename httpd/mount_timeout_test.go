package httpd

import (
	"net/http"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
)

// The default is a minute, which is too long to wait for, so this looks at what the stream is told.
func TestOnlyAChosenWriteTimeoutHoldsForMountedHandlers(t *testing.T) {
	for chosen, want := range map[time.Duration]time.Duration{0: -1, time.Second: 0} {
		l, err := reactor.Options{}.NewLoop()
		if err != nil {
			t.Fatal(err)
		}
		rec := &recorder{loop: l, input: []byte("GET /mounted HTTP/1.1\r\nHost: a\r\n\r\n" + shortRequest)}
		router := NewRouter()
		router.Mount("/mounted", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
			if rec.writeTimeout != want {
				t.Errorf("mounted: %v, want %v", rec.writeTimeout, want)
			}
		}))
		router.Handle("/plaintext", func(Response, Request) { rec.Close() })
		var options Options
		options.ListenOptions.WriteTimeout = chosen
		rec.conn = newShard(l, options.withDefaults(), router.seal(), nil).add(rec)
		handles.NewTimer(l, rec.feed).Start(0, never)
		if err := l.Run(); err != nil || l.Close() != nil || rec.writeTimeout != 0 {
			t.Errorf("on the loop afterwards: %v, %v", rec.writeTimeout, err)
		}
	}
}
