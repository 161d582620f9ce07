package handles

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
)

// Lines describes input made of lines. The zero value is the default.
type Lines struct {
	// Limit is the longest line, without its end. A longer one closes the stream with [ErrReadLimit]. The default is 64 KiB.
	Limit int
	// Owned gives the callback a copy that it may keep.
	Owned bool
}

// OnLine sets a data callback that calls fn with each line, less its LF or CRLF. Unless Owned, the line is valid only during the call.
// A last line with no end may have been cut short, so it goes to OnEnd and not to fn.
func (s *Stream) OnLine(format Lines, fn func(line []byte)) {
	limit := sizeOr(format.Limit, 64<<10)
	s.AllowInput(limit + len("\r"))
	scanned := 0 // what was searched in vain, so that a line that comes in pieces is searched once
	s.OnData(func(b []byte) int {
		end := bytes.IndexByte(b[scanned:], '\n')
		if end >= 0 {
			end, scanned = scanned+end, 0
		} else {
			end, scanned = len(b), len(b)
		}
		line := b[:end]
		if end > 0 && line[end-1] == '\r' {
			line = line[:end-1]
		}
		if len(line) > limit {
			s.closeWith(fmt.Errorf("%w: a line is longer than %d bytes", ErrReadLimit, limit))
			return 0
		}
		if end == len(b) {
			return 0
		}
		fn(lend(line, format.Owned))
		return end + 1
	})
}

// Frames describes messages that each follow their length, which does not count itself. The zero value is the default.
type Frames struct {
	// Prefix is the size of the length, from 1 to 8 bytes. The default is 4.
	Prefix int
	// LittleEndian puts the length's low byte first.
	LittleEndian bool
	// Limit is the longest message. The length of a longer one closes the stream with [ErrReadLimit]. The default is 4 MiB.
	Limit int
	// Owned gives the callback a copy that it may keep.
	Owned bool
}

func (f Frames) prefix() int {
	if f.Prefix < 0 || f.Prefix > 8 {
		panic(fmt.Sprintf("gyre: a length prefix of %d bytes: want 1 to 8", f.Prefix))
	}
	return cmp.Or(f.Prefix, 4)
}

// OnFrame sets a data callback that calls fn with each message. Unless Owned, the message is valid only during the call.
func (s *Stream) OnFrame(format Frames, fn func(message []byte)) {
	prefix, limit := format.prefix(), sizeOr(format.Limit, 4<<20)
	s.AllowInput(prefix + limit)
	s.OnData(func(b []byte) int {
		if len(b) < prefix {
			return 0
		}
		var size uint64
		for i, digit := range b[:prefix] {
			if format.LittleEndian {
				size |= uint64(digit) << (8 * i)
			} else {
				size = size<<8 | uint64(digit)
			}
		}
		if size > uint64(limit) {
			s.closeWith(fmt.Errorf("%w: a message of %d bytes is longer than %d", ErrReadLimit, size, limit))
			return 0
		}
		end := prefix + int(size)
		if len(b) < end {
			s.Expect(end)
			return 0
		}
		fn(lend(b[prefix:end], format.Owned))
		return end
	})
}

// WriteFrame is Write with the message's length in front. A message that the prefix cannot describe aborts the stream.
func (s *Stream) WriteFrame(format Frames, message []byte) error {
	prefix, size := format.prefix(), uint64(len(message))
	if size>>(8*prefix) != 0 {
		s.checkOwner()
		err := fmt.Errorf("%w: the length %d does not fit in %d bytes", ErrWriteLimit, size, prefix)
		s.abort(err)
		return err
	}
	var digits [8]byte
	length := binary.BigEndian.AppendUint64(digits[:0], size)[8-prefix:]
	if format.LittleEndian {
		length = binary.LittleEndian.AppendUint64(digits[:0], size)[:prefix]
	}
	_, err := s.Writev(length, message)
	return err
}

// AllowInput raises the stream's ReadLimit to size, if it is lower, for a protocol that has a limit of its own.
func (s *Stream) AllowInput(size int) {
	if s.checkOwner(); size > s.readLimit() {
		s.warm().readLimit = int32(min(size, maxLimit+maxLimit/2))
	}
}

func lend(b []byte, owned bool) []byte {
	if owned {
		return bytes.Clone(b)
	}
	return b[:len(b):len(b)] // so that an append cannot overwrite the next message
}
