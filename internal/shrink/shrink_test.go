package shrink

import (
	"runtime"
	"testing"
)

func TestSliceKeepsItsItemsAndLittleRoom(t *testing.T) {
	s := make([]int, 100_000)
	for i := range s {
		s[i] = i
	}
	copied := 0
	for len(s) > 1 {
		before := cap(s)
		if s = Slice(s[:len(s)-1]); cap(s) != before {
			copied += len(s)
		}
		if s[len(s)-1] != len(s)-1 || cap(s) > max(keptInSlice, slack*len(s)) {
			t.Fatalf("%d items end in %d, and have room for %d", len(s), s[len(s)-1], cap(s))
		}
	}
	if copied > 10_000 {
		t.Errorf("%d items were copied", copied)
	}
}

func TestMapKeepsItsEntriesAndLittleRoom(t *testing.T) {
	const count, left = 100_000, 10
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	var m Map[int, int]
	before := live()
	for i := range count {
		m.Set(i, -i)
	}
	for i := left; i < count; i++ {
		m.Delete(i)
	}
	if held := live() - before; held > 128<<10 || m.Len() != left {
		t.Errorf("%d entries hold %d bytes", m.Len(), held)
	}
	for i := range 2 * left {
		if value, ok := m.Get(i); ok != (i < left) || ok && value != -i {
			t.Errorf("key %d gives %d, %v", i, value, ok)
		}
	}
}
