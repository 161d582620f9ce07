package httpd

import (
	"math/bits"
	"sync"
)

// A buffer is pooled memory for a body. A nil buffer is empty.
type buffer struct {
	data []byte
	next *buffer // in a delivery
}

const (
	smallestBuffer = 4 << 10
	// trust is how many times what has arrived may be set aside for what is expected.
	trust = 32
)

// spareBuffers[i] holds buffers of smallestBuffer << i bytes.
var spareBuffers [bits.UintSize]sync.Pool

func bufferClass(size int) int { return bits.Len(uint(max(size, 1)-1) / smallestBuffer) }

func (b *buffer) bytes() []byte {
	if b == nil {
		return nil
	}
	return b.data
}

func (b *buffer) room() int { return cap(b.bytes()) - len(b.bytes()) }

// grown returns a buffer with b's bytes and room for more. The caller may expect to reach a larger size,
// but a client's promise alone earns no fresh memory: that stays in proportion to what has arrived.
func (b *buffer) grown(more, expected int) *buffer {
	need := len(b.bytes()) + more
	if b != nil && need <= cap(b.data) {
		return b
	}
	for expected/trust > need {
		expected /= trust // so that the last move, which is the largest, is small
	}
	class := bufferClass(max(need, expected))
	larger, _ := spareBuffers[class].Get().(*buffer)
	if larger == nil {
		larger = &buffer{data: make([]byte, 0, smallestBuffer<<class)}
	}
	larger.data = append(larger.data, b.bytes()...)
	b.release()
	return larger
}

func appendTo[T string | []byte](b *buffer, more T, expected int) *buffer {
	b = b.grown(len(more), expected)
	b.data = append(b.data, more...)
	return b
}

func (b *buffer) release() {
	if b != nil {
		poison(b.data)
		b.data, b.next = b.data[:0], nil
		spareBuffers[bufferClass(cap(b.data))].Put(b)
	}
}

// poison spoils lent memory in -race builds, so that a handler that keeps it fails in its tests.
func poison(b []byte) {
	if raceEnabled {
		for i := range b {
			b[i] = 0xdb
		}
	}
}
