// Package slots numbers objects, so that the kernel can name one without holding a pointer.
package slots

import "iter"

const pageSize = 512

// Table maps small reused numbers to pointers. It grows a page at a time, so growth leaves no garbage,
// and lets go of a page that has emptied. The zero value is empty. It is not safe for concurrent use.
type Table[T any] struct {
	pages []*page[T] // nil where one has emptied
	roomy []uint32   // the pages that are not full; the last is filled first, which lets the others drain
	spare *page[T]   // the latest to empty, so that an entry that comes and goes allocates nothing
}

type page[T any] struct {
	entries [pageSize]*T
	free    [pageSize]uint16 // from used on, the indexes of the empty entries
	used    int
}

// Add stores v and returns its slot.
func (t *Table[T]) Add(v *T) uint32 {
	if len(t.roomy) == 0 {
		t.roomy, t.pages = append(t.roomy, uint32(len(t.pages))), append(t.pages, nil)
	}
	number := t.roomy[len(t.roomy)-1]
	if t.pages[number] == nil {
		t.pages[number] = t.emptyPage()
	}
	p := t.pages[number]
	index := p.free[p.used]
	p.entries[index] = v
	if p.used++; p.used == pageSize {
		t.roomy = t.roomy[:len(t.roomy)-1]
	}
	return number*pageSize + uint32(index)
}

func (t *Table[T]) emptyPage() (p *page[T]) {
	if p, t.spare = t.spare, nil; p == nil {
		p = new(page[T])
		for i := range p.free {
			p.free[i] = uint16(i)
		}
	}
	return p
}

// Get returns what a slot that Add once returned holds now, or nil.
func (t *Table[T]) Get(slot uint32) *T {
	if p := t.pages[slot/pageSize]; p != nil {
		return p.entries[slot%pageSize]
	}
	return nil
}

// Remove empties a slot, for Add to reuse.
func (t *Table[T]) Remove(slot uint32) {
	number, index := slot/pageSize, slot%pageSize
	p := t.pages[number]
	if p.used == pageSize {
		t.roomy = append(t.roomy, number)
	}
	p.used--
	p.entries[index], p.free[p.used] = nil, uint16(index)
	if p.used == 0 {
		t.pages[number], t.spare = nil, p
	}
}

// All visits every entry. The table may change meanwhile; an entry added then may or may not be visited.
func (t *Table[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for number := range len(t.pages) {
			for index := 0; index < pageSize && t.pages[number] != nil; index++ {
				if v := t.pages[number].entries[index]; v != nil && !yield(v) {
					return
				}
			}
		}
	}
}
