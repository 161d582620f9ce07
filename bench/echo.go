package bench

import (
	"bytes"
	"time"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

const maxLineBytes = 32 << 10

var echoSuite = suite{
	name: "tcp",
	scenarios: []scenario{
		{name: "echo", about: "small messages", work: "echo", protocol: echoProtocol,
			params: Params{Connections: 256, Size: 64}},
		{name: "echo-10k", about: "small messages on many connections", work: "echo", protocol: echoProtocol,
			params: Params{Connections: 10_000, Size: 64, Duration: 3 * time.Second}},
		largeEcho("echo-16kib", 64, 16<<10),
		largeEcho("echo-64kib", 64, 64<<10),
		largeEcho("echo-1mib", 16, 1<<20),
		largeEcho("echo-10mib", 4, 10<<20),
		{name: "echo-2cores", about: "small messages on two cores", work: "echo", protocol: echoProtocol,
			params: Params{Connections: 256, Size: 64, Cores: 2}, headline: cpuPerRequest},
		{name: "pipeline", about: "pipelined lines, one Write for each", work: "lines", protocol: lineProtocol,
			params: Params{Connections: 256, Size: 64, Pipeline: 16}},
		{name: "pipeline-160", about: "ten times as many", work: "lines", protocol: lineProtocol,
			params: Params{Connections: 256, Size: 64, Pipeline: 160}, headline: cpuPerRequest},
		{name: "roundtrip", about: "one connection's round trip", work: "echo", protocol: echoProtocol,
			params: Params{Connections: 1, Size: 64}, headline: medianLatency, idle: true},
		{name: "connect", about: "connect, one echo, close", work: "echo", protocol: echoProtocol,
			params: Params{Connections: 64, Size: 64}, reconnect: true},
		{name: "memory", about: "resident memory for each further connection", work: "echo", protocol: echoProtocol,
			params: Params{Connections: 18_000, Size: 64}, memory: true},
		{name: "health", about: "echo by default, and with the stall detector off", work: "health", protocol: echoProtocol,
			params: Params{Connections: 256, Size: 64}, rounds: 9},
	},
	contenders: []Contender{
		{Work: "echo", Name: "gyre", onGyre: true, Run: serveGyre(reactor.Options{}, gyreEcho)},
		{Work: "echo", Name: "net", Run: serveStd(stdEcho)},
		{Work: "lines", Name: "gyre", onGyre: true, Run: serveGyre(reactor.Options{}, gyreLines)},
		{Work: "lines", Name: "net", Run: serveStd(stdLines)},
		{Work: "health", Name: "health-on", onGyre: true, Run: serveGyre(reactor.Options{}, gyreEcho)},
		{Work: "health", Name: "health-off", onGyre: true, Run: serveGyre(reactor.Options{StallThreshold: -1}, gyreEcho)},
	},
}

func largeEcho(name string, connections, size int) scenario {
	return scenario{name: name, about: "large messages", work: "echo", protocol: echoProtocol,
		params: Params{Connections: connections, Size: size}, headline: cpuPerRequest}
}

func gyreEcho(c *net.Stream) {
	c.OnData(func(b []byte) int {
		c.Write(b)
		return len(b)
	})
}

func gyreLines(c *net.Stream) {
	c.OnData(func(b []byte) int {
		length := bytes.IndexByte(b, '\n') + 1
		c.Write(b[:length])
		return length
	})
}
