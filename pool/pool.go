// Package pool runs blocking jobs on a bounded set of workers. It knows no loop:
// packages requests, fs and net submit jobs here and carry the results back.
//
// Most programs only set UV_THREADPOOL_SIZE and read [Pool.Stats]. Everything in
// the package is safe to call from any goroutine.
//
// A pool starts its workers when jobs arrive and lets them go after a few idle
// seconds. Importing ants, which supplies the workers, starts two goroutines of
// its own (purgeStaleWorkers and ticktock) that stay for the life of the program.
package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/panjf2000/ants/v2"
)

const (
	// DefaultSize is how many jobs run at once unless told otherwise.
	DefaultSize = 4
	// MaxSize is the largest size of a pool.
	MaxSize = 1024
	// DefaultQueueLimit is how many jobs may wait unless told otherwise.
	DefaultQueueLimit = 65536
)

var (
	// ErrQueueFull refuses a job when the queue is at its limit.
	ErrQueueFull = errors.New("pool: the queue is full")
	// ErrClosed refuses a job after Close.
	ErrClosed = errors.New("pool: closed")
)

// Options configures a pool. The zero value gives the defaults.
type Options struct {
	// Size is how many jobs run at once, up to MaxSize. Zero means DefaultSize.
	Size int
	// QueueLimit is how many jobs may wait, of which half may be look-ups. Zero means DefaultQueueLimit.
	QueueLimit int
}

// cacheLine keeps what submitters write apart from what workers write.
type cacheLine [64]byte

// A Pool starts jobs in the order of their submission, a bounded number at once.
//
// Submitters take no lock: they push onto inbox, which workers sort into the
// queues while they hold mu.
type Pool struct {
	limit   int64
	errFull error
	size    atomic.Int32
	closed  atomic.Bool
	parking parking

	_        cacheLine
	inbox    atomic.Pointer[Job] // newest first
	admitted atomic.Int64        // jobs ever let in
	horizon  atomic.Int64        // a recent departed+limit, which spares submitters the workers' cache line
	refused  [kinds]atomic.Uint64

	lookupsWaiting atomic.Int64

	_     cacheLine
	crew  crew
	ready atomic.Bool // a job in the queues could start now

	_        cacheLine
	mu       sync.Mutex
	departed atomic.Int64 // jobs ever started or cancelled
	ordinary queue
	lookups  queue
	sorted   uint64 // jobs ever moved out of the inbox
	running  int
	stats    [kinds]KindStats
	patience patience
	batch    batch
	ants     *ants.Pool  // nil while there are no workers
	reaper   *time.Timer // runs while ants is not nil
	spare    int         // the fewest workers parked since the reaper last ran
}

// New returns a pool of its own, apart from the shared one.
func New(o Options) (*Pool, error) {
	if o.QueueLimit < 0 {
		return nil, fmt.Errorf("pool: queue limit %d is negative", o.QueueLimit)
	}
	p := &Pool{limit: int64(cmp.Or(o.QueueLimit, DefaultQueueLimit)), parking: newParking()}
	p.errFull = fmt.Errorf("%w (%d jobs are waiting)", ErrQueueFull, p.limit)
	if err := p.SetSize(cmp.Or(o.Size, DefaultSize)); err != nil {
		return nil, err
	}
	return p, nil
}

// Size returns how many jobs may run at once.
func (p *Pool) Size() int { return int(p.size.Load()) }

// SetSize changes how many jobs may run at once, from 1 to MaxSize. Jobs already
// running past a lowered size finish undisturbed.
func (p *Pool) SetSize(n int) error {
	if n < 1 || n > MaxSize {
		return fmt.Errorf("pool: size %d is not between 1 and %d", n, MaxSize)
	}
	p.mu.Lock()
	defer p.unlock()
	p.size.Store(int32(n))
	if p.ants != nil {
		p.ants.Tune(n)
	}
	return nil
}

// Submit queues j and returns at once. If it returns nil, j.Task.Finish is called
// exactly once, and j belongs to the pool until then. Otherwise the error is
// ErrQueueFull or ErrClosed, and nothing is called.
func (p *Pool) Submit(j *Job) error {
	if j.Kind >= kinds {
		return fmt.Errorf("pool: unknown kind of job %d", j.Kind)
	}
	admit := p.admit
	if j.Kind == Lookup {
		admit = p.admitLookup
	}
	if err := admit(j.Essential); err != nil {
		p.refused[j.Kind].Add(1)
		return err
	}
	j.since = now()
	for {
		j.next = p.inbox.Load()
		if p.inbox.CompareAndSwap(j.next, j) {
			break
		}
	}
	p.wake()
	return nil
}

// admit takes a place in the queue. It counts before it looks at closed, so that
// Close either sees the job or is seen by it.
func (p *Pool) admit(essential bool) error {
	n := p.admitted.Add(1)
	if p.closed.Load() {
		p.admitted.Add(-1)
		return ErrClosed
	}
	if n <= p.horizon.Load() || essential {
		return nil
	}
	horizon := p.departed.Load() + p.limit
	p.horizon.Store(horizon)
	if n > horizon {
		p.admitted.Add(-1)
		return p.errFull
	}
	return nil
}

// admitLookup is admit within half the queue, so that stalled look-ups leave room for other jobs.
func (p *Pool) admitLookup(essential bool) (err error) {
	if limit := (p.limit + 1) / 2; p.lookupsWaiting.Add(1) > limit && !essential {
		err = fmt.Errorf("%w (%d look-ups are waiting)", ErrQueueFull, limit)
	} else {
		err = p.admit(essential)
	}
	if err != nil {
		p.lookupsWaiting.Add(-1)
	}
	return err
}

// Cancel withdraws a job that still waits in p, calls its Finish with
// context.Canceled and returns true. A job that has started is left alone.
func (p *Pool) Cancel(j *Job) bool {
	p.mu.Lock()
	p.sortInbox()
	q := p.queueFor(j.Kind)
	waiting := j.queue == q
	if waiting {
		p.depart(q, j)
		p.stats[j.Kind].Canceled++
	}
	p.unlock()
	if waiting {
		j.finish(context.Canceled)
	}
	return waiting
}

// Close refuses new jobs, waits for the queued and running ones, and stops the
// workers. It blocks, so call it from neither a loop nor one of p's jobs.
func (p *Pool) Close() {
	p.closed.Store(true)
	for pause := 20 * time.Microsecond; ; pause = min(2*pause, 10*time.Millisecond) {
		p.retire(MaxSize)
		if p.admitted.Load() == p.departed.Load() && p.disband() {
			return
		}
		time.Sleep(pause)
	}
}

var epoch = time.Now()

// now reads the monotonic clock alone, at half the cost of time.Now.
func now() time.Duration { return time.Since(epoch) }
