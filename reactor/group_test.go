package reactor_test

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

func idle(*reactor.Group) error { return nil }

func TestGroupEndsWithItsContextOrItsError(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		ctx, cancel := context.WithCancel(context.Background())
		trace := t.Trace()
		t.Options.DrainTimeout = time.Hour
		t.Must(t.Options.Run(ctx, func(g *reactor.Group) error {
			l := g.Loops()[0]
			handles.SetInterval(l, time.Millisecond, cancel).OnClose(trace.Note("closed")) // the drain must not wait for it
			l.OnShutdown(trace.Note("told"))
			return nil
		}))
		trace.Want("told closed")

		boom := errors.New("boom")
		t.WantError(t.Options.Run(context.Background(), func(*reactor.Group) error { return boom }), boom)
		t.WantError(t.Options.Run(context.Background(), func(g *reactor.Group) error {
			return g.Loops()[1].Post(func() { panic(boom) })
		}), boom)
		t.WantPanics(1)
	})
}

func TestDrainWaitsForPostsBetweenLoops(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		hops := 0
		t.Must(t.Options.Run(context.Background(), func(g *reactor.Group) error {
			var hop func()
			hop = func() {
				if hops++; hops < 500 {
					t.WantError(g.Loops()[hops%2].Post(hop), nil)
				}
			}
			g.Shutdown()
			hop()
			return nil
		}))
		if hops != 500 {
			t.Errorf("the group closed after %d hops", hops)
		}
	})
}

func TestRunOutlivesAStuckLoop(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout, t.Options.StallThreshold = time.Millisecond, -1
		release := make(chan struct{})
		defer close(release)
		err := t.Options.Run(context.Background(), func(g *reactor.Group) error {
			g.Shutdown()
			<-release
			return nil
		})
		if err == nil || !strings.Contains(err.Error(), "has not returned") {
			t.Errorf("Run returned %v", err)
		}
	})
}

func TestEachLoopHasItsOwnValueAndThread(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.Loops = 3
		g := t.Start(idle)
		thread := reactor.NewLocal(func(*reactor.Loop) int64 { return sys.ThreadID() })
		threads := make(chan int64)
		seen := map[int64]int{}
		for range 5 {
			t.Must(g.Each(func(l *reactor.Loop) {
				if thread.Get(l) != sys.ThreadID() {
					t.Error("a loop changed threads")
				}
				threads <- thread.Get(l)
			}))
			for range 3 {
				seen[looptest.Await(t, threads)]++
			}
		}
		if len(seen) != 3 {
			t.Errorf("three loops ran on %v", seen)
		}
	})
}

func TestLoopsArePinnedWhenEachCPUHasOne(t *testing.T) {
	cpus := sys.AllowedCPUs()
	if len(cpus) < 2 {
		t.Skip("needs two CPUs to pin to")
	}
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.Pin = reactor.Auto
		for _, loops := range []int{len(cpus), len(cpus) - 1} {
			t.Options.Loops = loops
			for i, l := range t.Start(idle).Loops() {
				want := cpus
				if loops == len(cpus) {
					want = cpus[i : i+1]
				}
				t.On(l, func() {
					if got := sys.AllowedCPUs(); !slices.Equal(got, want) {
						t.Errorf("loop %d of %d may run on %v", i, loops, got)
					}
				})
			}
		}
	})
}

