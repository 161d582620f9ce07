package queue

import (
	"math/rand/v2"
	"testing"
)

func TestFIFOKeepsOrderAndShrinks(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var q FIFO[int]
	pushed, popped := 0, 0
	for step := 0; step < 50_000 || q.Len() > 0; step++ {
		if step < 50_000 && (q.Len() == 0 || random.IntN(3) > 0) {
			q.Push(pushed)
			pushed++
			continue
		}
		last := *q.At(q.Len() - 1)
		if first := q.Pop(); first != popped || last != pushed-1 {
			t.Fatalf("the queue runs from %d to %d, want %d to %d", first, last, popped, pushed-1)
		}
		popped++
	}
	if popped != pushed || len(q.ring) > keptCapacity {
		t.Errorf("popped %d of %d, and kept room for %d", popped, pushed, len(q.ring))
	}
}

func TestFIFOShrinksWithoutEmptying(t *testing.T) {
	for _, turned := range []int{0, 1, 30_000, 63_000, 65_535} { // so that the items lie in one piece or in two when it shrinks
		var q FIFO[int]
		next := 0
		pop := func() {
			if got := q.Pop(); got != next {
				t.Fatalf("popped %d, want %d", got, next)
			}
			next++
		}
		for i := range 60_000 + turned {
			if q.Push(i); i >= 60_000 {
				pop()
			}
		}
		for q.Len() > 2 {
			if pop(); len(q.ring) > max(16*q.Len(), keptCapacity) {
				t.Fatalf("%d items have room for %d", q.Len(), len(q.ring))
			}
		}
	}
}

func TestFIFOAllocatesNothingInASteadyState(t *testing.T) {
	for _, depth := range []struct{ least, most int }{{0, keptCapacity}, {10_000, 100_000}} {
		var q FIFO[int]
		if allocations := testing.AllocsPerRun(3, func() {
			for q.Len() < depth.most {
				q.Push(0)
			}
			for q.Len() > depth.least {
				q.Pop()
			}
		}); allocations != 0 {
			t.Errorf("going between %d and %d items takes %v allocations", depth.least, depth.most, allocations)
		}
	}
}

func BenchmarkFIFO(b *testing.B) {
	var q FIFO[*int]
	q.Push(nil)
	for range b.N {
		q.Push(q.Pop())
	}
}
