package handles_test

import (
	"fmt"
	"math"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

// onVirtualClock gives a test a loop, and callbacks that record their name and the time.
func onVirtualClock(t *testing.T, test func(t *looptest.Env, l *reactor.Loop, world *sim.World, at func(string) func()), want string) {
	looptest.Each(t, func(t *looptest.Env) {
		world, trace, backend := sim.New(), t.Trace(), t.Options.Backend
		t.Options = world.Options()
		t.Options.Backend = backend
		l := t.Loop()
		test(t, l, world, func(name string) func() {
			return func() { trace.Add(fmt.Sprint(name, "@", world.Elapsed())) }
		})
		t.Must(l.Run())
		trace.Want(want)
	})
}

func TestTimersFireInOrder(t *testing.T) {
	onVirtualClock(t, func(_ *looptest.Env, l *reactor.Loop, _ *sim.World, at func(string) func()) {
		var doomed handles.Timeout
		handles.SetTimeout(l, 2*time.Second, at("a"))
		handles.SetTimeout(l, 2*time.Second, func() { doomed.Stop() })
		doomed = handles.SetTimeout(l, 2*time.Second, at("stopped"))
		handles.SetTimeout(l, time.Second, func() { handles.SetTimeout(l, time.Second, at("c")) })
		handles.SetTimeout(l, 2*time.Second, at("b"))
		handles.SetTimeout(l, -time.Second, at("clamped"))
		moved := handles.NewTimer(l, at("moved"))
		moved.Start(time.Second, 0)
		moved.Start(3*time.Second, 0)
		handles.SetTimeout(l, math.MaxInt64, at("never")).Unref()
		closed := handles.NewTimer(l, at("closed"))
		closed.Close()
		closed.Start(0, 0)
	}, "clamped@1ms a@2s b@2s c@2s moved@3s")
}

func TestRepeatAndRefresh(t *testing.T) {
	onVirtualClock(t, func(t *looptest.Env, l *reactor.Loop, world *sim.World, at func(string) func()) {
		var repeater, once *handles.Timer
		runs := 0
		repeater = handles.SetInterval(l, time.Second, func() {
			at("r")()
			if !repeater.Active() || once.Active() != (runs == 0) {
				t.Error("a repeater stays active, and a fired timer does not")
			}
			switch runs++; runs {
			case 1:
				world.Advance(3500 * time.Millisecond) // the missed periods are not made up
			case 2:
				repeater.SetRepeat(10 * time.Second) // after the shot that is armed
			case 3:
				once.Refresh()
			case 4:
				repeater.Start(time.Second, math.MaxInt64)
			case 5:
				repeater.Unref()
			}
		})
		once = handles.NewTimer(l, at("once"))
		once.Start(1500*time.Millisecond, 0)
		handles.SetTimeout(l, 6*time.Second, func() {
			if repeater.Refresh(); repeater.Remaining() != 10*time.Second {
				t.Errorf("refreshed to %v", repeater.Remaining())
			}
		})
	}, "r@1s once@4.5s r@4.5s r@5.5s once@7s r@16s r@17s")
}

func TestIntervalGoesBehindTheEqualTimersThatItStarts(t *testing.T) {
	onVirtualClock(t, func(_ *looptest.Env, l *reactor.Loop, world *sim.World, at func(string) func()) {
		var interval *handles.Timer
		interval = handles.SetInterval(l, time.Second, func() {
			if at("interval")(); world.Elapsed() > time.Second {
				interval.Stop()
				return
			}
			world.Advance(time.Millisecond)
			handles.SetTimeout(l, time.Second, at("timeout"))
			l.NextTick(func() { handles.SetTimeout(l, time.Second, at("from-tick")) })
		})
	}, "interval@1s timeout@2.001s interval@2.001s from-tick@2.001s")
}

func TestTimerArmedByATimerWaitsForTheNextPass(t *testing.T) {
	onVirtualClock(t, func(_ *looptest.Env, l *reactor.Loop, _ *sim.World, at func(string) func()) {
		handles.NewTimer(l, func() {
			handles.NewTimer(l, at("timer")).Start(0, 0)
			l.SetImmediate(at("immediate"))
		}).Start(0, 0)
	}, "immediate@0s timer@0s")
}

func TestDueTimerThatIsUnreferencedDoesNotFireAlone(t *testing.T) {
	onVirtualClock(t, func(_ *looptest.Env, l *reactor.Loop, world *sim.World, at func(string) func()) {
		handles.SetTimeout(l, 0, at("timer")).Unref()
		world.Advance(time.Second)
	}, "")
}

func TestHooksAndCloseCallbacksKeepTheirOrder(t *testing.T) {
	onVirtualClock(t, func(_ *looptest.Env, l *reactor.Loop, _ *sim.World, at func(string) func()) {
		var older, newer, late *handles.Hook
		older = handles.NewCheck(l, at("older"))
		newer = handles.NewCheck(l, func() {
			at("newer")()
			newer.Stop()
			late = handles.NewCheck(l, func() {
				at("late")()
				late.Close()
				older.Close()
				older.Close()
				older.Start()
			})
			older.OnClose(at("older-closed"))
			late.OnClose(at("late-closed"))
		})
		l.SetImmediate(func() { l.SetImmediate(func() {}) })
	}, "newer@0s older@0s late@0s late-closed@0s older-closed@0s")
}

func TestTimerIsNeverEarly(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, fired := t.Loop(), 0
		l.SetImmediate(func() {
			time.Sleep(5 * time.Millisecond) // the cached clock is now stale
			for i := range 100 {
				delay, start := time.Duration(i)*170*time.Microsecond, time.Now()
				handles.NewTimer(l, func() {
					if fired++; time.Since(start) < delay {
						t.Errorf("a timer of %v fired after %v", delay, time.Since(start))
					}
				}).Start(delay, 0)
			}
		})
		if t.Must(l.Run()); fired != 100 {
			t.Errorf("%d fired", fired)
		}
	})
}

func TestAsyncMergesSendsAndLosesNone(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, calls := t.Loop(), 0
		var sent atomic.Int64
		const sends = 50_000
		var async *handles.Async
		async = handles.NewAsync(l, func() {
			if calls++; sent.Load() == sends {
				async.Close()
				async.Send()
			}
		})
		async.Send()
		async.Send()
		if t.Must(l.RunOnce()); calls != 1 {
			t.Errorf("two sends made %d calls", calls)
		}
		go func() {
			for range sends {
				sent.Add(1)
				async.Send()
			}
		}()
		t.Must(l.Run())
	})
}

func TestSizes(t *testing.T) {
	// Each is at the top of one of the allocator's size classes.
	if stream, timer := unsafe.Sizeof(handles.Stream{}), unsafe.Sizeof(handles.Timer{}); stream > 144 || timer > 128 {
		t.Errorf("a stream takes %d bytes and a timer %d", stream, timer)
	}
}
