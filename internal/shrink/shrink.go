// Package shrink has slices and maps give back the room that a burst made them take, which Go's own never do.
// Each copies what is left once that is a sixteenth of the room, so the cost is a fraction of what growing cost.
package shrink

import "maps"

const (
	// So many entries are not worth giving back, and with them ordinary ups and downs allocate nothing.
	keptInSlice = 4096
	keptInMap   = 1024

	slack = 16
)

// Slice returns s, or a copy if s has far more room than it uses.
func Slice[S ~[]E, E any](s S) S {
	if cap(s) <= max(keptInSlice, slack*len(s)) {
		return s
	}
	return append(make(S, 0, 2*len(s)), s...)
}

// Map is a map that shrinks. The zero value is empty. It is not safe for concurrent use.
type Map[K comparable, V any] struct {
	entries map[K]V
	peak    int
}

// Len returns the number of entries.
func (m *Map[K, V]) Len() int { return len(m.entries) }

// Get returns the value of a key, and whether it has one.
func (m *Map[K, V]) Get(key K) (value V, ok bool) {
	value, ok = m.entries[key]
	return value, ok
}

// Set adds or replaces an entry.
func (m *Map[K, V]) Set(key K, value V) {
	if m.entries == nil {
		m.entries = map[K]V{}
	}
	m.entries[key] = value
	m.peak = max(m.peak, len(m.entries))
}

// Delete removes a key's entry, if it has one.
func (m *Map[K, V]) Delete(key K) {
	delete(m.entries, key)
	if m.peak > max(keptInMap, slack*len(m.entries)) {
		// Not maps.Clone, which copies the room too.
		m.entries, m.peak = maps.Collect(maps.All(m.entries)), len(m.entries)
	}
}
