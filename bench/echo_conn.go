package bench

import (
	"context"
	"crypto/tls"
	stdnet "net"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// connSuite runs one blocking handler on Gyre's net.Conn and on the standard library's.
var connSuite = suite{
	name: "adapter",
	scenarios: append(bySize("conn", "a blocking handler on StdListen", echoProtocol),
		scenario{name: "conn-connect", about: "the same: connect, one echo, close", work: "conn", protocol: echoProtocol,
			params: Params{Connections: 64, Size: 64}, reconnect: true, headline: cpuPerRequest}),
	contenders: []Contender{
		{Work: "conn", Name: "gyre", onGyre: true, Run: gyreConnEcho(false)},
		{Work: "conn", Name: "net", Run: serveStd(stdEcho)},
	},
}

var tlsSuite = suite{
	name: "encrypted",
	scenarios: append(bySize("tls", "echo over TLS", encrypted(echoProtocol)),
		scenario{name: "tls-connect", about: "the same: a full handshake, one echo, close", work: "tls", protocol: encrypted(echoProtocol),
			params: Params{Connections: 64, Size: 64}, reconnect: true, headline: cpuPerRequest},
		scenario{name: "tls-hellos", about: "hellos answered, beside one open connection", work: "tls", protocol: encrypted(echoProtocol),
			params: Params{Connections: 1, Size: 64, Rate: 100}, storm: 64, headline: handshakeRate}),
	contenders: []Contender{
		{Work: "tls", Name: "gyre", onGyre: true, Run: gyreTLSEcho},
		{Work: "tls", Name: "gyre-conn", onGyre: true, Run: gyreConnEcho(true)},
		{Work: "tls", Name: "crypto/tls", Run: stdTLSEcho},
	},
}

// bySize returns a work's scenarios from a lone round trip to bulk.
func bySize(work, about string, p protocol) []scenario {
	sized := func(suffix, what string, connections, size int, headline string) scenario {
		return scenario{name: work + suffix, about: what, work: work, protocol: p,
			params: Params{Connections: connections, Size: size}, headline: headline}
	}
	return []scenario{
		sized("-echo", about, 256, 64, cpuPerRequest),
		sized("-roundtrip", "the same, on one connection", 1, 64, medianLatency),
		sized("-16kib", "the same, with large messages", 64, 16<<10, cpuPerRequest),
		sized("-1mib", "the same, in bulk", 16, 1<<20, cpuPerRequest),
	}
}

func encrypted(plain protocol) protocol {
	config := trustingConfig()
	return greeted(plain, func(s *net.Stream, ready func(error)) { net.StartTLSClient(s, config, ready) })
}

func gyreConnEcho(secure bool) func(*Trial) error {
	return func(t *Trial) (err error) {
		var options net.ListenOptions
		if secure {
			if options.TLS, err = t.TLSConfig(); err != nil {
				return err
			}
		}
		return reactor.Options{}.Run(context.Background(), func(g *reactor.Group) error {
			listener, err := options.StdListen(g, "tcp", ListenAddress)
			if err == nil {
				go func() { tellFailure(serveEach(t, listener, stdEcho)) }()
			}
			return err
		})
	}
}

func gyreTLSEcho(t *Trial) error {
	config, err := t.TLSConfig()
	if err != nil {
		return err
	}
	return serveGyreWith(t, reactor.Options{}, net.ListenOptions{TLS: config}, gyreEcho)
}

func stdTLSEcho(t *Trial) error {
	config, err := t.TLSConfig()
	if err != nil {
		return err
	}
	return serveStdOn(t, ListenAddress, func(c stdnet.Conn, batchBytes int) {
		secure := tls.Server(c, config)
		defer secure.Close()
		stdEcho(secure, batchBytes)
	})
}
