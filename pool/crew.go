package pool

import (
	"sync/atomic"
	"time"

	"github.com/panjf2000/ants/v2"
)

// A crew counts a pool's workers in one word, so that waking one takes no lock.
//
// At most one active worker is the scout: it has been woken, or lingers, and has
// no job yet. While there is a scout nobody wakes another worker, so a burst of
// jobs costs its submitter one wake-up. In return the scout, on giving up the
// role, looks for pending jobs and wakes the next.
type crew struct{ atomic.Int64 }

const (
	oneActive = 1       // workers that are awake or on their way
	oneParked = 1 << 20 // workers that wait for a token which nobody has claimed
	scouting  = 1 << 40
	countMask = 1<<20 - 1
)

func active(c int64) int { return int(c & countMask) }
func parked(c int64) int { return int(c >> 20 & countMask) }

// idleLife is how long a worker is kept without being needed.
const idleLife = 2 * time.Second

// wake sends out a scout, unless there is one or enough workers are active.
func (p *Pool) wake() {
	for {
		c := p.crew.Load()
		if c&scouting != 0 || active(c) >= p.Size() {
			return
		}
		if parked(c) == 0 {
			if p.crew.CompareAndSwap(c, c+oneActive+scouting) {
				go p.hire()
				return
			}
		} else if p.crew.CompareAndSwap(c, c+oneActive+scouting-oneParked) {
			p.parking.wakeOne()
			return
		}
	}
}

// change adds delta to the crew, and makes up for any wake-up that was skipped
// because of the old count.
func (p *Pool) change(delta int64) {
	p.crew.Add(delta)
	if p.pending() {
		p.wake()
	}
}

// hire starts a worker as the scout. It has a goroutine to itself, because ants
// takes a spin lock.
func (p *Pool) hire() {
	var err error
	p.mu.Lock()
	if p.ants == nil {
		if p.ants, err = ants.NewPool(p.Size(), ants.WithNonblocking(true)); err == nil {
			p.reaper = time.AfterFunc(idleLife, p.reap)
		}
	}
	workers := p.ants
	p.mu.Unlock()
	if err != nil || workers.Submit(p.work) != nil {
		// ants still counts a worker that has just retired, or the size was lowered.
		time.Sleep(50 * time.Microsecond)
		p.change(-oneActive - scouting)
	}
}

// retire ends up to n parked workers.
func (p *Pool) retire(n int) {
	for n > 0 {
		c := p.crew.Load()
		if parked(c) == 0 {
			return
		}
		if p.crew.CompareAndSwap(c, c-oneParked) {
			p.parking.retireOne()
			n--
		}
	}
}

// reap retires the workers that a whole period did not need.
func (p *Pool) reap() {
	p.mu.Lock()
	p.retire(p.spare)
	p.spare = parked(p.crew.Load())
	if p.ants != nil {
		p.reaper.Reset(idleLife)
	}
	p.mu.Unlock()
	p.disband()
}

// disband releases ants, whose goroutines tick, if there are no workers.
func (p *Pool) disband() bool {
	p.mu.Lock()
	workers := p.ants
	if p.crew.Load() != 0 {
		p.mu.Unlock()
		return false
	}
	p.ants = nil
	if workers != nil {
		p.reaper.Stop()
	}
	p.mu.Unlock()
	if workers != nil {
		// Only retired workers on their way out are left, so a time-out loses nothing.
		_ = workers.ReleaseTimeout(time.Second)
	}
	return true
}
