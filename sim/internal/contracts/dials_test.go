package contracts

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

func loopback(a netip.AddrPort) string { return fmt.Sprint("127.0.0.1:", a.Port()) }

// dial is for a connection that should succeed.
func (p *program) dial(l *reactor.Loop, options net.DialOptions, address string, connected func(*net.Stream), failed func()) {
	r := p.request("a dial")
	options.Timeout = -1
	options.Dial(l, "tcp", address, func(s *net.Stream, err error) {
		defer r.complete()()
		if err == nil {
			connected(s)
			return
		}
		reset := errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) // the server may abort before this side looks
		p.check(reset || p.serverGone || !p.undisturbed(), "a dial failed for no reason: %v", err)
		failed()
	})
}

// dials races connections with their timeouts, their cancellations, a limit and the listener's close.
func dials(p *program, l *reactor.Loop) {
	open, limit := 0, pick(p, 0, 1, 2)
	ln, err := net.ListenOptions{MaxConnections: limit}.Listen(p.group, "tcp4", "localhost:0", func(s *net.Stream) {
		defer p.enter("a listener's callback")()
		open++
		p.check(limit == 0 || open <= limit, "%d connections are open, over the limit of %d", open, limit)
		p.awaitClose(s)
		s.OnClose(func(error) { open-- })
		s.SetIdleTimeout(time.Second) // its peer may have been given up before it was known
	})
	p.must(err)
	closed := p.request("a listener's close")
	ln.OnClose(func() { closed.complete()() })
	p.repeat(l, 1+p.IntN(10), func() {
		host := pick(p, "127.0.0.1", "127.0.0.1", "localhost", "[::1]", "nowhere.test")
		dialOnce(p, l, host, ln.Addr().Port())
	}, func() { p.soon(l, ln.Close) })
}

func dialOnce(p *program, l *reactor.Loop, host string, port uint16) {
	r, cancelled, began := p.request("a dial"), false, p.world.Elapsed()
	options := net.DialOptions{Timeout: pick(p, time.Minute, 1+p.pause()), FallbackDelay: pick(p, 0, -1, time.Microsecond)}
	attempt := options.Dial(l, "tcp", fmt.Sprint(host, ":", port), func(s *net.Stream, err error) {
		defer r.complete()()
		p.check((s == nil) != (err == nil), "a dial gave a stream and an error, or neither: %v", err)
		p.check(cancelled == errors.Is(err, context.Canceled) || p.interrupted && !cancelled, "Cancel said %v, and the dial gave %v", cancelled, err)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			p.check(p.world.Elapsed()-began >= options.Timeout, "a dial timed out early")
		}
		if s != nil {
			p.check(host != "[::1]" && host != "nowhere.test", "a dial to %s succeeded", host)
			p.awaitClose(s)
			p.soon(l, pick(p, s.Close, s.Abort))
		}
	})
	p.cancelSometimes(l, r, attempt, &cancelled)
}

// datagrams has a client call an echo server on every loop.
func datagrams(p *program, l *reactor.Loop) {
	server, err := net.ServeUDP(p.group, "udp", ":0", func(u *net.UDP) {
		u.OnError(func(error) {})
		u.OnDatagram(func(d net.Datagram) {
			defer p.enter("a server's OnDatagram")()
			_ = u.SendTo(d.Data, d.From) // a refusal shows as a loss
		})
	})
	if err != nil {
		p.check(p.interrupted, "ServeUDP: %v", err)
		return
	}
	client, err := net.DialUDP(l, "udp", loopback(server.Addr()))
	p.must(err)
	var sent [][]byte
	echoes, paused, closing, closed := 0, false, false, p.request("a UDP socket's close")
	client.OnClose(func() { closed.complete()() })
	client.OnError(func(err error) {
		p.check(p.interrupted || closing && errors.Is(err, syscall.ECONNREFUSED), "a UDP socket reported %v", err)
	})
	client.OnDatagram(func(d net.Datagram) {
		defer p.enter("OnDatagram")()
		p.check(!paused && !closing, "a datagram came during a pause, or after Close")
		p.check(len(d.Data) > 0 && int(d.Data[0]) < len(sent) && bytes.Equal(d.Data, sent[d.Data[0]]), "wrong bytes in a datagram")
		if echoes++; p.oneIn(4) {
			paused = true
			client.Pause()
			p.soon(l, func() {
				paused = false
				client.Resume()
			})
		}
	})
	p.repeat(l, 1+p.IntN(30), func() {
		b, r := append([]byte{byte(len(sent))}, noiseAt(p.IntN(noiseBytes), p.size()%4000)...), p.request("a datagram's send")
		if err := client.SendThen(b, netip.AddrPort{}, func(error) {
			defer r.complete()()
			p.check(closed.completions == 0, "a send's callback came after the close callback")
		}); err != nil {
			r.completions++
			r.finished()
			return
		}
		sent = append(sent, b)
	}, func() {
		p.after(l, time.Minute, func() {
			if !p.interrupted && p.world.Injected(sim.DatagramLoss) == 0 {
				p.check(echoes == len(sent), "%d of %d datagrams came back", echoes, len(sent))
			}
			closing = true
			client.Close()
			server.Close()
		})
	})
}
