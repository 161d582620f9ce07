package requests

import (
	"context"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/internal/queue"
	"github.com/gyre/gyre/reactor"
)

const (
	sliceLength = time.Millisecond
	// Reading the clock costs more than a tiny step, so up to longestStride of them share a reading.
	tinyStep      = 250 * time.Nanosecond
	longestStride = 8
)

// InSlices does long work on the loop without holding it up. It calls step until that returns false, and then calls done.
// All of a loop's sliced work takes turns in about 1 ms of each iteration, so that I/O and timers run in between.
// Each step should be short. On a virtual clock each job takes one step in each iteration.
// If done is nil, an error is logged.
func InSlices(l *reactor.Loop, step func() (more bool), done func(error)) Request {
	s := &slicedWork{step: step, done: done}
	s.handle.Init(loop.Of(l).Scope(), loop.KindWork, s)
	s.handle.Start()
	all := slicers.Get(l)
	all.jobs.Push(s)
	all.schedule()
	return s
}

// A slicer shares one loop's slice among its jobs.
type slicer struct {
	loop      *reactor.Loop
	jobs      queue.FIFO[*slicedWork]
	parcel    loop.Parcel
	scheduled bool
}

var slicers = reactor.NewLocal(func(l *reactor.Loop) *slicer { return &slicer{loop: l} })

// schedule goes through the inbox, which unlike the pending phase is served once in an iteration.
func (all *slicer) schedule() {
	if !all.scheduled && all.jobs.Len() > 0 {
		all.scheduled, all.parcel.Task = true, all
		loop.Of(all.loop).Deliver(&all.parcel)
	}
}

func (all *slicer) Run() {
	c := loop.Of(all.loop)
	turns, now := all.jobs.Len(), c.Clock()
	share := sliceLength / time.Duration(turns)
	for end := now + sliceLength; turns > 0 && now < end; turns, now = turns-1, c.Clock() {
		if s := all.jobs.Pop(); s.advance(now, min(now+share, end)) {
			all.jobs.Push(s)
		} else {
			done := s.done
			s.step, s.done = nil, nil
			s.handle.Stop()
			s.handle.Call(func() { offload.Report(all.loop, s.err, done) })
		}
	}
	all.scheduled = false
	all.schedule()
}

type slicedWork struct {
	handle loop.Handle
	step   func() bool
	done   func(error)
	err    error
}

// advance takes at least one step, and reports whether more are to come.
func (s *slicedWork) advance(now, end time.Duration) (more bool) {
	if s.err == nil && !s.handle.Closed() {
		returned := false
		s.handle.Call(func() { more, returned = s.stepUntil(now, end), true })
		if !returned { // a panic in the root leaves its scope open
			s.End(nil)
		}
	}
	if s.handle.Closed() {
		s.End(nil)
	}
	return more && s.err == nil
}

func (s *slicedWork) stepUntil(now, end time.Duration) (more bool) {
	c := s.handle.Core()
	for stride := time.Duration(1); ; {
		for range stride {
			if !s.step() || s.err != nil {
				return false
			}
		}
		before := now
		if now = c.Clock(); now >= end || c.World != nil {
			return true
		}
		if now-before < stride*tinyStep {
			stride = min(2*stride, longestStride)
		} else {
			stride = 1
		}
	}
}

func (s *slicedWork) End(error) { s.cancel(s.handle.Scope().Cause()) }

func (s *slicedWork) Cancel() bool { return s.cancel(context.Canceled) }

func (s *slicedWork) cancel(err error) bool {
	s.handle.CheckOwner()
	if s.err == nil && s.handle.Active() {
		s.err = err
	}
	return s.handle.Active()
}
