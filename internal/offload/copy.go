package offload

import (
	"math/bits"
	"slices"
	"sync"
)

// Buffers between these sizes are reused: as garbage they would bring on collections, which interrupt
// the very jobs that fill them. They are kept by size, four sizes to a doubling.
const (
	leastReused = 2 << 10
	mostReused  = 256 << 20
)

var spareBuffers [4 * 30]sync.Pool

// classOf returns the smallest class that holds size bytes, and its capacity.
func classOf(size int) (class, capacity int) {
	shift := bits.Len(uint(size-1)) - 3
	steps := (size-1)>>shift + 1 // from 5 to 8
	return 4*shift + steps, steps << shift
}

// Grow returns b with room for n more bytes. If that takes another buffer, b is recycled. Any goroutine may call it.
func Grow(b []byte, n int) []byte {
	size := len(b) + n
	if size <= cap(b) {
		return b
	}
	if size = max(size, 2*len(b)); size < leastReused || size > mostReused {
		return slices.Grow(b, n)
	}
	defer Recycle(b)
	class, capacity := classOf(size)
	if spare, ok := spareBuffers[class].Get().(*[]byte); ok {
		return append(*spare, b...)
	}
	return append(make([]byte, 0, capacity), b...)
}

// Recycle takes a buffer that nothing refers to any more. Any goroutine may call it.
func Recycle(b []byte) {
	if cap(b) >= leastReused && cap(b) <= mostReused {
		above, _ := classOf(cap(b) + 1)
		spareBuffers[above-1].Put(new(b[:0]))
	}
}

// OnCopy joins the parts now, and returns a function, to be called once, that gives the copy to use.
// The copy is valid only until use returns.
func OnCopy[T any](use func([]byte) (T, error), parts ...[]byte) func() (T, error) {
	joined := join(parts)
	return func() (T, error) {
		defer Recycle(joined)
		return use(joined)
	}
}

func join(parts [][]byte) []byte {
	joined := Grow(nil, Length(parts))
	for _, part := range parts {
		joined = append(joined, part...)
	}
	return joined
}

// Length returns the sum of the parts' lengths.
func Length(parts [][]byte) (size int) {
	for _, part := range parts {
		size += len(part)
	}
	return size
}
