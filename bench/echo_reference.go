package bench

import (
	"context"
	"io"
	stdnet "net"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// In referenceSuite whoever reads a request tells another goroutine, which writes the reply.
var referenceSuite = suite{
	name: "goroutines",
	scenarios: append(bySize("reference", "replies from another goroutine", fileProtocol),
		scenario{name: "reference-pipeline", about: "the same, 16 at a time", work: "reference", protocol: fileProtocol,
			params: Params{Connections: 256, Size: 64, Pipeline: 16}, headline: cpuPerRequest}),
	contenders: []Contender{
		{Work: "reference", Name: "gyre", onGyre: true, Run: gyreReference(func(r handles.Reference) io.Writer { return r })},
		{Work: "reference", Name: "gyre-wait", onGyre: true, Run: gyreReference(func(r handles.Reference) io.Writer { return waiting(r) })},
		{Work: "reference", Name: "net", Run: stdReference},
	},
}

// startReplier returns where to send the number of requests that have come.
func startReplier(w io.Writer, reply []byte, pipeline int) chan<- int {
	requests := make(chan int, pipeline)
	go func() {
		for n := range requests {
			for range n {
				_, _ = w.Write(reply) // the load notices a lost reply
			}
		}
	}()
	return requests
}

// waiting writes with back-pressure, as a net.Conn does.
type waiting handles.Reference

func (w waiting) Write(b []byte) (int, error) {
	return len(b), handles.Reference(w).WriteWait(context.Background(), b)
}

func gyreReference(writer func(handles.Reference) io.Writer) func(*Trial) error {
	return func(t *Trial) error {
		reply := servedFile(t.Size)
		return serveGyre(reactor.Options{}, func(c *net.Stream) {
			requests := startReplier(writer(c.Reference()), reply, t.Pipeline)
			c.OnData(func(b []byte) int {
				requests <- len(b) // it has room for a whole pipeline
				return len(b)
			})
			c.OnClose(func(error) { close(requests) })
		})(t)
	}
}

func stdReference(t *Trial) error {
	reply := servedFile(t.Size)
	return serveStdOn(t, ListenAddress, func(c stdnet.Conn, _ int) {
		requests := startReplier(c, reply, t.Pipeline)
		defer close(requests)
		for b := make([]byte, t.Pipeline); ; {
			n, err := c.Read(b)
			if err != nil {
				return
			}
			requests <- n
		}
	})
}
