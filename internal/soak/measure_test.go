package soak_test

import (
	"cmp"
	"flag"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
)

var patience = flag.Duration("soak.patience", looptest.Patience, "how long memory may take to come back")

// A footprint is what the process holds.
type footprint struct {
	descriptors, goroutines, heap int
	withWorkers                   bool           // whether the pool's count among the goroutines
	places                        map[string]int // the heap, by where it was allocated
}

func measure(withWorkers bool) footprint {
	return footprint{looptest.OpenDescriptors(), len(goroutines(withWorkers)), liveHeap(), withWorkers, heapByPlace()}
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func goroutines(withWorkers bool) []string {
	all := make([]byte, 1<<20)
	return slices.DeleteFunc(strings.Split(string(all[:runtime.Stack(all, true)]), "\n\n"), func(stack string) bool {
		return !withWorkers && strings.Contains(stack, "panjf2000/ants")
	})
}

// awaitReturn waits until the process holds no more than it did, but for an allowance of heap.
func awaitReturn(t *looptest.Env, before footprint, when string, allowance int) {
	t.Helper()
	now := measure(before.withWorkers)
	for start := time.Now(); now.descriptors > before.descriptors || now.goroutines > before.goroutines || now.heap > before.heap+allowance; {
		if time.Since(start) > *patience {
			t.Errorf("%s: not back at the baseline, with %d KiB of heap allowed\n%s", when, allowance>>10, now.growthSince(before))
			if now.goroutines > before.goroutines {
				t.Log(strings.Join(goroutines(before.withWorkers), "\n\n"))
			}
			break
		}
		time.Sleep(min(10*time.Millisecond+time.Since(start)/4, time.Second))
		now = measure(before.withWorkers)
	}
	if runtime.MemProfileRate == 1 {
		t.Logf("%s:\n%s", when, now.growthSince(before))
	}
	t.Logf("%s: descriptors %+d, goroutines %+d, heap %+d KiB", when,
		now.descriptors-before.descriptors, now.goroutines-before.goroutines, (now.heap-before.heap)>>10)
}

// heapByPlace is an estimate from samples, or exact with -memprofilerate 1.
func heapByPlace() map[string]int {
	count, _ := runtime.MemProfile(nil, false)
	records := make([]runtime.MemProfileRecord, count+256)
	count, _ = runtime.MemProfile(records, false)
	sizes := map[string]int{}
	for _, record := range records[:min(count, len(records))] {
		var callers []string
		for frames, more := runtime.CallersFrames(record.Stack()), true; more && len(callers) < 3; {
			var frame runtime.Frame
			if frame, more = frames.Next(); strings.Contains(frame.Function, "/gyre/") {
				callers = append(callers, fmt.Sprint(frame.Function[strings.LastIndex(frame.Function, "/")+1:], ":", frame.Line))
			}
		}
		chance := 1 - math.Exp(-float64(record.AllocBytes/max(record.AllocObjects, 1)+1)/float64(runtime.MemProfileRate))
		sizes[strings.Join(callers, " < ")] += int(float64(record.InUseBytes()) / chance)
	}
	return sizes
}

func (f footprint) growthSince(before footprint) string {
	sizes := map[string]int{}
	for place, size := range f.places {
		sizes[place] = size - before.places[place]
	}
	var lines strings.Builder
	places := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) })
	for _, place := range places[:min(len(places), 12)] {
		fmt.Fprintf(&lines, "%6d KiB %s\n", sizes[place]>>10, cmp.Or(place, "outside Gyre"))
	}
	return lines.String()
}

// fillBufferCaches tops up each loop's spare buffers to their bound of 4 MiB. With that done before both readings,
// the allowance can be small enough to show a leak.
func fillBufferCaches(t *looptest.Env, g *looptest.Running) {
	const piece = 8 << 10
	for _, l := range g.Loops() {
		var listener *net.Listener
		var err error
		closed := make(chan struct{}, 2)
		t.On(l, func() {
			listener, err = net.Listen(l, "tcp", loopback, func(c *net.Stream) {
				c.OnLine(net.Lines{}, func([]byte) {
					for range 1 + 4<<20/piece {
						c.Reserve().Write(content(0, piece)) // each but the first waits in a buffer of its own
					}
					c.Abort()
					listener.Close()
				})
				c.OnClose(func(error) { closed <- struct{}{} })
				listener.OnClose(func() { closed <- struct{}{} })
			})
		})
		t.Must(err)
		t.Must(endpoint{addr: listener.Addr()}.session(func(c client) error {
			t.Send(c, "\n")
			looptest.Await(t, closed)
			looptest.Await(t, closed)
			return nil
		}))
	}
}

func awaitConnections(t *looptest.Env, g *looptest.Running, count int) {
	t.Helper()
	t.Eventually(fmt.Sprint(count, " connections are open, and hold no buffer"), func() bool {
		stats := g.Stats()
		return stats.Connections == int64(count) && stats.BufferedBytes == 0
	})
}
