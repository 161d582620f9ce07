package handles_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

func TestEachRunOnceRunsAnIdleHookOnce(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, calls, runs := t.Loop(), 0, 0
		var idle *handles.Hook
		idle = handles.NewIdle(l, func() {
			if calls++; calls == 64 {
				idle.Stop()
			}
		})
		for ; l.Alive(); runs++ {
			t.Must(l.RunOnce())
		}
		if runs != 64 || calls != 64 {
			t.Errorf("%d runs made %d calls", runs, calls)
		}
	})
}

func TestIdleHookDoesNotHoldBackATimer(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		idle := handles.NewIdle(l, func() {})
		handles.SetTimeout(l, 5*time.Millisecond, func() { trace.Add("timer"); idle.Close() })
		t.Must(l.Run())
		trace.Want("timer")
	})
}

func TestCloseFromATimerWaitsForTheCheckPhase(t *testing.T) {
	onVirtualClock(t, func(_ *looptest.Env, l *reactor.Loop, _ *sim.World, at func(string) func()) {
		var timer *handles.Timer
		var check *handles.Hook
		timer = handles.NewTimer(l, func() { at("timer")(); timer.Close() })
		check = handles.NewCheck(l, func() { at("check")(); check.Close() })
		timer.OnClose(at("timer-closed"))
		check.OnClose(at("check-closed"))
		timer.Start(0, 0)
	}, "timer@0s check@0s timer-closed@0s check-closed@0s")
}

func TestTimerRestartedInCheckFollowsTheNextPrepare(t *testing.T) {
	onVirtualClock(t, func(_ *looptest.Env, l *reactor.Loop, _ *sim.World, at func(string) func()) {
		timer := handles.NewTimer(l, at("timer"))
		timer.Start(time.Hour, 0)
		l.SetImmediate(func() {
			timer.Start(time.Second, 0)
			var prepare *handles.Hook
			prepare = handles.NewPrepare(l, func() { at("prepare")(); prepare.Close() })
		})
	}, "prepare@0s timer@1s")
}

func TestActiveFollowsStartStopAndClose(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		timer, hook := handles.NewTimer(l, nil), handles.NewPrepare(l, nil)
		start := func() { timer.Start(time.Hour, 0); hook.Start() }
		for _, step := range []func(){start, func() { timer.Stop(); hook.Stop() }, start, func() { timer.Close(); hook.Close() }, start} {
			step()
			trace.Add(fmt.Sprint(timer.Active(), hook.Active(), l.Alive(), ";"))
		}
		trace.Want("true true true; false false false; true true true; false false false; false false false;")
	})
}
