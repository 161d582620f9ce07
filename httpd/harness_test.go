package httpd_test

import (
	"bufio"
	"io"
	stdnet "net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

// A site is a server under test, on one back end.
type site struct {
	*looptest.Env
	*httpd.Router
	options httpd.Options
	server  *httpd.Server
	group   *looptest.Running
	client  *http.Client
}

// eachSite runs test on each back end. The server starts with the first client.
func eachSite(t *testing.T, test func(s *site)) {
	looptest.Each(t, func(t *looptest.Env) {
		s := &site{Env: t, Router: httpd.NewRouter()}
		s.Handle("GET /hello", func(w httpd.Response, _ httpd.Request) { w.Text(200, "hello") })
		s.Handle("POST /echo", func(w httpd.Response, r httpd.Request) { w.Send(200, "a/b", r.Body()) })
		test(s)
	})
}

func (s *site) url() string {
	if s.server == nil {
		s.group = s.Start(func(g *reactor.Group) (err error) {
			s.server, err = s.options.Listen(g, "127.0.0.1:0", s.Router)
			return err
		})
		s.client = &http.Client{Transport: &http.Transport{ExpectContinueTimeout: looptest.Patience}, Timeout: looptest.Patience}
		s.Cleanup(s.client.CloseIdleConnections)
	}
	return "http://" + s.server.Addr().String()
}

// do makes a request with net/http's client, and reads the whole response.
func (s *site) do(method, path string, body io.Reader, header ...string) (*http.Response, string) {
	s.Helper()
	request, err := http.NewRequest(method, s.url()+path, body)
	s.Must(err)
	for i := 0; i < len(header); i += 2 {
		request.Header.Set(header[i], header[i+1])
	}
	response, err := s.client.Do(request)
	s.Must(err)
	return response, s.readAll(response.Body)
}

func (s *site) readAll(r io.Reader) string {
	s.Helper()
	b, err := io.ReadAll(r)
	s.Must(err)
	return string(b)
}

func (s *site) equal(got, want any) {
	s.Helper()
	if got != want {
		s.Errorf("got %.200v, want %.200v", got, want)
	}
}

// A wire is a raw connection to a site.
type wire struct {
	*stdnet.TCPConn
	site  *site
	input *bufio.Reader
}

func (s *site) dial(text string) *wire {
	s.Helper()
	s.url()
	return s.dialAddress(s.server.Addr().String(), text)
}

func (s *site) dialAddress(address, text string) *wire {
	s.Helper()
	c := s.Dial(netip.MustParseAddrPort(address))
	s.Send(c, text)
	return &wire{c, s, bufio.NewReader(c)}
}

func (c *wire) send(text string) { c.site.Send(c, text) }

func (c *wire) head(method string) *http.Response {
	c.site.Helper()
	response, err := http.ReadResponse(c.input, &http.Request{Method: method})
	c.site.Must(err)
	return response
}

// expect reads a response. A body that ends in "…" is a prefix.
func (c *wire) expect(status int, body string) *http.Response {
	c.site.Helper()
	response := c.head("GET")
	got := c.site.readAll(response.Body)
	if prefix, open := strings.CutSuffix(body, "…"); response.StatusCode != status || got != body && (!open || !strings.HasPrefix(got, prefix)) {
		c.site.Fatalf("got %d with %d bytes, %.100q; want %d with %.100q", response.StatusCode, len(got), got, status, body)
	}
	return response
}

func (c *wire) expectEnd() {
	c.site.Helper()
	c.site.ExpectEnd(c.input, "")
}

// request returns a head for a line such as "GET /".
func request(line string, headers ...string) string {
	return strings.Join(append([]string{line + " HTTP/1.1", "Host: test"}, headers...), "\r\n") + "\r\n\r\n"
}

const chunked = "Transfer-Encoding: chunked"
