package actor

import (
	"cmp"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/shrink"
	"github.com/gyre/gyre/reactor"
)

// Restart says when an actor is restarted. After [Ref.Stop] or [Ref.Kill], none is.
type Restart uint8

// The kinds of child.
const (
	Transient Restart = iota // after a panic or Context.Fail
	Permanent                // after Context.Stop too
	Temporary                // never
)

// Strategy says which children restart when one must.
type Strategy uint8

// The strategies. Siblings stop one by one, newest first, and then start oldest first. A Temporary one stays stopped.
const (
	OneForOne  Strategy = iota // that child alone
	OneForAll                  // all of them
	RestForOne                 // that child and those spawned after it
)

// Supervisor is a policy for restarts. The zero value is the default.
type Supervisor struct {
	Strategy Strategy
	// MaxRestarts is how many restarts are allowed Within a time, among all the children. At one more the supervisor
	// fails with [ErrTooManyRestarts], which is a matter for its own. The default is 10 in 5 s; negative is no limit.
	MaxRestarts int
	Within      time.Duration
	// Backoff delays a child's restart. It doubles each time up to MaxBackoff, and begins again once the child has
	// lasted for Within. The default is no delay, and for MaxBackoff 30 s.
	Backoff, MaxBackoff time.Duration
}

// Supervise sets the policy for this incarnation's children.
func (c *Context[M]) Supervise(policy Supervisor) {
	if c.current() {
		c.cell.supervision().policy = policy
	}
}

// intensity is the record that a policy is applied to.
type intensity struct {
	policy  Supervisor
	recent  []time.Duration
	streaks shrink.Map[*process, streak]
}

type streak struct {
	delay     time.Duration
	restarted time.Duration
}

// allow records a restart, and returns its delay.
func (r *intensity) allow(child *process, now time.Duration) (delay time.Duration, ok bool) {
	policy := r.policy
	within := cmp.Or(policy.Within, 5*time.Second)
	if limit := cmp.Or(policy.MaxRestarts, 10); limit > 0 {
		for len(r.recent) > 0 && now-r.recent[0] > within {
			r.recent = r.recent[1:]
		}
		if r.recent = append(r.recent, now); len(r.recent) > limit {
			return 0, false
		}
	}
	if policy.Backoff <= 0 {
		return 0, true
	}
	ceiling := cmp.Or(policy.MaxBackoff, max(policy.Backoff, 30*time.Second))
	delay = min(policy.Backoff, ceiling)
	if last, failedBefore := r.streaks.Get(child); failedBefore && now-last.restarted < within {
		delay = last.delay + min(last.delay, ceiling-last.delay)
	}
	r.streaks.Set(child, streak{delay, now + delay})
	return delay, true
}

// family is a list of siblings.
type family struct{ newest *process }

func (f *family) add(p *process) {
	if p.older = f.newest; p.older != nil {
		p.older.newer = p
	}
	f.newest = p
}

func (f *family) remove(p *process) {
	if p.older != nil {
		p.older.newer = p.newer
	}
	if p.newer != nil {
		p.newer.older = p.older
	} else {
		f.newest = p.older
	}
	p.older, p.newer = nil, nil
}

// signalNewest reports whether there was one.
func (f *family) signalNewest(from *reactor.Loop, bits uint32) bool {
	if f.newest != nil {
		f.newest.signal(from, bits)
	}
	return f.newest != nil
}

// standing is what a parent knows of a child, which may be on another loop. They speak only through post.
type standing uint8

const (
	inRound  standing = 1 << iota // it is to restart with its siblings
	recalled                      // it has been told to end its incarnation
	down                          // it has, and waits
	gone                          // it has died
)

// supervision is an incarnation's state as a parent.
type supervision struct {
	intensity
	children family
	round    []*process // those that restart together, oldest first
	standing int        // how many of them, from the oldest, may still be running
	delay    time.Duration
}

func (p *process) supervision() *supervision {
	if p.warm().supervision == nil {
		p.cold.supervision = new(supervision)
	}
	return p.cold.supervision
}

