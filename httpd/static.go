package httpd

import (
	"cmp"

	"github.com/gyre/gyre/net"
)

// pieceBytes is how much of a large body the stream gets at a time. It copies what the kernel does not take,
// while smaller pieces cost the kernel more for each byte.
func (s *shard) pieceBytes() int { return max(min(1<<20, s.ListenOptions.WriteLimit/4), 1) }

// SendStatic is [Response.Send] for a body that is never changed afterwards, such as an embedded file.
// A large one is sent from where it lies as the client takes it, so a slow client costs a copy of 1 MiB at most.
func (res Response) SendStatic(status int, contentType string, body []byte) {
	w := res.resolve()
	res.SetStatus(status)
	if len(body) <= w.request.shard.pieceBytes() || !w.canSendInPieces() {
		send(w, status, contentType, body)
		return
	}
	if contentType != "" && !w.header.HasType {
		res.AddHeader("Content-Type", contentType)
	}
	w.header.Length, w.header.HasLength = int64(len(body)), true
	w.request.keep()
	if res.Flush() == nil {
		w.state = pumping
		w.pump(body, func(err error) {
			if w.state != ended {
				w.finish(err)
			}
		})
	}
}

func (w *response) canSendInPieces() bool {
	return w.state == composing && w.body == nil && !w.hasTrailer() && !w.header.HasLength
}

// waitingBytes are queued behind a full socket, so that AfterSent tells when it has room.
const waitingBytes = 8 << 10

// offer lets the kernel take all it can of a long body that needs no framing, and returns how much that was.
func (w *response) offer(rest []byte) int {
	c := w.request.conn
	stream, live := c.stream.(*net.Stream)
	if !live || w.chunked || w.bodiless || len(rest) <= c.shard.pieceBytes() || len(c.scratch()) > 0 {
		return 0
	}
	return stream.TryWrite(rest)
}

// pump sends the next part of a streaming response at the client's pace. Done may run before it returns.
func (w *response) pump(rest []byte, done func(error)) {
	c := w.request.conn
	for filled := false; len(rest) > 0 && w.err == nil && !filled && !c.stream.Full(); {
		piece := c.shard.pieceBytes()
		if n := w.offer(rest); n > 0 {
			rest, w.written = rest[n:], w.written+int64(n)
			filled, piece = true, min(piece, waitingBytes)
		}
		n := min(len(rest), piece)
		if sendPart(w, c.scratch(), rest[:n]) == nil {
			rest, w.written = rest[n:], w.written+int64(n)
		}
	}
	if w.err != nil || len(rest) == 0 && (w.state == pumping || !c.stream.Full()) {
		done(w.err)
		return
	}
	c.stream.AfterSent(func(err error) {
		if w.err == nil && (err != nil || c.stream.Full()) { // with nothing queued, only a closing stream is full
			w.finish(cmp.Or(disconnected(err), ErrDisconnected))
		}
		w.pump(rest, done)
	})
}
