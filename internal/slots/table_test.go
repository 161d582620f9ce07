package slots

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTableFindsItsEntriesAndKeepsOnlyTheirPages(t *testing.T) {
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		var table Table[uint32] // each entry holds its own slot
		var live []*uint32
		peak := 0
		for range 12 {
			target := random.IntN(1 << random.IntN(14))
			for peak = max(peak, target); len(live) < target; {
				v := new(uint32)
				*v = table.Add(v)
				live = append(live, v)
			}
			random.Shuffle(len(live), func(i, j int) { live[i], live[j] = live[j], live[i] })
			for _, v := range live[target:] {
				if table.Remove(*v); table.Get(*v) != nil {
					t.Fatalf("seed %d: slot %d is still taken", seed, *v)
				}
			}
			live = live[:target]
			needed := make([]bool, len(table.pages))
			for _, v := range live {
				if needed[*v/pageSize] = true; table.Get(*v) != v {
					t.Fatalf("seed %d: slot %d has lost its entry", seed, *v)
				}
			}
			if !slices.EqualFunc(needed, table.pages, func(needed bool, p *page[uint32]) bool { return needed == (p != nil) }) {
				t.Fatalf("seed %d: an empty page is kept", seed)
			}
			if all := slices.Collect(table.All()); len(all) != len(live) || len(table.pages) > peak/pageSize+1 {
				t.Fatalf("seed %d: All gave %d of %d, and a peak of %d took %d pages", seed, len(all), len(live), peak, len(table.pages))
			}
		}
	}
}

func TestEntriesMayGoDuringAVisit(t *testing.T) {
	var table Table[uint32]
	for range 3 * pageSize {
		v := new(uint32)
		*v = table.Add(v)
	}
	visits := 0
	for v := range table.All() {
		table.Remove(*v)
		table.Remove(*v + 1)
		visits++
	}
	if visits != 3*pageSize/2 {
		t.Errorf("%d visits, want one for each pair", visits)
	}
}

func TestChurnAtThePagesEdgeAllocatesNothing(t *testing.T) {
	var table Table[int]
	v := new(int)
	for range pageSize {
		table.Add(v)
	}
	if allocations := testing.AllocsPerRun(100, func() { table.Remove(table.Add(v)) }); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}
