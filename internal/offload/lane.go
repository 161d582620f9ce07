package offload

import (
	"container/list"
	"fmt"

	"github.com/gyre/gyre/pool"
)

// A Lane orders the requests on one resource, as a fair read-write lock would. The
// zero value is ready. Requests that wait in it hold no worker.
type Lane struct {
	waiting list.List // of *place
	holders int
	alone   bool // the holder shares with nobody
}

// A place is an op's standing in one lane.
type place struct {
	op      *op
	lane    *Lane
	alone   bool
	waiting *list.Element // nil once the lane is held
}

var errLaneFull = fmt.Errorf("%w (%d operations wait for one file)", pool.ErrQueueFull, pool.DefaultQueueLimit)

func (l *Lane) free(alone bool) bool { return l.holders == 0 || !alone && !l.alone }

// Shareable reports whether a request that shares the lane could start at once.
func (l *Lane) Shareable() bool { return l.waiting.Len() == 0 && l.free(false) }

func (l *Lane) hold(p *place) {
	l.holders++
	l.alone, p.waiting = p.alone, nil
}

// queue joins the op's lanes. It joins both at once, so that all lanes agree on the
// order of any two ops and none can deadlock.
func (o *op) queue() {
	for i, l := range [...]*Lane{o.how.Alone, o.how.Among} {
		if l == nil || l == o.places[0].lane {
			continue
		}
		if l.waiting.Len() >= pool.DefaultQueueLimit && !o.how.Essential {
			o.fail(errLaneFull)
			o.leaveLanes()
			return
		}
		p := &o.places[i]
		*p = place{op: o, lane: l, alone: i == 0}
		if l.waiting.Len() == 0 && l.free(p.alone) {
			l.hold(p)
		} else {
			p.waiting = l.waiting.PushBack(p)
		}
	}
	if !o.proceed() {
		o.how.Essential = true // it has been accepted, and the lane bounds it
	}
}

// proceed submits the op if it holds all its lanes.
func (o *op) proceed() bool {
	if o.places[0].waiting != nil || o.places[1].waiting != nil {
		return false
	}
	if scope := o.request.Scope(); scope.Ended() && !o.how.Commit {
		o.fail(scope.Cause())
	} else {
		o.submit()
	}
	return true
}

func (o *op) leaveLanes() {
	for i := range o.places {
		p := &o.places[i]
		l := p.lane
		if l == nil {
			continue
		}
		if p.waiting != nil {
			l.waiting.Remove(p.waiting)
		} else {
			l.holders--
		}
		*p = place{}
		l.admit()
	}
}

func (l *Lane) admit() {
	for l.waiting.Len() > 0 {
		p := l.waiting.Front().Value.(*place)
		if !l.free(p.alone) {
			return
		}
		l.waiting.Remove(p.waiting)
		l.hold(p)
		if p.op.how.Brief && p.op.core.World == nil && l.nextIsBrief() {
			l.sendConvoy(p.op)
		} else {
			p.op.proceed()
		}
	}
}

func (l *Lane) nextIsBrief() bool {
	return l.waiting.Len() > 0 && l.waiting.Front().Value.(*place).op.how.Brief
}

const longestConvoy = 64

// A convoy is one job that runs several of a lane's ops in turn, which spares each a trip to the loop and back.
type convoy struct {
	job pool.Job
	ops []*op
}

func (l *Lane) sendConvoy(first *op) {
	c := &convoy{ops: append(make([]*op, 0, min(1+l.waiting.Len(), longestConvoy)), first)}
	for len(c.ops) < longestConvoy && l.nextIsBrief() {
		p := l.waiting.Remove(l.waiting.Front()).(*place)
		l.hold(p)
		c.ops = append(c.ops, p.op)
	}
	for _, o := range c.ops {
		o.state = entrusted
	}
	last := c.ops[len(c.ops)-1]
	last.counted = true
	last.core.Offloaded++
	c.job = pool.Job{Task: c, Kind: first.how.Kind, Essential: true}
	if err := new(How).enterPool(&c.job); err != nil {
		for _, o := range c.ops {
			o.fail(err)
		}
	}
}

func (c *convoy) Run() {
	for _, o := range c.ops {
		o.attempt()
	}
}

// Finish has nothing to report: nobody can cancel the job, and attempt recovers from panics.
func (*convoy) Finish(error) {}
