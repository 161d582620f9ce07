package contracts

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// serve runs a router whose timeouts are too long for any injected delay to reach.
func (p *program) serve(router *httpd.Router) (address string) {
	options := httpd.Options{HeaderTimeout: 2 * time.Minute, BodyTimeout: 2 * time.Minute}
	options.ListenOptions.HighWater = pick(p, 0, 4<<10)
	options.ListenOptions.WriteTimeout, options.ListenOptions.Linger = 2*time.Minute, 20*time.Second
	server, err := options.Listen(p.group, ":0", router)
	if err != nil {
		p.check(p.interrupted, "httpd.Listen: %v", err)
		return "127.0.0.1:1"
	}
	return loopback(server.Addr())
}

// client sends its pieces at random times, reads with random pauses, and passes on all that it got.
// It says whether the connection was its own doing to break.
func (p *program) client(address string, pieces [][]byte, done func(received []byte, gaveUp bool)) {
	l, started := p.anyLoop(), p.expect("a client's start")
	p.post(l, func() {
		defer started()
		p.dial(l, net.DialOptions{}, address, func(s *net.Stream) {
			var received []byte
			closed, gaveUp := p.request("a client's close"), false
			s.OnData(func(b []byte) int {
				if received = append(received, b...); p.oneIn(8) {
					s.Pause()
					p.soon(l, s.Resume)
				}
				return len(b)
			})
			s.OnClose(func(error) {
				defer closed.complete()()
				done(received, gaveUp)
			})
			if p.oneIn(6) {
				p.soon(l, func() {
					gaveUp = true
					pick(p, s.Abort, s.Close, s.CloseWrite)()
				})
			}
			p.repeat(l, len(pieces), func() {
				s.Write(pieces[0])
				pieces = pieces[1:]
			}, func() {})
		}, func() {})
	})
}

func (p *program) split(b []byte) (pieces [][]byte) {
	for range p.IntN(6) {
		cut := p.IntN(len(b) + 1)
		pieces, b = append(pieces, b[:cut]), b[cut:]
	}
	return append(pieces, b)
}

// web has clients pipeline requests to routes that all echo the body, each in its own way.
func web(p *program, _ *reactor.Loop) {
	address := p.serve(p.echoRoutes())
	for range 1 + p.IntN(3) {
		var wire bytes.Buffer
		var bodies [][]byte
		count, broken := 1+p.IntN(5), -1
		for i := range count {
			route := pick(p, "now", "now", "later", "job", "post", "pieces", "stream", "stream")
			if p.oneIn(15) && broken < 0 {
				route, broken = pick(p, "panic", "abort", "panics-later", "halfway"), i
			}
			bodies = append(bodies, p.someBytes())
			p.writeRequest(&wire, fmt.Sprint("/", route, "/", i), bodies[i], i == count-1)
		}
		p.client(address, p.split(wire.Bytes()), func(received []byte, gaveUp bool) {
			answered := p.readResponses(received, bodies, broken, gaveUp)
			if broken >= 0 {
				count = broken
			}
			p.check(answered >= count || gaveUp || !p.undisturbed(), "%d of %d requests were answered", answered, count)
		})
	}
}

func (p *program) writeRequest(wire *bytes.Buffer, path string, body []byte, last bool) {
	fmt.Fprintf(wire, "POST %s HTTP/1.1\r\nHost: sim\r\n", path)
	if p.oneIn(8) {
		wire.WriteString("Expect: 100-continue\r\n")
	}
	if last {
		wire.WriteString("Connection: close\r\n")
	}
	if p.oneIn(2) {
		fmt.Fprintf(wire, "Content-Length: %d\r\n\r\n%s", len(body), body)
		return
	}
	wire.WriteString("Transfer-Encoding: chunked\r\n\r\n")
	for _, chunk := range p.split(body) {
		if len(chunk) > 0 {
			fmt.Fprintf(wire, "%x\r\n%s\r\n", len(chunk), chunk)
		}
	}
	wire.WriteString(pick(p, "0\r\n\r\n", "0\r\nA-Trailer: yes\r\n\r\n"))
}

