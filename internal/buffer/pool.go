// Package buffer holds the memory behind a loop's write queues and unconsumed input.
// A stream borrows it only while bytes wait, so an idle connection holds none.
package buffer

import (
	"math/bits"
	"sync"

	"github.com/gyre/gyre/internal/debug"
)

const (
	minShift = 8
	classes  = 32 - minShift
	// cacheBytes bounds what one loop keeps for itself. The rest goes where the collector can take it.
	cacheBytes = 4 << 20
)

var spare [classes]sync.Pool

// Chunk is a run of bytes that is consumed from the front and filled at the back.
type Chunk struct {
	data  []byte
	start int
	next  *Chunk
	// Marked counts the bytes that were appended to a Chain as marked.
	Marked int32
	// Pinned chunks are being read by the kernel: a Chain neither moves nor extends them.
	Pinned bool
}

// Bytes returns what has not been consumed.
func (c *Chunk) Bytes() []byte { return c.data[c.start:] }

// Len returns how much has not been consumed. A nil chunk is empty.
func (c *Chunk) Len() int {
	if c == nil {
		return 0
	}
	return len(c.data) - c.start
}

// Cap returns the memory that the chunk holds. A nil chunk holds none.
func (c *Chunk) Cap() int {
	if c == nil {
		return 0
	}
	return cap(c.data)
}

// Consume drops n bytes from the front.
func (c *Chunk) Consume(n int) { c.start += n }

func (c *Chunk) room() int { return cap(c.data) - len(c.data) }

// Pool lends chunks on one loop. The zero value is ready.
type Pool struct {
	free   [classes]*Chunk
	cached int
	lent   int
}

// Lent returns the capacity of the chunks that have not come back.
func (p *Pool) Lent() int { return p.lent }

func classOf(size int) int { return bits.Len(uint(max(size, 1)-1) >> minShift) }

func (p *Pool) get(size int) *Chunk {
	class := classOf(size)
	c := p.free[class]
	if c != nil {
		p.free[class], c.next = c.next, nil
		p.cached -= cap(c.data)
	} else if c, _ = spare[class].Get().(*Chunk); c == nil {
		c = &Chunk{data: make([]byte, 0, 1<<(minShift+class))}
	}
	p.lent += cap(c.data)
	return c
}

// Put takes a chunk back. It accepts nil.
func (p *Pool) Put(c *Chunk) {
	if c == nil {
		return
	}
	debug.Poison(c.data)
	size := cap(c.data)
	class := classOf(size)
	p.lent -= size
	c.data, c.start, c.Marked, c.Pinned = c.data[:0], 0, 0, false
	if p.cached+size > cacheBytes {
		c.next = nil
		spare[class].Put(c)
		return
	}
	p.cached += size
	c.next, p.free[class] = p.free[class], c
}

// Append adds b to c, which may be nil, and returns the chunk that now holds both in one piece.
// The cost is amortised to the length of b.
func (p *Pool) Append(c *Chunk, b []byte) *Chunk {
	if c == nil {
		c = p.get(len(b))
	} else if len(b) > c.room() {
		// Half as much again as is moved, or a nearly full window would move on every call.
		c = p.move(c, c.Len()+max(len(b), c.Len()/2))
	}
	c.data = append(c.data, b...)
	return c
}

// Trim returns a chunk with c's bytes that is not much larger than they need, or nil if there are none.
func (p *Pool) Trim(c *Chunk) *Chunk {
	switch n := c.Len(); {
	case n == 0:
		p.Put(c)
		return nil
	case cap(c.data) > max(8*n, 4096):
		return p.move(c, n)
	}
	return c
}

// move gives c other memory and returns it, so that it keeps its place in a Chain.
func (p *Pool) move(c *Chunk, size int) *Chunk {
	other := p.get(size)
	c.data, other.data, c.start = append(other.data, c.Bytes()...), c.data, 0
	p.Put(other)
	return c
}
