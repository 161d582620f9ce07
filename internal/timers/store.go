// Package timers orders deadlines.
//
// Timers started with the same delay fall due in the order they were started, so they form a linked run and
// only the head of each run stands in a heap. Starting, stopping or refreshing one of a million equal timeouts
// therefore takes constant time, and timers that all differ cost what a four-way heap costs.
package timers

import (
	"time"

	"github.com/gyre/gyre/internal/shrink"
)

const (
	arity    = 4
	laneBits = 8
	follower = -1 // Entry.place of a timer behind the head of its run
)

// Entry is one timer, embedded in its owner. The zero value is stopped.
type Entry[T any] struct {
	Value      T
	deadline   time.Duration
	order      uint64 // breaks ties between equal deadlines
	prev, next *Entry[T]
	place      int32 // 0 when stopped, else follower or its heap index plus one
	lane       uint8
}

// Armed reports whether e is in a store.
func (e *Entry[T]) Armed() bool { return e.place != 0 }

// Deadline returns the time that e was last added with.
func (e *Entry[T]) Deadline() time.Duration { return e.deadline }

// head repeats the deadline, so that sifting seldom has to follow the pointer.
type head[T any] struct {
	deadline time.Duration
	entry    *Entry[T]
}

func (a head[T]) before(b head[T]) bool {
	return a.deadline < b.deadline || a.deadline == b.deadline && a.entry.order < b.entry.order
}

// Store holds armed timers. The zero value is empty. It is not safe for concurrent use.
type Store[T any] struct {
	heap  []head[T]
	tails [1 << laneBits]*Entry[T] // the last timer of the newest run, by a hash of its delay
	added uint64
}

// Add arms e, which must be stopped. The delay only chooses the run to try; the deadline decides the order.
func (s *Store[T]) Add(e *Entry[T], deadline, delay time.Duration) {
	e.deadline, e.order = deadline, s.added
	s.added++
	e.lane = uint8(uint64(delay) * 0x9e3779b97f4a7c15 >> (64 - laneBits))
	tail := s.tails[e.lane]
	s.tails[e.lane] = e
	if tail != nil && tail.deadline <= deadline {
		tail.next, e.prev, e.place = e, tail, follower
		return
	}
	s.heap = append(s.heap, head[T]{})
	s.siftUp(len(s.heap)-1, head[T]{deadline, e})
}

// Latest returns the deadline of the newest timer that may have the same delay as e, unless that is e.
func (s *Store[T]) Latest(e *Entry[T]) (deadline time.Duration, ok bool) {
	if tail := s.tails[e.lane]; tail != nil && tail != e {
		return tail.deadline, true
	}
	return 0, false
}

// Remove stops e, if it is armed.
func (s *Store[T]) Remove(e *Entry[T]) {
	if e.place == 0 {
		return
	}
	if s.tails[e.lane] == e {
		s.tails[e.lane] = e.prev
	}
	if e.next != nil {
		e.next.prev = e.prev
	}
	switch {
	case e.place == follower:
		e.prev.next = e.next
	case e.next != nil:
		s.siftDown(int(e.place-1), head[T]{e.next.deadline, e.next})
	default:
		s.removeRun(int(e.place - 1))
	}
	e.prev, e.next, e.place = nil, nil, 0
}

// Next returns the earliest deadline.
func (s *Store[T]) Next() (deadline time.Duration, ok bool) {
	if len(s.heap) == 0 {
		return 0, false
	}
	return s.heap[0].deadline, true
}

// Mark returns a value that tells PopDue which timers have been added so far.
func (s *Store[T]) Mark() uint64 { return s.added }

// PopDue removes and returns the earliest timer if it is due and was added before mark, or else nil.
func (s *Store[T]) PopDue(now time.Duration, mark uint64) *Entry[T] {
	if len(s.heap) == 0 || s.heap[0].deadline > now || s.heap[0].entry.order >= mark {
		return nil
	}
	e := s.heap[0].entry
	s.Remove(e)
	return e
}

func (s *Store[T]) removeRun(i int) {
	n := len(s.heap) - 1
	last := s.heap[n]
	s.heap[n] = head[T]{}
	s.heap = s.heap[:n]
	switch {
	case i == n:
	case i > 0 && last.before(s.heap[(i-1)/arity]):
		s.siftUp(i, last)
	default:
		s.siftDown(i, last)
	}
	s.heap = shrink.Slice(s.heap)
}

func (s *Store[T]) put(i int, h head[T]) {
	s.heap[i] = h
	h.entry.place = int32(i + 1)
}

func (s *Store[T]) siftUp(i int, h head[T]) {
	for i > 0 {
		parent := (i - 1) / arity
		if !h.before(s.heap[parent]) {
			break
		}
		s.put(i, s.heap[parent])
		i = parent
	}
	s.put(i, h)
}

func (s *Store[T]) siftDown(i int, h head[T]) {
	for {
		first := i*arity + 1
		if first >= len(s.heap) {
			break
		}
		least := first
		for child := first + 1; child < min(first+arity, len(s.heap)); child++ {
			if s.heap[child].before(s.heap[least]) {
				least = child
			}
		}
		if !s.heap[least].before(h) {
			break
		}
		s.put(i, s.heap[least])
		i = least
	}
	s.put(i, h)
}