func TestGOMAXPROCSIsRaisedAndRestored(t *testing.T) {
	if os.Getenv("GOMAXPROCS") != "" {
		t.Skip("GOMAXPROCS is fixed")
	}
	looptest.Each(t, func(t *looptest.Env) {
		runtime.SetDefaultGOMAXPROCS()
		before := runtime.GOMAXPROCS(0)
		during := func(options reactor.Options, nested func()) (procs int) {
			t.WantError(options.Run(context.Background(), func(g *reactor.Group) error {
				procs = runtime.GOMAXPROCS(0)
				nested()
				g.Shutdown()
				return nil
			}), nil)
			return procs
		}
		var inner int
		outer := during(t.Options, func() { inner = during(t.Options, func() {}) })
		if outer < before+2 || inner != outer || runtime.GOMAXPROCS(0) != before {
			t.Errorf("from %d it went to %d, %d and %d", before, outer, inner, runtime.GOMAXPROCS(0))
		}
		t.WantError(t.Options.Run(context.Background(), func(g *reactor.Group) error {
			requests.Work(context.Background(), g.Loops()[0], func(context.Context) (int, error) {
				for start := time.Now(); runtime.GOMAXPROCS(0) == outer && time.Since(start) < looptest.Patience; {
					time.Sleep(time.Millisecond)
				}
				return runtime.GOMAXPROCS(0), nil
			}, func(procs int, _ error) {
				if g.Shutdown(); procs < 2+4 || procs == outer {
					t.Errorf("with two loops and the pool at work, it went from %d to %d", outer, procs)
				}
			})
			return nil
		}), nil)
		off := t.Options
		off.RaiseProcs = reactor.Off
		if got := during(off, func() {}); got != before {
			t.Errorf("switched off, it went to %d", got)
		}
		runtime.GOMAXPROCS(before + 1)
		defer runtime.SetDefaultGOMAXPROCS()
		if got := during(t.Options, func() {}); got != before+1 || runtime.GOMAXPROCS(0) != got {
			t.Errorf("fixed at %d, it went to %d", before+1, got)
		}
	})
}

func TestGoroutinesAndTheCollectorRunBesideSaturatedLoops(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.Loops = 0
		g := t.Start(func(g *reactor.Group) error {
			return g.Each(func(l *reactor.Loop) { handles.NewIdle(l, func() {}) })
		})
		done := make(chan struct{})
		go func() {
			for range 3 {
				runtime.GC()
			}
			close(done)
		}()
		looptest.Await(t, done)
		t.Eventually("the loops are saturated", func() bool { return g.Stats().Utilization() > 0.9 })
	})
}

func TestEnvironment(t *testing.T) {
	best, err := reactor.Options{}.Plan()
	if err != nil {
		t.Fatal(err)
	}
	t.Run("as people type it", func(t *testing.T) {
		t.Setenv("GYRE_LOOPS", " 3\r\n")
		t.Setenv("GYRE_BACKEND", " "+strings.ToUpper(best.Backend)+" ")
		t.Setenv("GYRE_SPIN", "Yes")
		t.Setenv("GYRE_PIN", "OFF")
		t.Setenv("GYRE_DRAIN_TIMEOUT", "10 S")
		t.Setenv("GYRE_STALL", "")
		if p, err := (reactor.Options{}).Plan(); err != nil || p.Loops != 3 || p.Backend != best.Backend || !p.Spins || p.Pinned {
			t.Errorf("got %+v, %v", p, err)
		}
		if p, err := (reactor.Options{Loops: 1, Spin: reactor.Off}).Plan(); err != nil || p.Loops != 1 || p.Spins {
			t.Errorf("options must win, but got %+v, %v", p, err)
		}
	})
	for _, setting := range []string{"GYRE_LOOPS=0", "GYRE_LOOPS=-2", "GYRE_LOOPS=two", "GYRE_LOOPS=5000", "GYRE_BACKEND=select", "GYRE_PIN=may\nbe",
		"GYRE_SPIN=2", "GYRE_RAISE_PROCS=up", "GYRE_DRAIN_TIMEOUT=5", "GYRE_STALL=-1s", "GYRE_MEMORY_BUDGET_MB=1G"} {
		t.Run(setting, func(t *testing.T) {
			name, value, _ := strings.Cut(setting, "=")
			t.Setenv(name, value)
			if _, err := (reactor.Options{}).Plan(); err == nil || !strings.Contains(err.Error(), name) || strings.Contains(err.Error(), "\n") {
				t.Errorf("got %v", err)
			}
		})
	}
}
