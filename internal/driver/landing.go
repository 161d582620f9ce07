package driver

import "github.com/gyre/gyre/internal/debug"

const (
	// readBytes is a socket's share of one turn.
	readBytes = 256 << 10
	// leastLanding is where the copy that a landing saves is worth a further read, for whatever follows.
	leastLanding = 16 << 10
)

// Lander is a Handler that may have a better place for input than the driver's buffer. A driver is free not to ask.
type Lander interface {
	// Landing returns that place, or nil. If the driver reads into it, Received comes next, with the start of it.
	Landing() []byte
}

// readBuffer serves the reads that a back end makes itself.
type readBuffer []byte

// place returns where the next read of s should go.
func (r *readBuffer) place(s *Socket) []byte {
	if l, ok := s.Handler.(Lander); ok {
		if b := l.Landing(); len(b) >= leastLanding {
			return b[:min(len(b), readBytes)]
		}
	}
	if *r == nil {
		*r = make([]byte, readBytes)
	}
	return *r
}

// deliver passes on what was read into a place.
func (r readBuffer) deliver(s *Socket, b []byte) {
	s.Handler.Received(b[:len(b):len(b)], nil)
	if debug.Enabled && r != nil && &b[0] == &r[0] {
		debug.Poison(b)
	}
}
