// Package queue holds the first-in, first-out queue that a loop's phases share.
package queue

// keptCapacity is the most that a nearly empty queue holds on to after a burst.
const keptCapacity = 4096

// FIFO is a ring that grows and shrinks as needed. The zero value is empty. It is not safe for concurrent use.
type FIFO[T any] struct {
	ring       []T // its length is zero or a power of two
	head, size int
}

// Len returns the number of items waiting.
func (q *FIFO[T]) Len() int { return q.size }

// Push adds v at the back.
func (q *FIFO[T]) Push(v T) {
	if q.size == len(q.ring) {
		q.resize()
	}
	q.ring[(q.head+q.size)&(len(q.ring)-1)] = v
	q.size++
}

// Pop removes the front item. The queue must not be empty.
func (q *FIFO[T]) Pop() (v T) {
	v, q.ring[q.head], q.head = q.ring[q.head], v, (q.head+1)&(len(q.ring)-1)
	q.size--
	// A large ring shrinks when a sixteenth is in use, since a trickle may never let it empty.
	// Its length is even, so one comparison tests both. As written, Pop just fits the inliner's budget.
	if len(q.ring) == max(16*q.size, keptCapacity+1) {
		q.resize()
	}
	return
}

// At returns the item i places from the front. The pointer is valid until the next Push or Pop.
func (q *FIFO[T]) At(i int) *T { return &q.ring[(q.head+i)&(len(q.ring)-1)] }

// resize leaves the ring half full. The size must be zero or a power of two.
func (q *FIFO[T]) resize() {
	ring := make([]T, max(4, 2*q.size))
	copy(ring[copy(ring, q.ring[q.head:]):], q.ring[:q.head])
	q.ring, q.head = ring, 0
}
