// Package chance is the heart of a simulation: its clock, its queue of events, its seeded choices and its trace.
package chance

import (
	"container/heap"
	"math/bits"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

// Fault is a set of kinds of fault. Package sim describes them.
type Fault uint

// The kinds.
const (
	ShortIO Fault = 1 << iota
	Delays
	Reordering
	LateData
	CancelRaces
	FullBuffers
	NoDescriptors
	Resets
	DatagramLoss

	kinds = iota
	All   = Fault(1<<kinds - 1)
)

// highestRates are the shares of its opportunities that each kind takes in its worst seeds.
var highestRates = [kinds]float64{0.8, 0.5, 1, 1, 1, 0.3, 0.2, 0.02, 0.3}

var names = [kinds]string{"short I/O", "delay", "reordering", "late data", "cancel race", "full buffers", "no descriptors", "reset", "datagram loss"}

// Engine decides what happens, and when. Only Now and Advance may be called from any goroutine.
type Engine struct {
	*rand.Rand
	Trace
	// Allowed is the kinds that may strike.
	Allowed Fault

	now      atomic.Int64
	rates    [kinds]float64
	injected [kinds]int
	events   agenda
	serial   uint64
}

// New gives each kind of fault a rate of its own, often zero: a fault that is always there hides those that need calm.
func New(seed uint64, allowed Fault) *Engine {
	e := &Engine{Rand: Stream(seed, 0), Allowed: allowed}
	for i, highest := range highestRates {
		e.rates[i] = highest * [...]float64{0, 0.05, 0.3, 1}[e.IntN(4)]
	}
	return e
}

// Stream returns one of a seed's independent generators. Neighbouring seeds give unrelated ones.
func Stream(seed uint64, number byte) *rand.Rand {
	key := [32]byte{8: number}
	for i := range 8 {
		key[i] = byte(seed >> (8 * i))
	}
	return rand.New(rand.NewChaCha8(key))
}

// Strikes reports whether a fault of one kind takes this opportunity.
func (e *Engine) Strikes(kind Fault) bool {
	i := bits.TrailingZeros(uint(kind))
	if e.Allowed&kind == 0 || e.rates[i] == 0 || e.Float64() >= e.rates[i] {
		return false
	}
	e.injected[i]++
	if kind >= NoDescriptors { // the others show in what follows
		e.Note(e.Now(), "fault: "+names[i])
	}
	return true
}

// Injected returns how many faults of the given kinds have struck.
func (e *Engine) Injected(set Fault) (count int) {
	for i, n := range e.injected {
		if set&(1<<i) != 0 {
			count += n
		}
	}
	return count
}

// Cut returns n, or under ShortIO perhaps less, but at least 1. Pieces of every order of size are equally likely.
func (e *Engine) Cut(n int) int {
	if n <= 1 || !e.Strikes(ShortIO) {
		return n
	}
	return 1 + e.IntN(max((n-1)>>e.IntN(bits.Len(uint(n))), 1))
}

// Lag returns zero, or under Delays perhaps up to 2 ms, and now and then up to 200 ms.
func (e *Engine) Lag() time.Duration {
	if !e.Strikes(Delays) {
		return 0
	}
	if e.IntN(32) == 0 {
		return e.Within(200 * time.Millisecond)
	}
	return e.Within(2 * time.Millisecond)
}

// Within returns a whole number of microseconds, from one to limit.
func (e *Engine) Within(limit time.Duration) time.Duration {
	return time.Duration(1+e.Int64N(limit.Microseconds())) * time.Microsecond
}

// Now returns the time since the start.
func (e *Engine) Now() time.Duration { return time.Duration(e.now.Load()) }

// Advance moves the clock on.
func (e *Engine) Advance(d time.Duration) { e.now.Add(int64(max(d, 0))) }

// After has RunDue call fn once the delay has passed. Events of one instant keep their order.
func (e *Engine) After(delay time.Duration, fn func()) {
	e.serial++
	e.events = append(e.events, event{e.Now() + delay, e.serial, fn})
	heap.Fix(&e.events, len(e.events)-1)
}

// Next returns the time until the next event, if there is one.
func (e *Engine) Next() (time.Duration, bool) {
	if len(e.events) == 0 {
		return 0, false
	}
	return max(e.events[0].at-e.Now(), 0), true
}

// RunDue runs the events whose time has come, but not those that they add, and reports whether there were any.
func (e *Engine) RunDue() (ran bool) {
	for newest := e.serial; len(e.events) > 0 && e.events[0].at <= e.Now() && e.events[0].serial <= newest; ran = true {
		fn := e.events[0].fn
		heap.Pop(&e.events)
		fn()
	}
	return ran
}

type event struct {
	at     time.Duration
	serial uint64
	fn     func()
}

type agenda []event

func (a *agenda) Len() int      { return len(*a) }
func (a *agenda) Swap(i, j int) { (*a)[i], (*a)[j] = (*a)[j], (*a)[i] }
func (a *agenda) Push(x any)    { *a = append(*a, x.(event)) }

func (a *agenda) Less(i, j int) bool {
	x, y := &(*a)[i], &(*a)[j]
	return x.at < y.at || x.at == y.at && x.serial < y.serial
}

// Pop returns nothing, which saves an allocation. The caller has looked already.
func (a *agenda) Pop() any {
	last := len(*a) - 1
	(*a)[last], *a = event{}, (*a)[:last]
	return nil
}
