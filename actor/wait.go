package actor

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/reactor"
)

const (
	// pollFor is how long a goroutine looks for an answer before it parks. A loop keeps its thread,
	// so to wake a goroutine it must wake another, which takes about half of this.
	pollFor = 50 * time.Microsecond
	// With more than fewAskers, parking lets another ask, and their answers share a wake-up.
	fewAskers = 8
	// maxPollBackoff is the most asks that pass between two attempts.
	maxPollBackoff = 1024
	// maxPollPasses ends an attempt where the clock is coarse.
	maxPollPasses = 4096
)

// signals holds empty channels with room for one. A call's is sent to once and received from once.
var signals = sync.Pool{New: func() any { return make(chan struct{}, 1) }}

func newSignal() chan struct{} { return signals.Get().(chan struct{}) }

func blockingCall() *call { return &call{done: newSignal()} }

func (c *call) wait(ctx context.Context) error {
	if len(c.done) > 0 || ctx.Done() == nil {
		<-c.done
	} else {
		select {
		case <-c.done:
		case <-ctx.Done():
			c.fail(nil, context.Cause(ctx))
			<-c.done
		}
	}
	signals.Put(c.done)
	return c.err
}

// poller lets one goroutine at a time poll for an answer, ever less often while that finds none.
var poller struct {
	askers        atomic.Int32
	taken         atomic.Bool
	skip, backoff int // for whoever has taken it
}

// waitForAnswer is wait for an ask of an actor on l, or of a proxy if that is nil.
func (c *call) waitForAnswer(ctx context.Context, l *reactor.Loop) error {
	if l != nil {
		defer poller.askers.Add(-1)
		if poller.askers.Add(1) <= fewAskers && l.Group().Plan().Spins {
			c.poll()
		}
	}
	return c.wait(ctx)
}

// poll spends a moment looking for the answer.
func (c *call) poll() {
	if !poller.taken.CompareAndSwap(false, true) {
		return
	}
	defer poller.taken.Store(false)
	if poller.skip > 0 {
		poller.skip--
		return
	}
	for start, passes := time.Now(), 0; len(c.done) == 0; passes++ {
		if time.Since(start) > pollFor || passes == maxPollPasses {
			poller.backoff = min(2*poller.backoff+1, maxPollBackoff)
			poller.skip = poller.backoff
			return
		}
	}
	poller.backoff /= 2
}
