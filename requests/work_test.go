package requests_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
	"github.com/gyre/gyre/sim"
)

func answer(context.Context) (int, error) { return 42, nil }

// busyPool returns a pool whose one worker is taken until release.
func busyPool(t *looptest.Env, l *reactor.Loop, queueLimit int) (p *pool.Pool, running requests.Request, release func()) {
	p, err := pool.New(pool.Options{Size: 1, QueueLimit: queueLimit})
	t.Must(err)
	t.Cleanup(p.Close)
	started, gate := make(chan struct{}), make(chan struct{})
	running = requests.WorkOn(context.Background(), l, p, func(context.Context) (int, error) {
		close(started)
		<-gate
		return 7, nil
	}, func(n int, err error) {
		if n != 7 || err != nil {
			t.Errorf("the running job gave %d, %v", n, err)
		}
	})
	looptest.Await(t, started)
	release = sync.OnceFunc(func() { close(gate) })
	t.Cleanup(release)
	return p, running, release
}

func TestWorkCompletesInThePollPhase(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, calls := t.Loop(), 0
		r := requests.Work(t.Context(), l, answer, func(n int, err error) {
			if calls++; n != 42 || err != nil || l.Phase() != reactor.PhasePoll {
				t.Errorf("got %d, %v in phase %v", n, err, l.Phase())
			}
		})
		if calls != 0 || !l.Alive() {
			t.Error("a request must wait, and keep the loop alive")
		}
		t.Must(l.Run())
		// The finished request must not reach the one that reuses its memory.
		p, _, release := busyPool(t, l, 0)
		requests.WorkOn(t.Context(), l, p, answer, func(_ int, err error) { t.WantError(err, nil) })
		if r.Cancel() || calls != 1 {
			t.Errorf("%d calls, or cancelled after its end", calls)
		}
		release()
		t.Must(l.Run())
	})
}

func TestWorkThatNeverStarts(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		p, running, release := busyPool(t, l, 2)
		left := 0
		submit := func(ctx context.Context, want error) requests.Request {
			left++
			return requests.WorkOn(ctx, l, p, func(context.Context) (int, error) {
				t.Error("it ran")
				return 0, nil
			}, func(_ int, err error) {
				t.WantError(err, want)
				if left--; left == 0 {
					release()
				}
			})
		}
		ctx, cancel := context.WithCancelCause(t.Context())
		queued := submit(t.Context(), context.Canceled)
		submit(ctx, io.ErrNoProgress)
		submit(t.Context(), pool.ErrQueueFull)
		cancel(io.ErrNoProgress)
		if running.Cancel() || !queued.Cancel() || queued.Cancel() || left != 3 {
			t.Error("only a queued job can be cancelled, once, and never inline")
		}
		t.Must(l.Run())
	})
}

func TestWorkReportsPanicsAndUnheardErrors(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		var got error
		requests.Work(t.Context(), l, func(context.Context) (int, error) { panic("boom") }, func(_ int, err error) { got = err })
		requests.Work(t.Context(), l, func(context.Context) (int, error) { return 0, io.EOF }, nil)
		t.Must(l.Run())
		if p, ok := errors.AsType[*reactor.PanicError](got); !ok || p.Value != "boom" || !strings.Contains(string(p.Stack), "work_test.go") {
			t.Error(got)
		}
		if logs := t.Logs.TakeAll(); len(logs) != 1 {
			t.Error("logged:", logs)
		}
	})
}

func untilCancelled(started chan<- struct{}) func(context.Context) (int, error) {
	return func(ctx context.Context) (int, error) {
		started <- struct{}{}
		<-ctx.Done()
		return 1, nil
	}
}

func TestWorkEndsWithItsScope(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, calls, started := t.Loop(), 0, make(chan struct{}, 1)
		c, scope := loop.Of(l), new(loop.Scope)
		scope.Init(c)
		cancelled := func(n int, err error) {
			if calls++; n != 0 || !errors.Is(err, reactor.ErrScopeEnded) {
				t.Errorf("got %d, %v", n, err)
			}
		}
		p, _, release := busyPool(t, l, 0)
		c.Within(scope, func() {
			requests.Work(t.Context(), l, untilCancelled(started), cancelled)
			requests.WorkOn(t.Context(), l, p, answer, cancelled)
			looptest.Await(t, started)
			scope.End(loop.ErrScopeEnded)
			requests.Work(t.Context(), l, answer, cancelled)
		})
		release()
		t.Must(l.Run())
		if ran := p.Stats().Total().Completed; calls != 3 || ran != 1 {
			t.Errorf("%d callbacks, %d jobs run", calls, ran)
		}
	})
}

