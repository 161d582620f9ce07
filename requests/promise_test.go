package requests_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
	"github.com/gyre/gyre/sim"
)

var errRejected = errors.New("rejected")

func settleAfter(l *reactor.Loop, delay time.Duration, value int, err error) *requests.Promise[int] {
	p, settle := requests.NewPromise[int](l)
	handles.SetTimeout(l, delay, func() {
		settle(value, err)
		settle(-1, nil) // only the first counts
	})
	return p
}

func record[T any](trace *looptest.Trace, name string) func(T, error) {
	return func(value T, err error) { trace.Add(fmt.Sprintf("%s=%v,%v", name, value, err)) }
}

func TestPromiseChain(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		number := requests.Then(requests.Resolved(l, "20"), strconv.Atoi)
		failed := requests.Chain(number, func(n int) *requests.Promise[int] { return settleAfter(l, 0, n, errRejected) })
		skipped := requests.Then(failed, func(int) (string, error) { return "not skipped", nil })
		skipped.Finally(trace.Note("finally")).
			Catch(func(err error) (string, error) { return "caught:" + err.Error(), nil }).
			Catch(func(error) (string, error) { return "not skipped", nil }).
			Done(record[string](trace, "end"))
		number.Done(record[int](trace, "number"))
		l.NextTick(trace.Note("tick"))
		trace.Want("")
		t.Must(l.Run())
		trace.Want("tick number=20,<nil> finally end=caught:rejected,<nil>")
	})
}

func TestAllRaceAndTimeout(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		world := sim.New()
		t.Options = world.Options()
		l, trace := t.Loop(), t.Trace()
		after := func(seconds int, err error) *requests.Promise[int] {
			return settleAfter(l, time.Duration(seconds)*time.Second, seconds, err)
		}
		requests.All[int](l).Done(record[[]int](trace, "none"))
		requests.All(l, after(2, nil), after(1, nil)).Done(record[[]int](trace, "all"))
		requests.All(l, after(9, errRejected), after(3, errRejected)).Done(record[[]int](trace, "broken"))
		requests.Race(l, after(9, errRejected), after(4, nil)).Done(record[int](trace, "race"))
		after(5, nil).Timeout(time.Hour).Done(record[int](trace, "quick"))
		after(9, nil).Timeout(6 * time.Second).Done(func(_ int, err error) {
			t.WantError(err, os.ErrDeadlineExceeded)
			trace.Add("slow")
		})
		t.Must(l.Run())
		trace.Want("none=[],<nil> all=[2 1],<nil> broken=[],rejected race=4,<nil> quick=5,<nil> slow")
		if world.Elapsed() != 9*time.Second {
			t.Errorf("the loop lived for %v", world.Elapsed())
		}
	})
}

func TestUnhandledRejectionIsLoggedOnce(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		requests.Then(settleAfter(l, 0, 0, errRejected), func(n int) (int, error) { return n, nil })
		late, settle := requests.NewVoidPromise(l)
		settle(errors.New("handled in time"))
		l.NextTick(func() { late.Done(func(struct{}, error) {}) })
		t.Must(l.Run())
		if logged := t.Logs.TakeAll(); len(logged) != 1 || logged[0].ContextMap()["error"] != "rejected" {
			t.Errorf("logged %v", logged)
		}
	})
}

func TestPanicInAReactionEndsOnlyItsScope(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		shared := settleAfter(l, 0, 1, nil)
		var scope loop.Scope
		var derived *requests.Promise[int]
		scope.Init(loop.Of(l))
		loop.Of(l).Within(&scope, func() {
			derived = requests.Then(shared, func(int) (int, error) { panic("boom") })
			shared.Finally(trace.Note("finally"))
			shared.Done(func(_ int, err error) { t.WantError(err, reactor.ErrScopeEnded) })
			never, _ := requests.NewPromise[int](l)
			never.Timeout(time.Hour).Done(func(_ int, err error) { trace.Add(fmt.Sprint(errors.Is(err, context.Canceled))) })
		})
		shared.Done(record[int](trace, "root"))
		derived.Done(func(_ int, err error) { t.WantError(err, reactor.ErrScopeEnded) })
		t.Must(l.Run())
		trace.Want("finally root=1,<nil> true")
		t.WantPanics(1)
	})
}