// stopNewestChild reports whether there is one to wait for.
func (p *process) stopNewestChild() bool {
	return p.cold != nil && p.cold.supervision != nil &&
		p.cold.supervision.children.signalNewest(p.loop, stopping|p.state.Load()&killed)
}

// reportExit asks for a restart.
func (p *process) reportExit() {
	cause := p.warm().cause
	if parent := p.parent; parent != nil {
		post(p.loop, parent.loop, loop.TaskFunc(func() { parent.childExited(p, cause) }))
		return
	}
	if p.cold.restarts == nil {
		p.cold.restarts = new(intensity)
	}
	if delay, ok := p.cold.restarts.allow(p, p.hub.core.Clock()); ok {
		p.restartAfter(delay)
		return
	}
	p.cold.cause = because(ErrTooManyRestarts, cause)
	p.hub.core.LogFault("a top-level actor has stopped for good", p.cold.cause, zap.String("name", p.cold.name))
	p.state.Or(stopping)
}

func (p *process) childExited(child *process, cause error) {
	s := p.cold.supervision
	if p.phase != running {
		return // the child is about to be stopped
	}
	asked := child.standing&recalled != 0
	if child.standing |= down; !asked {
		delay, ok := s.allow(child, p.hub.core.Clock())
		if !ok {
			err := because(ErrTooManyRestarts, cause)
			p.loop.Logger().Warn("a supervisor has given up", zap.String("name", p.cold.name), zap.Error(err))
			p.exit(err)
			return
		}
		s.delay = max(s.delay, delay)
		s.widenRound(child)
	}
	p.continueRound()
}

// widenRound adds a child that has failed, and those that the strategy takes with it.
func (s *supervision) widenRound(failed *process) {
	if s.policy.Strategy == OneForOne {
		s.round = append(s.round, failed)
	} else {
		s.round = s.round[:0]
		included := true
		for child := s.children.newest; child != nil && (included || child.standing&inRound != 0); child = child.older {
			child.standing |= inRound
			s.round = append(s.round, child)
			included = included && (child != failed || s.policy.Strategy == OneForAll)
		}
		slices.Reverse(s.round)
	}
	s.standing = len(s.round)
}

// continueRound recalls the newest child of the round that still runs, or if none does, restarts them all.
func (p *process) continueRound() {
	s := p.cold.supervision
	for ; s.standing > 0; s.standing-- {
		child := s.round[s.standing-1]
		if child.standing&(down|gone) != 0 {
			continue
		}
		if child.standing&recalled == 0 {
			child.standing |= recalled
			post(p.loop, child.loop, loop.TaskFunc(child.recall))
		}
		return
	}
	delay := s.delay
	for _, child := range s.round {
		if child.standing &= gone; child.standing == 0 {
			post(p.loop, child.loop, loop.TaskFunc(func() { child.restartAfter(delay) }))
		}
	}
	s.round, s.delay = nil, 0
}

// recall ends the incarnation for a sibling's sake. In any phase not named here, a report is on its way already.
func (p *process) recall() {
	switch {
	case p.is(stopping):
	case p.phase == starting:
		p.hub.enqueue(loop.TaskFunc(p.recall)) // behind its turn
	case p.phase == running:
		p.exit(ErrSiblingFailed)
	case p.phase == waiting && p.cold.backoff.Active():
		p.cold.backoff.Close()
		p.reportExit()
	}
}

func (p *process) restartAfter(delay time.Duration) {
	switch {
	case p.phase != waiting || p.is(stopping):
	case delay > 0:
		p.loop.InRoot(func() { p.cold.backoff = handles.SetTimeout(p.loop, delay, func() { p.restartAfter(0) }) })
	default:
		p.phase = starting
		p.schedule()
	}
}

// funeral tells a parent that a child has died.
type funeral process

func (f *funeral) Run() {
	child, p := (*process)(f), f.parent
	s := p.cold.supervision
	s.children.remove(child)
	s.streaks.Delete(child)
	if child.standing |= gone; p.phase == running {
		p.continueRound()
	} else {
		p.schedule()
	}
}
