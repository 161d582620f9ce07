package pool

import (
	"sync/atomic"

	"github.com/gyre/gyre/internal/sys"
)

// parking is where workers sleep. One on the semaphore wakes at once. One on the channel wakes when its waker blocks, or
// some 50 µs later, and so finds a batch where the other would outrun a stream of quick jobs and sleep between any two.
type parking struct {
	prompt   *sys.Semaphore
	leisure  chan struct{}
	atEase   atomic.Int32 // how many are bound for the channel, and have no token yet
	retiring atomic.Int32 // how many of those woken are to end
}

func newParking() parking {
	return parking{prompt: sys.NewSemaphore(MaxSize), leisure: make(chan struct{}, MaxSize)}
}

// wait has the caller counted as parked by announce, and sleeps. It reports whether to work, rather than retire.
func (p *parking) wait(unhurried bool, announce func()) bool {
	if unhurried {
		p.atEase.Add(1)
		announce()
		<-p.leisure
	} else {
		announce()
		p.prompt.Take()
	}
	return !takeOne(&p.retiring)
}

// wakeOne is for whoever has taken a worker from the count of those parked.
func (p *parking) wakeOne() {
	if takeOne(&p.atEase) {
		p.leisure <- struct{}{}
	} else {
		p.prompt.Give()
	}
}

func (p *parking) retireOne() {
	p.retiring.Add(1)
	p.wakeOne()
}

func takeOne(count *atomic.Int32) bool {
	for n := count.Load(); n > 0; n = count.Load() {
		if count.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}
