package handles_test

import (
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

func TestStaleTimeoutCannotReachANewerOne(t *testing.T) {
	onVirtualClock(t, func(t *looptest.Env, l *reactor.Loop, _ *sim.World, at func(string) func()) {
		stopped := handles.SetTimeout(l, time.Second, at("stopped"))
		stopped.Unref()
		stopped.Stop()
		fired := handles.SetTimeout(l, time.Second, at("fired"))
		handles.SetTimeout(l, 2*time.Second, func() {
			handles.SetTimeout(l, time.Second, at("newer"))
			for _, stale := range []handles.Timeout{stopped, fired, {}} {
				if stale.Active() || stale.Refresh() {
					t.Error("a stale timeout is active, or can be refreshed")
				}
				stale.Unref()
				stale.Stop()
			}
		})
	}, "fired@1s newer@3s")
}

func TestTimeoutIsRefreshedAndStoppedByItsOwnCallback(t *testing.T) {
	onVirtualClock(t, func(_ *looptest.Env, l *reactor.Loop, world *sim.World, at func(string) func()) {
		var own handles.Timeout
		own = handles.SetTimeout(l, time.Second, func() {
			at("own")()
			if own.Refresh(); world.Elapsed() > 2*time.Second {
				own.Stop()
				handles.SetTimeout(l, time.Second, at("successor"))
			}
		})
		handles.SetTimeout(l, time.Second/2, func() { own.Refresh() })
	}, "own@1.5s own@2.5s successor@3.5s")
}

func TestSteadyTimeoutsAllocateNothing(t *testing.T) {
	if debug.Enabled {
		t.Skip("debug checks may allocate")
	}
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		if n := testing.AllocsPerRun(100, func() { handles.SetTimeout(l, time.Hour, nil).Stop() }); n != 0 {
			t.Errorf("%v allocations", n)
		}
	})
}

// Spares are kept in batches, and a load that goes to and fro across the edge of one is as steady as any other.
func TestTimeoutsAllocateNothingHoweverManyAreSpare(t *testing.T) {
	if debug.Enabled {
		t.Skip("debug checks may allocate")
	}
	looptest.Each(t, func(t *looptest.Env) {
		l, burst := t.Loop(), make([]handles.Timeout, 2100)
		for i := range burst {
			burst[i] = handles.SetTimeout(l, time.Hour, nil)
		}
		for spare, timeout := range burst {
			// Spares are kept in batches of 1,024, and each count stops the world, so it looks only near their edges.
			if timeout.Stop(); (spare+8)%1024 >= 16 {
				continue
			}
			n := testing.AllocsPerRun(10, func() {
				a, b := handles.SetTimeout(l, time.Hour, nil), handles.SetTimeout(l, time.Hour, nil)
				a.Stop()
				b.Stop()
			})
			if n != 0 {
				t.Fatalf("%v allocations with about %d spare", n, spare)
			}
		}
	})
}
