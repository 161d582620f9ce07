package contracts

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// timers starts, restarts, stops and closes timers, from their own callbacks too.
func timers(p *program, l *reactor.Loop) {
	type model struct {
		timer         *handles.Timer
		due, repeat   time.Duration
		armed, closed bool
	}
	models, meddles := make([]model, 1+p.IntN(8)), 40
	meddle := func() {
		switch m := &models[p.IntN(len(models))]; p.IntN(8) {
		case 0, 1:
			m.armed = false
			m.timer.Stop()
		case 2:
			m.armed, m.closed = false, true
			m.timer.Close()
		default:
			delay := pick(p, 0, time.Millisecond, p.pause())
			m.due, m.repeat, m.armed = p.world.Elapsed()+delay, pick(p, 0, 0, 10*time.Millisecond), !m.closed
			m.timer.Start(delay, m.repeat)
		}
	}
	for i := range models {
		m := &models[i]
		m.timer = handles.NewTimer(l, p.callback("a timer", func() {
			now := p.world.Elapsed()
			p.check(m.armed, "a timer fired that was stopped")
			p.check(now >= m.due, "a timer fired %v early", m.due-now)
			for _, other := range models {
				p.check(!other.armed || other.due >= m.due, "a timer fired ahead of an earlier one")
			}
			m.due, m.armed = now+m.repeat, m.repeat > 0
			if meddles--; meddles > 0 {
				meddle()
			} else {
				m.armed = false
				m.timer.Stop()
			}
		}))
	}
	over := p.expect("the timers' end")
	p.repeat(l, 20, meddle, func() {
		p.after(l, time.Minute, func() {
			for _, m := range models {
				p.check(!m.armed, "a timer never fired")
			}
			over()
		})
	})
}

func jobs(p *program, l *reactor.Loop) {
	p.repeat(l, 1+p.IntN(12), func() { p.startRequest(l, func() bool { return false }) }, p.expect("the last job's start"))
}

// startRequest starts a request of some kind in the current scope, of which ended reports the end.
func (p *program) startRequest(l *reactor.Loop, ended func() bool) {
	excused := func() bool { return ended() || p.interrupted }
	pick(p, p.work, p.work, p.promises, p.slices, p.lookUp)(l, excused)
}

// cancelSometimes notes whether its Cancel was in time.
func (p *program) cancelSometimes(l *reactor.Loop, r *request, attempt requests.Request, cancelled *bool) {
	cancel := func() {
		if attempt.Cancel() {
			p.check(r.completions == 0, "%s was cancelled after it had completed", r.name)
			*cancelled = true
		}
	}
	switch p.IntN(5) {
	case 0:
		cancel()
	case 1, 2:
		p.soon(l, cancel)
	}
}

func (p *program) work(l *reactor.Loop, excused func() bool) {
	r, value, panics := p.request("a job"), p.Uint64(), p.oneIn(16)
	runs, cancelled := 0, false
	attempt := requests.Work(context.Background(), l, func(context.Context) (uint64, error) {
		defer p.enter("a job's function")()
		runs++
		p.check(runs == 1 && r.completions == 0 && !cancelled, "a job ran twice, after its callback, or though it was cancelled")
		if panics {
			panic(errPlanned)
		}
		return value, nil
	}, func(got uint64, err error) {
		defer r.complete()()
		_, panicked := errors.AsType[*reactor.PanicError](err)
		switch {
		case excused() && err != nil:
		case cancelled:
			p.check(errors.Is(err, context.Canceled), "a cancelled job gave %v", err)
		case panics:
			p.check(panicked, "a job that panicked gave %v", err)
		default:
			p.check(err == nil && got == value, "a job gave %d, %v; want %d", got, err, value)
		}
	})
	p.cancelSometimes(l, r, attempt, &cancelled)
}

func (p *program) promises(l *reactor.Loop, excused func() bool) {
	promised := func(n int) *requests.Promise[int] {
		promise, settle := requests.NewPromise[int](l)
		requests.Work(context.Background(), l, func(context.Context) (int, error) { return n, nil }, settle)
		return promise
	}
	r, limit, began := p.request("a promise"), pick(p, time.Minute, p.pause()), p.world.Elapsed()
	chained := requests.Chain(promised(1), func(n int) *requests.Promise[int] { return promised(n + 1) })
	all := requests.All(l, chained, requests.Race(l, promised(30), promised(30)), requests.Resolved(l, 400))
	sum := requests.Then(all, func(n []int) (int, error) {
		defer p.enter("a promise's reaction")()
		return n[0] + n[1] + n[2], nil
	})
	sum.Timeout(limit).Done(func(got int, err error) {
		defer r.complete()()
		timedOut := errors.Is(err, os.ErrDeadlineExceeded) && p.world.Elapsed()-began >= limit
		p.check(err == nil && got == 432 || timedOut || err != nil && excused(), "a promise gave %d, %v", got, err)
	})
}

func (p *program) slices(l *reactor.Loop, excused func() bool) {
	r, left, cancelled := p.request("work in slices"), 1+p.IntN(5), false
	attempt := requests.InSlices(l, func() bool {
		defer p.enter("a slice")()
		p.check(left > 0 && !cancelled, "a slice ran after the last, or after Cancel")
		left--
		return left > 0
	}, func(err error) {
		defer r.complete()()
		p.check(cancelled == (err != nil) && (cancelled || left == 0) || err != nil && excused(), "work in slices gave %v with %d left", err, left)
	})
	p.cancelSometimes(l, r, attempt, &cancelled)
}

func (p *program) lookUp(l *reactor.Loop, excused func() bool) {
	r, cancelled, began := p.request("a look-up"), false, p.world.Elapsed()
	options := net.LookupOptions{Timeout: pick(p, time.Minute, 1+p.pause())}
	attempt := options.GetAddrInfo(l, "localhost", "80", func(found []netip.AddrPort, err error) {
		defer r.complete()()
		timedOut := errors.Is(err, os.ErrDeadlineExceeded) && p.world.Elapsed()-began >= options.Timeout
		switch {
		case excused() && err != nil:
		case cancelled:
			p.check(errors.Is(err, context.Canceled), "a cancelled look-up gave %v", err)
		default:
			p.check(len(found) == 2 || timedOut, "a look-up gave %v, %v", found, err)
		}
	})
	p.cancelSometimes(l, r, attempt, &cancelled)
}
