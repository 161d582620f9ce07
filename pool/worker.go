package pool

import (
	"context"
	"runtime/debug"
	"runtime/pprof"
	"time"
)

// A worker is the state of one goroutine that drains the queue.
type worker struct {
	*Pool
	scout     bool
	unhurried bool // as its last job was
	job       *Job // the one that is running
	started   time.Duration
	debt      debt
}

// work is a worker's whole life. It starts as the scout.
func (p *Pool) work() {
	// Otherwise profiles would credit the jobs to the loop that happened to start the worker.
	pprof.SetGoroutineLabels(pprof.WithLabels(context.Background(), pprof.Labels("gyre", "pool")))
	w := worker{Pool: p, scout: true}
	for w.drain() {
	}
}

// drain runs jobs until the worker retires, or returns true after one panics.
func (w *worker) drain() (panicked bool) {
	defer func() {
		j := w.job
		if j == nil {
			return
		}
		err := &PanicError{Value: recover(), Stack: debug.Stack()}
		panicked = err.Value != nil
		w.mu.Lock()
		w.stats[j.Kind].Panicked++
		w.account(now())
		w.unlock()
		if !panicked {
			err.Value = "runtime.Goexit was called"
			defer w.change(-oneActive) // this goroutine cannot be saved
		}
		j.finish(err)
	}()
	var done *Job
	for {
		next, linger, quietly := w.advance()
		if done != nil {
			waker := done.Waker
			done.Task.Finish(nil)
			w.debt.add(waker, quietly, w.started)
		}
		if done = next; next != nil {
			w.job = next
			next.Task.Run()
		} else if (!linger || !w.linger()) && !w.park() {
			return false
		}
	}
}

// advance accounts for the job that has run and takes the next. Without one, the
// worker becomes the scout if it should linger. That happens before the last job
// is reported, since the report is what prompts the next submission. quietly
// means that the last job's wake-up can wait.
func (w *worker) advance() (next *Job, linger, quietly bool) {
	t, worked := now(), w.job != nil
	w.mu.Lock()
	if worked {
		w.account(t)
	}
	if next = w.take(t); next != nil {
		w.started, w.unhurried = t, next.Unhurried
		w.patience.resume(next.since)
		if w.scout {
			w.spare = min(w.spare, parked(w.crew.Add(-scouting)))
			w.scout = false
		}
	} else if worked && w.patience.pause(t) {
		w.scout = w.crew.Or(scouting)&scouting == 0
		linger = w.scout
	}
	if worked {
		quietly = w.extendBatch(next)
	}
	w.unlock()
	return next, linger, quietly
}

func (w *worker) account(t time.Duration) {
	s := &w.stats[w.job.Kind]
	s.Running--
	s.Completed++
	s.RunTime += t - w.started
	w.batch.observe(w.job.Kind, t-w.started)
	w.running--
	w.job = nil
}

// park sleeps until the worker is wanted, as the scout, or returns false to retire it.
func (w *worker) park() bool {
	delta := int64(oneParked - oneActive)
	if w.scout {
		delta -= scouting
	}
	w.scout = w.parking.wait(w.unhurried, func() { w.change(delta) })
	return w.scout
}
