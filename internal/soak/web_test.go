package soak_test

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"

	peer "github.com/coder/websocket"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/httpd/websocket"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

const binaryType = "application/octet-stream"

// echoPaths each send a request's body back, by a different route through the server.
var echoPaths = []string{"/buffered", "/streamed", "/later", "/mounted"}

func (s *servers) serveWeb(g *reactor.Group) error {
	for _, config := range []*tls.Config{nil, serverTLS} {
		server, err := httpd.Options{ListenOptions: net.ListenOptions{TLS: config}}.Listen(g, loopback, s.routes())
		if err != nil {
			return err
		}
		s.webs = append(s.webs, endpoint{"web", server.Addr(), config != nil})
	}
	return nil
}

func (s *servers) routes() *httpd.Router {
	router := httpd.NewRouter()
	router.Handle("POST /buffered", func(w httpd.Response, r httpd.Request) { w.Send(200, binaryType, r.Body()) })
	router.HandleStream("POST /streamed", streamBack)
	router.Handle("POST /later", func(w httpd.Response, r httpd.Request) {
		w.Later()
		body := r.Body()
		requests.Work(r.Context(), r.Loop(), func(context.Context) ([]byte, error) { return slices.Clone(body), nil }, func(b []byte, err error) {
			if err != nil {
				w.Abort(err)
				return
			}
			w.Send(200, binaryType, b)
		})
	})
	router.Mount("POST /mounted", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, err := io.ReadAll(r.Body); err == nil {
			_, _ = w.Write(body)
		}
	}))
	router.Handle("GET /never", func(w httpd.Response, r httpd.Request) {
		w.Later()
		_ = w.Flush()
		requests.Go(r.Context(), r.Loop(), untilCancelled, func(int, error) {
			s.seen.abandoned.Add(1)
			w.End()
		})
	})
	router.Handle("GET /socket", func(w httpd.Response, r httpd.Request) {
		if c, err := websocket.Upgrade(w, r); err == nil {
			s.room.Join(c)
			c.OnMessage(func(kind websocket.Kind, data []byte) { c.Send(kind, data) })
		}
	})
	return router
}

func streamBack(w httpd.Response, r httpd.Request) {
	r.OnBody(func(part []byte) {
		if _, err := w.Write(part); err == nil && w.Full() {
			r.Pause()
			w.AfterSent(func(error) { r.Resume() })
		}
	}, func(err error) {
		if err != nil {
			w.Abort(err)
		}
		w.End()
	})
}

func (e endpoint) url(path string) string {
	if e.secure {
		return "https://" + e.addr.String() + path
	}
	return "http://" + e.addr.String() + path
}

func newWebClient() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: clientTLS.Clone()}}
}

// post sends a request that must be answered with its own body.
func post(client *http.Client, url string, body []byte, edit func(*http.Request)) error {
	ctx, cancel := context.WithTimeout(context.Background(), roundPatience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, "POST", url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	edit(request)
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if err := expectEnd(response.Body, body); err != nil || response.StatusCode != 200 {
		return fmt.Errorf("%s: status %d: %w", url, response.StatusCode, err)
	}
	return nil
}

// fetch sends requests of all kinds over a connection that is kept alive.
func fetch(s *servers, random *rand.Rand) (err error) {
	const count = 12
	client, server := newWebClient(), pick(random, s.webs...)
	defer client.CloseIdleConnections()
	for i := 0; i < count && err == nil; i++ {
		err = post(client, server.url(echoPaths[i%len(echoPaths)]), someContent(random, 18), func(r *http.Request) {
			if r.Close = i == count-1; random.IntN(2) == 0 {
				r.ContentLength = -1 // chunked
			}
		})
	}
	return err
}

// abandon leaves in the middle of an upload, or while a job works on the answer.
func abandon(s *servers, random *rand.Rand) error {
	return together(random, 3, func(i int, random *rand.Rand) error {
		return pick(random, s.webs...).session(func(c client) error {
			if i == 0 {
				return c.exchange(random, []byte("GET /never HTTP/1.1\r\nHost: soak\r\n\r\n"), []byte("HTTP/1.1 200"), false)
			}
			body := someContent(random, 15)
			request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: soak\r\nContent-Length: %d\r\n\r\n%s", pick(random, echoPaths...), len(body), body)
			return writeSplit(c, random, request[:len(request)-random.IntN(2)*random.IntN(len(request))])
		})
	})
}

// join opens a WebSocket, and returns once the server has made it a member of the room.
func join(ctx context.Context, server endpoint, greeting []byte) (*peer.Conn, error) {
	c, _, err := peer.Dial(ctx, server.url("/socket"), &peer.DialOptions{HTTPClient: newWebClient()})
	if err != nil {
		return nil, err
	}
	c.SetReadLimit(-1)
	if err := cmp.Or(c.Write(ctx, peer.MessageBinary, greeting), expectMessages(ctx, c, greeting)); err != nil {
		_ = c.CloseNow()
		return nil, err
	}
	return c, nil
}

func expectMessages(ctx context.Context, c *peer.Conn, messages ...[]byte) error {
	for i, want := range messages {
		_, r, err := c.Reader(ctx)
		if err == nil {
			err = expectEnd(r, want)
		}
		if err != nil {
			return fmt.Errorf("message %d: %w", i, err)
		}
	}
	return nil
}

// chat has each member's own message echoed, and then broadcasts to them all. One leaves without a goodbye.
func chat(s *servers, random *rand.Rand) error {
	ctx, cancel := context.WithTimeout(context.Background(), roundPatience)
	defer cancel()
	members := make([]*peer.Conn, 3)
	for i := range members {
		c, err := join(ctx, s.webs[i/2], someContent(random, 18))
		if err != nil {
			return err
		}
		defer c.CloseNow() //nolint:errcheck // most are closed by then
		members[i] = c
	}
	messages := make([][]byte, 16)
	for i := range messages {
		messages[i] = someContent(random, 16)
		if err := s.room.PublishWait(ctx, websocket.Binary, messages[i]); err != nil {
			return err
		}
	}
	leaver := random.IntN(len(members))
	return together(random, len(members), func(i int, random *rand.Rand) error {
		if i == leaver {
			return expectMessages(ctx, members[i], messages[:random.IntN(len(messages))]...)
		}
		return cmp.Or(expectMessages(ctx, members[i], messages...), members[i].Close(peer.StatusNormalClosure, ""))
	})
}
