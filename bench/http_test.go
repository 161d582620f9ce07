package bench

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

func TestWebScenariosRun(t *testing.T) {
	// One scenario for each protocol and kind of work.
	rep, stderr := runBench(t, "http-browser http-rate http-bare download-64kib upload-64kib http-backend mounted "+
		"https-memory-16kib https-storm websocket "+
		"http-routes http-form http-headers http-chunked http-drain http-stream http-events http-actor websocket-fragments websocket-broadcast "+
		"--connections 4 --size 70KiB --duration 20ms", 0)
	for _, s := range rep.Scenarios {
		for _, c := range s.Contenders {
			if c.find(s.Headline) == nil || s.Name == "https-storm" && c.find("handshakes") == nil {
				t.Errorf("%s lacks figures for %s:\n%s", s.Name, c.Name, stderr)
			}
		}
	}
}

// hear feeds a conversation in pieces, as a stream would.
func hear(e exchange, input string, pieceSize int) (replies int, err error) {
	talk := e.repeated(1)(0)
	var held []byte
	for piece := range slices.Chunk([]byte(input), pieceSize) {
		held = append(held, piece...)
		used, n, err := talk.receive(held)
		if err != nil {
			return 0, err
		}
		held, replies = held[used:], replies+n
	}
	return replies, nil
}

const (
	sizedReply   = "HTTP/1.1 200 OK\r\ncontent-length:  2\r\n\r\nhi"
	chunkedReply = "HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\n\r\n1;x=y\r\nh\r\n1\r\ni\r\n0\r\nSum: 1\r\n\r\n"
)

func TestRepliesAreCountedAndCheckedHoweverTheyAreCut(t *testing.T) {
	exact := exchange{want: []byte("hi")}
	for _, test := range []struct {
		exchange
		input   string
		replies int
		fault   string
	}{
		{exact, sizedReply + sizedReply + chunkedReply + chunkedReply + sizedReply[:20], 4, ""},
		{exchange{}, "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\n\r\nHTTP/1.1 304\r\nContent-Length: 9\r\n\r\n", 2, ""},
		{exchange{method: "HEAD"}, strings.Repeat(strings.TrimSuffix(sizedReply, "hi"), 3), 3, ""},
		{exchange{}, strings.Replace(sizedReply, "1.1", "1.0", 1) + sizedReply, 1, ""},
		{exchange{want: []byte("ho")}, sizedReply, 0, "differs"},
		{exchange{want: []byte("h")}, chunkedReply, 0, "differs"},
		{exchange{want: []byte("hi!")}, sizedReply, 0, "2 bytes"},
		{exchange{}, "HTTP/1.1 404 Not Found\r\n\r\n", 0, "404 Not Found"},
		{exchange{}, "HTTP/1.1 200 OK\r\nContent-Length: -1\r\n\r\n", 0, "length"},
		{exchange{}, "SSH-2.0\r\n", 0, "not HTTP"},
	} {
		for _, size := range []int{1, 7, 1000} {
			replies, err := hear(test.exchange, test.input, size)
			if replies != test.replies || (err == nil) != (test.fault == "") || err != nil && !strings.Contains(err.Error(), test.fault) {
				t.Errorf("%q in pieces of %d: %d replies, %v", test.input, size, replies, err)
			}
		}
	}
}

func FuzzReplies(f *testing.F) {
	f.Add(sizedReply+chunkedReply, uint8(3))
	f.Fuzz(func(t *testing.T, input string, size uint8) {
		whole, wholeErr := hear(exchange{}, input, len(input)+1)
		if cut, cutErr := hear(exchange{}, input, int(size)+1); cut != whole || (cutErr == nil) != (wholeErr == nil) {
			t.Errorf("whole: %d, %v; cut: %d, %v", whole, wholeErr, cut, cutErr)
		}
	})
}

func TestUsersOwnServers(t *testing.T) {
	body := strings.Repeat("order ", 20_000)
	var served atomic.Int64
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		got, _ := io.ReadAll(r.Body)
		switch {
		case r.Method != "PUT" || r.Host != "shop.test" || r.Header.Get("X-Key") != "secret" || string(got) != body || r.URL.RawQuery != "a=1":
			w.WriteHeader(http.StatusTeapot)
		case r.URL.Path == "/closes" && served.Add(1)%3 == 0:
			w.Header().Set("Connection", "close")
		case r.URL.Path == "/ends":
			w.Header().Set("Transfer-Encoding", "identity") // the body ends with the connection
		}
		_, _ = w.Write(got)
	})
	plain, secure := httptest.NewServer(handler), httptest.NewUnstartedServer(handler)
	defer plain.Close()
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	t.Chdir(t.TempDir())
	if err := os.WriteFile("order", []byte(body), 0o600); err != nil {
		t.Fatal(err)
	}

	request := "--connections 2 --method put --header x-key:secret --header=Host:shop.test --body @order"
	urls := " --url " + plain.Listener.Addr().String() + "?a=1 --url " + plain.URL + "/closes?a=1 --url " + plain.URL + "/ends?a=1 --url " + secure.URL + "/closes?a=1"
	for _, pace := range []string{"", " --rate 200"} {
		rep, _ := runBench(t, request+urls+pace+" --insecure", 0)
		for _, c := range rep.Scenarios[0].Contenders {
			if !(c.median(throughput) > 0) {
				t.Errorf("%s%s has no throughput", c.Name, pace)
			}
		}
		if line := strings.Join(rep.Args, " "); len(rep.Scenarios) != 1 || strings.Contains(line, "secret") || strings.Contains(line, "shop.test") {
			t.Errorf("%d scenarios for %s", len(rep.Scenarios), line)
		}
	}
	rep, _ := runBench(t, request+" --url "+plain.URL+" --url "+secure.URL, 1)
	if got := rep.Scenarios[0].Contenders; !strings.Contains(got[0].Error, "418") || !strings.Contains(got[1].Error, "certificate") {
		t.Errorf("the errors are %q and %q", got[0].Error, got[1].Error)
	}
}

func TestURLFlagsRefuseMistakes(t *testing.T) {
	for cause, args := range map[string][]string{
		"needs --url":   {"--method", "GET"},
		"want a URL":    {"--url", "ftp://127.0.0.1/"},
		"credentials":   {"--url", "http://a:b@127.0.0.1/"},
		"want a method": {"--method", "GET /"},
		"want one line": {"--header", "A: b\r\nC: d"},
		"from --body":   {"--header", "content-length: 1"},
		"absent":        {"--body", "@absent"},
		"ordinary file": {"--body", "@."},
		"give --body":   {"--url", "127.0.0.1:1", "--size", "1"},
	} {
		if _, err := parseOptions(args, io.Discard); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%q: %v", args, err)
		}
	}
}
