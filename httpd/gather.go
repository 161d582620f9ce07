package httpd

import (
	"github.com/gyre/gyre/httpd/internal/http1"
	"github.com/gyre/gyre/net"
)

// inPlaceBytes is how much of a body must be to come for the stream to put it straight where it is wanted.
const inPlaceBytes = 16 << 10

// gather adds a part to a body that is buffered whole.
func (r *request) gather(part []byte) {
	expected := int64(len(r.gathered.bytes())+len(part)) + r.decoder.Announced()
	if expected > int64(r.shard.MaxBodyBytes) {
		r.w.fail(errBodyTooLarge, errBodyTooLarge)
	} else if r.admit(len(part)) && len(part) > 0 {
		if r.head.Length == http1.Chunked && expected > freeBodyBytes && r.gathered.room() < len(part) {
			expected = min(4*expected, int64(r.shard.MaxBodyBytes)) // so that it moves less often
		}
		r.gathered = appendTo(r.gathered, part, int(expected))
	}
}

// admit accounts for so many more bytes, and reports whether the server has room for them.
func (r *request) admit(size int) bool {
	s, before := r.shard, len(r.gathered.bytes())
	if more := int64(before+size-freeBodyBytes) - r.charged; more > 0 {
		if r.charged += more; s.arriving.Add(more) > int64(s.MaxArrivingBytes) {
			r.w.fail(errCrowded, errCrowded)
			return false
		}
	}
	if before/strideBytes != (before+size)/strideBytes {
		r.conn.expireIn(s.BodyTimeout)
	}
	return true
}

// gatherInPlace has the stream fill the buffer's room, which saves a copy.
func (r *request) gatherInPlace() {
	stream, live := r.conn.stream.(*net.Stream)
	if !live || r.head.Length == http1.Chunked || r.decoder.Announced() < inPlaceBytes || r.w.state == ended {
		return
	}
	if r.gathered = r.gathered.grown(1, int(r.head.Length)); r.gathered.room() < inPlaceBytes {
		return // only bytes that have arrived earn more room
	}
	if r.onLanded == nil {
		r.onLanded = r.landed
	}
	r.inPlace = true
	data := r.gathered.data
	stream.ReadInto(data[len(data):min(cap(data), int(r.head.Length))], r.onLanded)
}

// landed hears that the stream has added n bytes.
func (r *request) landed(n int) {
	c := r.conn
	c.enter()
	if r.w.state != ended && r.admit(n) {
		b := r.gathered
		b.data = b.data[:len(b.data)+n]
		if r.decoder.Skip(n); r.decoder.Done() {
			r.endBody()
		} else if b.room() == 0 {
			r.gatherInPlace()
		}
	}
	if r.w.state == ended {
		r.conclude()
	}
	c.exit()
}

func (r *request) stopGathering() {
	if r.inPlace {
		r.inPlace = false
		r.conn.stream.(*net.Stream).ReadInto(nil, nil)
	}
	if r.charged > 0 {
		r.shard.arriving.Add(-r.charged)
		r.charged = 0
	}
}