// readResponses returns how many came whole. One that did not must be the last, and visibly cut short.
func (p *program) readResponses(received []byte, bodies [][]byte, broken int, gaveUp bool) int {
	reader := bufio.NewReader(bytes.NewReader(received))
	for i, want := range bodies {
		response, err := http.ReadResponse(reader, nil)
		if err == nil && response.StatusCode == http.StatusContinue {
			response, err = http.ReadResponse(reader, nil)
		}
		if err != nil {
			return i
		}
		if response.StatusCode != http.StatusOK {
			p.check(i == broken || gaveUp || !p.undisturbed(), "request %d was answered with %s", i, response.Status)
			return i
		}
		body, err := io.ReadAll(response.Body)
		p.check(response.Header.Get("Serial") == strconv.Itoa(i), "response %d answers request %s", i, response.Header.Get("Serial"))
		p.check(bytes.HasPrefix(want, body), "wrong bytes in response %d", i)
		if err != nil {
			return i
		}
		p.check(len(body) == len(want), "response %d passes for whole with %d of %d bytes", i, len(body), len(want))
	}
	p.check(reader.Buffered() == 0, "bytes follow the last response")
	return len(bodies)
}

func (p *program) echoRoutes() *httpd.Router {
	const binary = "application/octet-stream"
	router := httpd.NewRouter()
	router.Use(func(next httpd.Handler) httpd.Handler {
		return func(w httpd.Response, r httpd.Request) {
			defer p.enter("a handler")()
			done := p.request("a response's OnDone")
			w.OnDone(func(error) { done.complete()() })
			w.SetHeader("Serial", string(r.Param("serial")))
			next(w, r)
		}
	})
	later := func(route string, answer func(w httpd.Response, l *reactor.Loop, body []byte)) {
		router.Handle("POST /"+route+"/{serial}", func(w httpd.Response, r httpd.Request) {
			w.Later()
			answer(w, r.Loop(), r.Body())
		})
	}
	router.Handle("POST /now/{serial}", func(w httpd.Response, r httpd.Request) { w.Send(200, binary, r.Body()) })
	router.Handle("POST /panic/{serial}", func(httpd.Response, httpd.Request) { panic(errPlanned) })
	later("abort", func(w httpd.Response, l *reactor.Loop, _ []byte) { p.soon(l, func() { w.Abort(errPlanned) }) })
	later("panics-later", func(_ httpd.Response, l *reactor.Loop, _ []byte) { p.after(l, p.pause(), func() { panic(errPlanned) }) })
	later("halfway", func(w httpd.Response, l *reactor.Loop, body []byte) {
		_, _ = w.Write(body[:len(body)/2])
		_ = w.Flush() // it is given up in either case
		p.after(l, p.pause(), pick(p, func() { w.Abort(errPlanned) }, func() { panic(errPlanned) }))
	})
	later("later", func(w httpd.Response, l *reactor.Loop, body []byte) {
		p.soon(l, func() { w.Send(200, binary, body) })
	})
	later("job", func(w httpd.Response, l *reactor.Loop, body []byte) {
		requests.Work(context.Background(), l, func(context.Context) ([]byte, error) { return bytes.Clone(body), nil }, func(b []byte, err error) {
			if err != nil {
				w.Abort(err)
			} else {
				w.SendStatic(200, binary, b)
			}
		})
	})
	later("post", func(w httpd.Response, _ *reactor.Loop, body []byte) {
		p.post(p.anyLoop(), func() { _ = w.Post(func() { w.Send(200, binary, body) }) }) // refused if the client has gone
	})
	later("pieces", func(w httpd.Response, _ *reactor.Loop, body []byte) { p.writePieces(w, p.split(body)) })
	router.HandleStream("POST /stream/{serial}", p.echoStream)
	return router
}

func (p *program) writePieces(w httpd.Response, pieces [][]byte) {
	if len(pieces) == 0 {
		w.End()
		return
	}
	_, _ = w.Write(pieces[0]) // AfterSent reports the same error
	sent := p.request("a response's AfterSent")
	w.AfterSent(func(err error) {
		defer sent.complete()()
		if err == nil {
			p.writePieces(w, pieces[1:])
		}
	})
}

func (p *program) echoStream(w httpd.Response, r httpd.Request) {
	l, ended, paused := r.Loop(), p.request("a body's end"), false
	r.OnBody(func(part []byte) {
		defer p.enter("a body's part")()
		p.check(!paused && ended.completions == 0, "a part of a body came during a pause, or after the end")
		_, _ = w.Write(part) // the body's end reports the same error
		if p.oneIn(4) {
			paused = true
			r.Pause()
			p.soon(l, func() {
				paused = false
				r.Resume()
			})
		}
	}, func(err error) {
		defer ended.complete()()
		if err != nil {
			w.Abort(err)
		} else {
			w.End()
		}
	})
}