func TestWorkCompletesThroughShutdown(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const each = 20
		t.Options.Loops, t.Options.DrainTimeout = 8, 20*time.Millisecond
		g := t.Start(func(*reactor.Group) error { return nil })
		var calls atomic.Int32
		started := make(chan struct{}, 8*each)
		for _, l := range g.Loops() {
			t.On(l, func() {
				for range each {
					requests.Work(context.Background(), l, untilCancelled(started), func(_ int, err error) {
						calls.Add(1)
						t.WantError(err, reactor.ErrClosed)
					})
				}
			})
		}
		g.Shutdown()
		t.Must(g.Wait())
		if calls.Load() != 8*each {
			t.Errorf("%d callbacks", calls.Load())
		}
	})
}

func TestGoLeavesTheSharedPoolFree(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const waiters = 200
		l, started, calls := t.Loop(), make(chan struct{}, waiters), 0
		ctx, cancel := context.WithCancel(t.Context())
		for range waiters {
			requests.Go(ctx, l, untilCancelled(started), func(n int, _ error) { calls += n })
		}
		for range waiters {
			looptest.Await(t, started)
		}
		requests.Work(t.Context(), l, answer, func(int, error) { cancel() })
		t.Must(l.Run())
		if calls != waiters {
			t.Errorf("%d callbacks", calls)
		}
	})
}

func TestWorkReportsABadPoolSize(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		if shared, err := pool.Shared(); err == nil {
			shared.Close()
		}
		t.Setenv(pool.SizeVariable, "-2")
		l := t.Loop()
		var got error
		requests.Work(t.Context(), l, answer, func(_ int, err error) { got = err })
		t.Must(l.Run())
		if got == nil || !strings.Contains(got.Error(), pool.SizeVariable) {
			t.Error(got)
		}
	})
}

func TestWorkRunsInOrderInASimulation(t *testing.T) {
	l, err := sim.New().Options().NewLoop()
	if err != nil {
		t.Fatal(err)
	}
	var trace []string
	for _, name := range []string{"a", "cancelled", "panics", "b"} {
		r := requests.Work(t.Context(), l, func(context.Context) (string, error) {
			if name == "panics" {
				panic(name)
			}
			return name, nil
		}, func(got string, err error) { trace = append(trace, fmt.Sprint(got, err == nil)) })
		if name == "cancelled" && (!r.Cancel() || r.Cancel()) {
			t.Error("a queued job can be cancelled exactly once")
		}
	}
	if err := errors.Join(l.Run(), l.Close()); err != nil || fmt.Sprint(trace) != "[false atrue false btrue]" {
		t.Error(trace, err)
	}
}

func TestUnheardPanicIsLoggedWithItsStack(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		requests.Work(t.Context(), l, func(context.Context) (int, error) { panic("boom") }, nil)
		t.Must(l.Run())
		t.WantPanics(1)
	})
}

func TestWorkContextEndsAfterTheCallbackHoweverLateItIsUsed(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		type key struct{}
		l, parent := t.Loop(), context.WithValue(t.Context(), key{}, "value")
		var untouched, derived context.Context
		requests.Work(parent, l, func(ctx context.Context) (context.Context, error) { return ctx, ctx.Err() },
			func(ctx context.Context, err error) { untouched = ctx; t.Must(errors.Join(err, ctx.Err())) })
		requests.Work(parent, l, func(ctx context.Context) (context.Context, error) {
			child, cancel := context.WithTimeout(ctx, time.Hour)
			t.Cleanup(cancel)
			return child, nil
		}, func(ctx context.Context, _ error) { derived = ctx })
		t.Must(l.Run())
		for _, ctx := range []context.Context{untouched, derived} {
			looptest.Await(t, ctx.Done())
			if t.WantError(context.Cause(ctx), context.Canceled); ctx.Err() == nil || ctx.Value(key{}) != "value" {
				t.Error(ctx.Err(), ctx.Value(key{}))
			}
		}
	})
}
