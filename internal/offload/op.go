// Package offload runs blocking functions on a pool as requests of a loop. It is the
// one path that work, files, look-ups, crypto and compression share.
//
// Unless a comment says otherwise, everything here belongs to the loop's goroutine.
package offload

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/pool"
)

// How says where and on what terms a function runs.
type How struct {
	Kind pool.Kind
	// Commit lets the function run although its scope has ended.
	Commit bool
	// Essential exempts it from the limits on queues.
	Essential bool
	// Waits says that it mostly sleeps.
	Waits bool
	// Brief lets it share a worker's turn with the brief functions that wait behind it in its lane.
	// It needs Commit and Alone, and neither Among nor Pool.
	Brief bool
	// Pool is nil for the shared one.
	Pool *pool.Pool
	// Alone is a lane that the function needs to itself, and Among one that it shares.
	Alone, Among *Lane
}

// A body is the typed half of a request.
type body interface {
	// perform runs on a worker.
	perform() error
	// interrupt asks a perform that cannot be withdrawn to hurry.
	interrupt(cause error)
	// deliver runs the callback. unwanted means that perform's value must be given up.
	deliver(err error, unwanted bool)
}

// An op is the untyped half of a request. Ops are reused, since the collector's work
// is much of the cost of a small job; bodies are not, so a stale one reaches no op.
type op struct {
	// A worker touches only the end of request, job, core and body. They are kept together,
	// since moving their cache lines between cores is most of the rest of that cost.
	request loop.Request
	job     pool.Job
	core    *loop.Core
	body    body

	err     error // the worker's until the op is back on the loop
	forced  error // replaces the result
	how     How
	state   state
	claimed atomic.Bool // once entrusted: started or withdrawn
	counted bool        // among the loop's jobs that want a core
	exposed bool        // something that outlasts the request may point here
	places  [2]place
}

type state uint8

const (
	unsent    state = iota // new, or waiting in a lane
	submitted              // given to a pool
	entrusted              // given to a convoy or a simulation, which will call attempt
	failed                 // on its way back without having reached a pool
)

var ops = sync.Pool{New: func() any { return new(op) }}

var loopKinds = [...]loop.Kind{
	pool.Work: loop.KindWork, pool.File: loop.KindFile, pool.Lookup: loop.KindLookup,
	pool.Crypto: loop.KindWork, pool.Compress: loop.KindWork,
}

// begin opens a request in the current scope. start or fail must follow.
func begin(c *loop.Core, how How, b body) *op {
	o := ops.Get().(*op)
	o.how, o.core, o.body = how, c, b
	o.request.Begin(c, loopKinds[how.Kind], o)
	return o
}

func (o *op) start() {
	switch scope := o.request.Scope(); {
	case scope.Ended() && !o.how.Commit:
		o.fail(scope.Cause())
	case o.how.Alone != nil || o.how.Among != nil:
		o.queue()
	default:
		o.submit()
	}
}

func (o *op) fail(err error) {
	o.state, o.err = failed, err
	o.request.Complete()
}

func (o *op) submit() {
	if world := o.core.World; world != nil {
		o.state, o.exposed = entrusted, true
		world.Execute(o.attempt)
	} else {
		o.job = pool.Job{Task: (*task)(o), Waker: o.core, Kind: o.how.Kind, Essential: o.how.Essential,
			Unhurried: o.core.Metrics.Holds[loopKinds[o.how.Kind]].Load() > manyInFlight}
		if err := o.how.enterPool(&o.job); err != nil {
			o.fail(err)
			return
		}
		o.state = submitted
	}
	if o.counted = !o.how.Waits; o.counted {
		o.core.Offloaded++
	}
}

// manyInFlight take longer to collect than a worker takes to wake, even when it is not hurried.
const manyInFlight = 128

// enterPool leaves in h the pool that took the job.
func (h *How) enterPool(job *pool.Job) (err error) {
	if h.Pool != nil {
		return h.Pool.Submit(job)
	}
	for {
		if h.Pool, err = pool.Shared(); err != nil {
			return err
		}
		// If the shared pool has just been closed, there is a new one.
		if err = h.Pool.Submit(job); err == nil || !errors.Is(err, pool.ErrClosed) {
			return err
		}
	}
}

// attempt runs the function here and now, unless it has been withdrawn, and hands the op back.
func (o *op) attempt() {
	if o.claimed.Swap(true) {
		return
	}
	defer o.request.Complete()
	_, o.err = recovering(func() (struct{}, error) { return struct{}{}, o.body.perform() })
}

// A task is an op as its worker sees it.
type task op

func (t *task) Run() {
	if err := t.body.perform(); err != nil {
		t.err = err
	}
}

func (t *task) Finish(err error) {
	if err != nil {
		t.err = err
	}
	t.request.Push(t.core)
}

// withdraw cancels the op if its function has not started, and never will.
func (o *op) withdraw() bool {
	switch {
	case o.state == failed:
		return false
	case o.state == unsent:
		o.fail(context.Canceled)
		o.leaveLanes()
		return true
	case o.state == submitted:
		return o.how.Pool.Cancel(&o.job)
	case o.claimed.Swap(true):
		return false
	}
	o.err, o.exposed = context.Canceled, true
	o.request.Complete()
	return true
}

// End is the end of the op's scope.
func (o *op) End(cause error) {
	if !o.how.Commit && !o.withdraw() {
		o.body.interrupt(cause)
	}
}

// Run is the op's return to the loop.
func (o *op) Run() {
	if o.counted {
		o.core.Offloaded--
	}
	o.leaveLanes()
	scope, b, err := o.request.Scope(), o.body, o.err
	if scope.Ended() {
		o.exposed = true // the loop keeps a note of handles that began too late
		o.forced = scope.Cause()
		if o.how.Commit && err != nil {
			o.forced = errors.Join(o.forced, err) // a change that was promised has failed
		}
	}
	unwanted := err == nil && o.forced != nil
	if o.forced != nil {
		err = o.forced
	}
	o.request.Finish(func() { b.deliver(err, unwanted) })
	if !o.exposed {
		*o = op{}
		ops.Put(o)
	}
}
