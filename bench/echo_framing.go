package bench

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	stdnet "net"

	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// In framingSuite each request is cut into pieces of random lengths, which the server echoes one by one.
var framingSuite = suite{
	name: "framing",
	scenarios: []scenario{
		{name: "lines", about: "OnLine beside bufio, up to 200 B", work: "online", protocol: inPieces(200, endLine),
			params: Params{Connections: 64, Size: 10_007}, headline: cpuPerRequest},
		{name: "lines-long", about: "the same, up to 60 kB", work: "online", protocol: inPieces(60_000, endLine),
			params: Params{Connections: 16, Size: 300_007}, headline: cpuPerRequest},
		{name: "frames", about: "OnFrame beside bufio, up to 200 B", work: "onframe", protocol: inPieces(200, prefixFrame),
			params: Params{Connections: 64, Size: 10_007}, headline: cpuPerRequest},
		{name: "frames-long", about: "the same, up to 3 MB", work: "onframe", protocol: inPieces(3_000_000, prefixFrame),
			params: Params{Connections: 4, Size: 5_000_011}, headline: cpuPerRequest},
	},
	contenders: []Contender{
		{Work: "online", Name: "gyre", onGyre: true, Run: serveGyre(reactor.Options{}, gyreOnLine)},
		{Work: "online", Name: "bufio", Run: serveStd(stdLines)},
		{Work: "onframe", Name: "gyre", onGyre: true, Run: serveGyre(reactor.Options{}, gyreOnFrame)},
		{Work: "onframe", Name: "bufio", Run: serveStd(stdFrames)},
	},
}

const (
	prefixBytes = 4
	// piecedPeriod is how many different requests there are.
	piecedPeriod = 5
)

func endLine(piece []byte)     { piece[len(piece)-1] = '\n' }
func prefixFrame(piece []byte) { binary.BigEndian.PutUint32(piece, uint32(len(piece)-prefixBytes)) }

// inPieces cuts at the same places in every round, so that contenders have the same work.
func inPieces(longest int, frame func(piece []byte)) protocol {
	return func(t target) (func(int) conversation, error) {
		if t.Size < prefixBytes {
			return nil, errors.New("a request is at least 4 bytes")
		}
		period, lengths := randomLetters(piecedPeriod*t.Size), rand.New(rand.NewPCG(1, 2))
		for i := range piecedPeriod {
			for rest := period[i*t.Size:][:t.Size]; len(rest) > 0; {
				n := prefixBytes + lengths.IntN(longest-2*prefixBytes)
				if len(rest)-n < prefixBytes {
					n = len(rest)
				}
				frame(rest[:n])
				rest = rest[n:]
			}
		}
		return newScript(period, t.Size, t.Params).conversation, nil
	}
}

func gyreOnLine(c *net.Stream) {
	end := []byte("\n")
	c.OnLine(net.Lines{}, func(line []byte) { c.Writev(line, end) })
}

func gyreOnFrame(c *net.Stream) {
	c.OnFrame(net.Frames{}, func(message []byte) { _ = c.WriteFrame(net.Frames{}, message) }) // a failure closes c
}

// stdFrames reads each message whole, into a buffer that it keeps.
func stdFrames(c stdnet.Conn, batchBytes int) {
	r := bufio.NewReaderSize(c, stdBufferSize(batchBytes))
	w := bufio.NewWriterSize(c, stdBufferSize(batchBytes))
	for frame := make([]byte, max(batchBytes, prefixBytes)); ; {
		if _, err := io.ReadFull(r, frame[:prefixBytes]); err != nil {
			return
		}
		end := prefixBytes + int(binary.BigEndian.Uint32(frame))
		if end < prefixBytes || end > len(frame) {
			return
		}
		if _, err := io.ReadFull(r, frame[prefixBytes:end]); err != nil {
			return
		}
		_, _ = w.Write(frame[:end]) // Flush reports a failure
		if r.Buffered() == 0 && w.Flush() != nil {
			return
		}
	}
}