func TestAwait(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g := t.Start(func(*reactor.Group) error { return nil })
		l := g.Loops()[1]
		if n, err := requests.Await(t.Context(), l, func() *requests.Promise[int] { return settleAfter(l, 0, 7, nil) }); n != 7 || err != nil {
			t.Errorf("got %d, %v", n, err)
		}
		ctx, cancel := context.WithCancelCause(t.Context())
		for want, giveUp := range []func(){func() { cancel(errRejected) }, g.Shutdown} {
			_, err := requests.Await([]context.Context{ctx, t.Context()}[want], l, func() *requests.Promise[int] {
				giveUp()
				never, _ := requests.NewPromise[int](l)
				return never
			})
			t.WantError(err, []error{errRejected, reactor.ErrClosed}[want])
		}
	})
}

func TestSlicesLetTheLoopTurn(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace, steps := t.Loop(), t.Trace(), 0
		requests.InSlices(l, func() bool { steps++; return steps < 1000 }, func(err error) { trace.Add(fmt.Sprint(steps, err)) })
		t.Must(l.Run())
		trace.Want("1000 <nil>")

		endless := requests.InSlices(l, func() bool { return true }, func(err error) { trace.Add(err.Error()) })
		handles.SetTimeout(l, 5*time.Millisecond, func() { trace.Add(fmt.Sprint(endless.Cancel())) })
		t.Must(l.Run())
		trace.Add(fmt.Sprint(endless.Cancel()))
		trace.Want("true context canceled false")
	})
}

func ExamplePromise() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		panic(err)
	}
	defer l.Close()

	text, settle := requests.NewPromise[string](l)
	handles.SetTimeout(l, time.Millisecond, func() { settle("42", nil) })
	requests.Then(text, strconv.Atoi).Timeout(time.Minute).Done(func(n int, err error) { fmt.Println(n+1, err) })
	fmt.Println(l.Run())
	// Output:
	// 43 <nil>
	// <nil>
}

func TestAbandonedAwaitLeavesNothingOnTheLoop(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		type bulky [32 << 10]byte
		const waits = 500
		heap := func() int64 {
			var m runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&m)
			return int64(m.HeapAlloc)
		}
		l := t.Loop()
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		before := heap()
		for range waits {
			_, err := requests.Await(ctx, l, func() *requests.Promise[bulky] {
				never, _ := requests.NewPromise[bulky](l)
				return never
			})
			t.WantError(err, context.Canceled)
		}
		t.Must(l.Run())
		if kept := heap() - before; kept > waits*int64(len(bulky{}))/4 {
			t.Errorf("%d bytes are kept", kept)
		}
	})
}

func TestSlicedJobsShareOneSliceAndAllAdvance(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const jobs = 20
		l, ended, inTurn := t.Loop(), 0, 0
		for range jobs {
			requests.InSlices(l, func() bool {
				for start := time.Now(); time.Since(start) < 2*time.Millisecond; {
					time.Sleep(time.Millisecond)
				}
				inTurn++
				return false
			}, func(err error) { t.Must(err); ended++ })
		}
		for ended < jobs && !t.Failed() {
			inTurn = 0
			if t.Must(l.RunOnce()); inTurn > 1 {
				t.Errorf("one iteration took %d steps, each longer than the slice", inTurn)
			}
		}
		endless := requests.InSlices(l, func() bool { return true }, nil)
		requests.InSlices(l, func() bool { ended--; return ended > 0 }, func(error) { endless.Cancel() })
		t.Must(l.Run())
	})
}

func TestReactionsKeepTheirOrderAcrossPromises(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		note := func(name string) func(int, error) { return func(int, error) { trace.Add(name) } }
		p, settle := requests.NewPromise[int](l)
		p.Done(func(int, error) { trace.Add("a"); p.Done(note("f")) })
		p.Done(note("b"))
		settle(1, nil)
		l.QueueMicrotask(trace.Note("c"))
		requests.Resolved(l, 2).Done(note("d"))
		p.Done(note("e"))
		t.Must(l.Run())
		trace.Want("a b c d e f")
	})
}

func TestThenTakesOneAllocation(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		p, _ := requests.NewPromise[int](t.Loop())
		if n := testing.AllocsPerRun(100, func() { p = requests.Then(p, func(v int) (int, error) { return v, nil }) }); n > 1 {
			t.Error(n)
		}
	})
}
