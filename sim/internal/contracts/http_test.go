package contracts

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// serve runs a router. Unless it is harsh, no injected delay can reach a timeout, and no body a limit.
func (p *program) serve(router *httpd.Router, harsh bool) (address string) {
	options := httpd.Options{HeaderTimeout: 2 * time.Minute, BodyTimeout: 2 * time.Minute}
	options.ListenOptions.HighWater = pick(p, 0, 4<<10)
	options.ListenOptions.WriteTimeout, options.ListenOptions.Linger = 2*time.Minute, 20*time.Second
	if harsh {
		options.HeaderTimeout, options.BodyTimeout, options.IdleTimeout = p.pause(), p.pause(), p.pause()
		options.MaxBodyBytes, options.ListenOptions.WriteTimeout = p.size(), p.pause()
	}
	server, err := options.Listen(p.group, ":0", router)
	if err != nil {
		p.check(p.interrupted, "httpd.Listen: %v", err)
		return "127.0.0.1:1"
	}
	if harsh && p.oneIn(2) {
		p.serverGone = true
		l := p.anyLoop()
		p.post(l, func() { p.soon(l, func() { _ = server.Shutdown() }) }) // refused only by loops that have closed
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
			s.OnShutdown(func() {}) // it stays, as a client in another process would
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
	harsh, begun := p.oneIn(4), map[string]int{}
	address := p.serve(p.echoRoutes(begun), harsh)
	for id := range 1 + p.IntN(3) {
		var wire bytes.Buffer
		var bodies [][]byte
		count, broken := 1+p.IntN(5), -1
		for i := range count {
			route := pick(p, "now", "now", "later", "job", "post", "pieces", "stream", "stream", "deaf")
			if p.oneIn(15) && broken < 0 {
				route, broken = pick(p, "panic", "abort", "panics-later", "halfway"), i
			}
			bodies = append(bodies, p.someBytes())
			p.writeRequest(&wire, fmt.Sprint("/", route, "/", i, "?", id), bodies[i], i == count-1)
			if route == "deaf" {
				bodies[i] = nil
			}
		}
		p.client(address, p.split(wire.Bytes()), func(received []byte, gaveUp bool) {
			answered, last := p.readResponses(received, bodies, broken, gaveUp || harsh)
			if p.interrupted || last { // what has reached a handler is still owed
				count = begun[strconv.Itoa(id)]
			}
			if broken >= 0 {
				count = min(count, broken)
			}
			p.check(answered >= count || gaveUp || harsh || !p.unhurried(), "%d of %d requests were answered", answered, count)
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

// readResponses returns how many came whole, and whether the server said that it would close.
// One that did not must be the last, and visibly cut short.
func (p *program) readResponses(received []byte, bodies [][]byte, broken int, excused bool) (whole int, last bool) {
	reader := bufio.NewReader(bytes.NewReader(received))
	for i, want := range bodies {
		response, err := http.ReadResponse(reader, nil)
		if err == nil && response.StatusCode == http.StatusContinue {
			response, err = http.ReadResponse(reader, nil)
		}
		if err != nil {
			return i, false
		}
		if response.StatusCode != http.StatusOK {
			p.check(i == broken || excused || !p.undisturbed(), "request %d was answered with %s", i, response.Status)
			return i, false
		}
		body, err := io.ReadAll(response.Body)
		p.check(response.Header.Get("Serial") == strconv.Itoa(i), "response %d answers request %s", i, response.Header.Get("Serial"))
		p.check(bytes.HasPrefix(want, body), "wrong bytes in response %d", i)
		if err != nil {
			return i, false
		}
		p.check(len(body) == len(want), "response %d passes for whole with %d of %d bytes", i, len(body), len(want))
		if response.Close {
			p.check(reader.Buffered() == 0, "bytes follow the last response")
			return i + 1, true
		}
	}
	return len(bodies), false
}
