package buffer

// Spare returns the room behind c's bytes, so that a read can land there. Extend then counts it in.
func (c *Chunk) Spare() []byte { return c.data[len(c.data):cap(c.data)] }

// Extend adds the first n bytes of Spare to the chunk.
func (c *Chunk) Extend(n int) { c.data = c.data[:len(c.data)+n] }

// Reserve returns a chunk that has the bytes of c, which may be nil, and can grow to size without moving.
func (p *Pool) Reserve(c *Chunk, size int) *Chunk {
	switch {
	case c == nil:
		return p.get(size)
	case size > c.Len()+c.room():
		return p.move(c, size)
	}
	return c
}
