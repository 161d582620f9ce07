package pool

import (
	"sync"
	"time"
)

// Waking a sleeping thread costs more than a quick job does. So while many quick
// jobs wait, workers report each one at once but put off the wake-up.
const (
	quickJob     = 25 * time.Microsecond
	longestBatch = 250 * time.Microsecond
	stallTime    = time.Millisecond // when a job that should have been quick is given up on
	longestRun   = 256              // jobs
)

// A batch is the run of jobs finished since the last wake-up. It needs Pool.mu.
type batch struct {
	typical [kinds]time.Duration // a moving average of run times
	length  int64
}

func (b *batch) observe(k Kind, ran time.Duration) {
	// The cap keeps one preemption from outweighing many quick jobs.
	b.typical[k] += (min(ran, 4*quickJob) - b.typical[k]) / 8
}

// extendBatch adds a finished job and reports whether its wake-up can wait for next. A
// batch ends when a quarter of it is left in the queue, which keeps the workers busy
// while the submitter wakes and refills it.
func (p *Pool) extendBatch(next *Job) bool {
	b := &p.batch
	b.length++
	if next != nil && b.typical[next.Kind] < quickJob && b.length < longestRun && p.waitingOver(b.length/3) {
		return true
	}
	b.length = 0
	return false
}

// waitingOver reports whether more than n jobs wait. It reads the submitters' cache line only if it must.
func (p *Pool) waitingOver(n int64) bool {
	departed := p.departed.Load()
	return int64(p.sorted)-departed > n || p.admitted.Load()-departed > n
}

// A debt is the wake-up that one worker has put off. A timer pays it if the next job stalls.
type debt struct {
	mu    sync.Mutex // against the timer
	to    Waker
	since time.Duration
	timer *time.Timer
}

// add owes a wake-up to w at time t, and pays all that it owes unless it can wait.
func (d *debt) add(w Waker, canWait bool, t time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.to != nil && d.to != w {
		d.to.Wake()
		d.to = nil
	}
	switch {
	case w == nil:
	case !canWait || d.to != nil && t-d.since > longestBatch:
		d.to = nil
		w.Wake()
	case d.to != nil:
	case d.timer == nil:
		d.to, d.since, d.timer = w, t, time.AfterFunc(stallTime, func() { d.add(nil, false, 0) })
	default:
		d.to, d.since = w, t
		d.timer.Reset(stallTime)
	}
}
