package handles

import "github.com/gyre/gyre/internal/buffer"

// spareTraffic bounds what a loop keeps after a burst.
const spareTraffic = 4 * sendsPerTurn

// traffic is the bytes that wait in a stream. It is borrowed only while there are some; otherwise the stream
// shares its hub's quiet one, which stays zero. That saves a size class of every connection's memory.
type traffic struct {
	input    *buffer.Chunk // received, and not consumed
	output   buffer.Chain
	queued   int32 // bytes in output
	answered int32 // those of them that answer input
}

func (s *Stream) borrowTraffic() {
	h := s.origin.hub
	if s.traffic != &h.quiet {
		return
	}
	if n := len(h.spare); n > 0 {
		s.traffic, h.spare = h.spare[n-1], h.spare[:n-1]
	} else {
		s.traffic = new(traffic)
	}
}

// returnTraffic does nothing unless the stream has fallen quiet.
func (s *Stream) returnTraffic() {
	h := s.origin.hub
	if s.input != nil || s.output.Head() != nil || s.traffic == &h.quiet {
		return
	}
	if len(h.spare) < spareTraffic {
		h.spare = append(h.spare, s.traffic)
	}
	s.traffic = &h.quiet
}

func (s *Stream) setInput(c *buffer.Chunk) {
	if c != nil {
		s.borrowTraffic()
	}
	s.input = c
	s.returnTraffic()
}

// takeHeld returns the held input, which is then the caller's to put back in the pool.
func (s *Stream) takeHeld() *buffer.Chunk {
	held := s.input
	s.setInput(nil)
	return held
}
