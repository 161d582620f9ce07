package buffer

// MaxChunk is the most that a Chain keeps in one piece.
const MaxChunk = 256 << 10

// Chain is a queue of bytes that stays in one piece up to MaxChunk, apart from a pinned head, so that a turn's writes
// take one send. The zero value is empty.
type Chain struct {
	// The chunks form a ring, which makes the head tail.next and the chain one word.
	tail *Chunk
}

// Head returns the oldest chunk, or nil.
func (q *Chain) Head() *Chunk {
	if q.tail == nil {
		return nil
	}
	return q.tail.next
}

// Append copies b to the back. If marked, the bytes are counted in the Marked of the chunks that take them.
func (q *Chain) Append(p *Pool, b []byte, marked bool) {
	for len(b) > 0 {
		c := q.tail
		if c == nil || c.Pinned || len(b) > c.room() {
			c = q.makeRoom(p, len(b))
		}
		n := min(len(b), c.room())
		c.data = append(c.data, b[:n]...)
		if marked {
			c.Marked += int32(n)
		}
		b = b[n:]
	}
}

// makeRoom returns a tail that has room for at least one of size bytes.
func (q *Chain) makeRoom(p *Pool, size int) *Chunk {
	old := q.tail
	switch {
	case old == nil:
		q.tail = p.get(min(size, MaxChunk))
		q.tail.next = q.tail
		return q.tail
	case old.Pinned:
	case cap(old.data) < MaxChunk:
		return p.move(old, min(max(old.Len()+size, 4*cap(old.data)), MaxChunk))
	case old.room() > 0:
		return old
	default:
		size = MaxChunk
	}
	q.tail = p.get(min(size, MaxChunk))
	q.tail.next, old.next = old.next, q.tail
	return q.tail
}

// Pop removes and returns the oldest chunk, or nil. The caller puts it back in the pool.
func (q *Chain) Pop() *Chunk {
	head := q.Head()
	if head == q.tail {
		q.tail = nil
	} else {
		q.tail.next = head.next
	}
	return head
}

// Discard empties the chain, but for a pinned head.
func (q *Chain) Discard(p *Pool) {
	var pinned *Chunk
	for c := q.Pop(); c != nil; c = q.Pop() {
		if c.Pinned {
			pinned, c.next = c, c
		} else {
			p.Put(c)
		}
	}
	q.tail = pinned
}

// Cap returns the memory that the chain holds.
func (q *Chain) Cap() int {
	total := q.tail.Cap()
	for c := q.Head(); c != q.tail; c = c.next {
		total += c.Cap()
	}
	return total
}

// Extend is Append for bytes that the caller fills in. It returns nil unless the last chunk has room for them.
func (q *Chain) Extend(size int, marked bool) []byte {
	c := q.tail
	if c == nil || c.Pinned || size > c.room() {
		return nil
	}
	if marked {
		c.Marked += int32(size)
	}
	c.data = c.data[:len(c.data)+size]
	return c.data[len(c.data)-size:]
}
