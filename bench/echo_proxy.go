package bench

import (
	"encoding/binary"
	"io"
	stdnet "net"
	"net/netip"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// In proxySuite the server dials an echo server in the load's process, so that only its own work is counted.
var proxySuite = suite{
	name: "upstream",
	scenarios: append(bySize("proxy", "Pipe beside io.Copy", withUpstream(echoProtocol)),
		scenario{name: "dial", about: "a dial and a reset for each request", work: "dial", protocol: withUpstream(echoProtocol),
			params: Params{Connections: 16, Size: 1}, headline: cpuPerRequest}),
	contenders: []Contender{
		{Work: "proxy", Name: "gyre", onGyre: true, Run: gyreWithUpstream(gyreProxy)},
		{Work: "proxy", Name: "io.Copy", Run: stdWithUpstream(stdProxy)},
		{Work: "dial", Name: "gyre", onGyre: true, Run: gyreWithUpstream(gyreDials)},
		{Work: "dial", Name: "net", Run: stdWithUpstream(stdDials)},
	},
}

const portBytes = 2

// withUpstream begins each connection with the loopback port of an echo server on the load's loop.
func withUpstream(plain protocol) protocol {
	type upstream struct {
		*net.Listener
		err error
	}
	upstreams := reactor.NewLocal(func(l *reactor.Loop) (u upstream) {
		l.InRoot(func() { u.Listener, u.err = net.Listen(l, "tcp", ListenAddress, gyreEcho) })
		return u
	})
	return greeted(plain, func(s *net.Stream, ready func(error)) {
		u := upstreams.Get(s.Loop())
		if u.err == nil {
			s.Write(binary.BigEndian.AppendUint16(nil, u.Addr().Port()))
		}
		ready(u.err)
	})
}

func upstreamAddress(port []byte) string {
	return netip.AddrPortFrom(netip.MustParseAddrPort(ListenAddress).Addr(), binary.BigEndian.Uint16(port)).String()
}

func gyreWithUpstream(serve func(c *net.Stream, upstream string)) func(*Trial) error {
	return serveGyre(reactor.Options{}, func(c *net.Stream) {
		c.OnData(func(b []byte) int {
			if len(b) < portBytes {
				return 0
			}
			c.OnData(nil)
			serve(c, upstreamAddress(b))
			return portBytes
		})
	})
}

func stdWithUpstream(serve func(c stdnet.Conn, upstream string)) func(*Trial) error {
	return serveStd(func(c stdnet.Conn, _ int) {
		var port [portBytes]byte
		if _, err := io.ReadFull(c, port[:]); err == nil {
			serve(c, upstreamAddress(port[:]))
		}
	})
}

func gyreProxy(c *net.Stream, upstream string) {
	net.Dial(c.Loop(), "tcp", upstream, func(s *net.Stream, err error) {
		if err != nil {
			c.Abort()
		} else {
			handles.Pipe(c, s)
		}
	})
}

// stdProxy splices on Linux.
func stdProxy(c stdnet.Conn, upstream string) {
	s, err := stdnet.Dial("tcp", upstream)
	if err != nil {
		return
	}
	defer s.Close()
	go func() { _, _ = io.Copy(s, c) }() // the load notices a failure
	_, _ = io.Copy(c, s)
}

// gyreDials echoes each byte after a dial. It resets the connection, or the ports would run out.
func gyreDials(c *net.Stream, upstream string) {
	c.OnData(func(b []byte) int {
		request := [1]byte(b)
		c.Pause()
		net.Dial(c.Loop(), "tcp", upstream, func(s *net.Stream, err error) {
			if err != nil {
				c.Abort()
				return
			}
			s.Abort()
			c.Write(request[:])
			c.Resume()
		})
		return 1
	})
}

func stdDials(c stdnet.Conn, upstream string) {
	for request := make([]byte, 1); ; {
		if _, err := c.Read(request); err != nil {
			return
		}
		s, err := stdnet.Dial("tcp", upstream)
		if err != nil || s.(*stdnet.TCPConn).SetLinger(0) != nil || s.Close() != nil {
			return
		}
		if _, err := c.Write(request); err != nil {
			return
		}
	}
}
