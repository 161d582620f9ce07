package reactor_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

func TestPhasesRunInOrder(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		note := func() {
			phase := l.Phase().String()
			trace.Add(phase)
			l.QueueMicrotask(func() { trace.Add("m") })
			l.NextTick(func() { trace.Add("t") })
		}
		note()
		handles.NewTimer(l, note).Start(0, 0)
		hooks := []*handles.Hook{handles.NewCheck(l, note), handles.NewPrepare(l, note), handles.NewIdle(l, note)}
		t.Must(l.Post(note))
		l.SetImmediate(func() { handles.NewTimer(l, note).Start(0, 0) })
		closer := handles.NewTimer(l, nil)
		closer.OnClose(note)
		closer.OnClose(func() {
			for _, h := range hooks {
				h.Stop()
			}
		})
		closer.Close()
		t.Must(l.Run())
		trace.Want("setup t m timers t m idle t m prepare t m poll t m check t m close t m timers t m")
	})
}

func TestTicksDrainBeforeEachRoundOfMicrotasks(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		l.QueueMicrotask(func() {
			l.NextTick(trace.Note("tick3"))
			l.QueueMicrotask(trace.Note("micro2"))
			trace.Add("micro1")
		})
		l.NextTick(func() {
			l.NextTick(trace.Note("tick2"))
			trace.Add("tick1")
		})
		t.Must(l.Run())
		trace.Want("tick1 tick2 micro1 micro2 tick3")
	})
}

func TestImmediates(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		var cleared, first reactor.Immediate
		cleared.Clear()
		first = l.SetImmediate(func() {
			cleared.Clear()
			first.Clear()
			l.SetImmediate(trace.Note("next"))
			l.SetImmediate(trace.Note("carried")).Unref()
		})
		cleared = l.SetImmediate(trace.Note("cleared"))
		again := l.SetImmediate(trace.Note("same"))
		again.Unref()
		again.Ref()
		t.Must(l.RunOnce())
		trace.Want("same")
		t.Must(l.Run())
		l.SetImmediate(trace.Note("alone")).Unref()
		t.Must(l.Run())
		trace.Want("next carried")
	})
}

func TestRunModes(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		far := handles.SetTimeout(l, time.Hour, trace.Note("far"))
		if t.Must(l.RunNoWait()); !l.Alive() {
			t.Error("a timer must keep the loop alive")
		}
		handles.SetTimeout(l, 5*time.Millisecond, trace.Note("near"))
		t.Must(l.RunOnce())
		trace.Want("near")

		var idle *handles.Hook
		idle = handles.NewIdle(l, func() { idle.Stop() })
		check := handles.NewCheck(l, trace.Note("check"))
		t.Must(l.RunOnce()) // it must not wait for the far timer
		trace.Want("check")
		check.Close()

		handles.NewPrepare(l, far.Unref).Unref() // the last reference goes just before the poll
		if t.Must(l.Run()); l.Alive() {
			t.Error("nothing referenced is left")
		}
	})
}

func TestStop(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		var timer *handles.Timer
		timer = handles.NewTimer(l, func() {
			trace.Add("fired")
			timer.Start(0, 0)
			l.Stop()
		})
		timer.Start(0, 0)
		l.Stop()
		t.Must(l.Run())
		trace.Want("")
		for range 2 {
			t.Must(l.Run())
			trace.Want("fired")
		}
		timer.Close()
	})
}

func TestIdleLoopNeverWakes(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g := t.Start(func(*reactor.Group) error { return nil })
		t.Eventually("the loops sleep", func() bool {
			before := g.Stats()
			time.Sleep(200 * time.Millisecond)
			slept := g.Stats().Since(before)
			return slept.Iterations == 0 && slept.Utilization() == 0 && slept.Idle >= 400*time.Millisecond
		})
	})
}

func TestPostKeepsEachSendersOrder(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Start(func(*reactor.Group) error { return nil }).Loops()[1]
		const each = 40_000
		var next [4]int
		var senders sync.WaitGroup
		for sender := range next {
			senders.Go(func() {
				for i := range each {
					t.WantError(l.PostWait(context.Background(), func() {
						if next[sender] == i {
							next[sender]++
						}
					}), nil)
				}
			})
		}
		senders.Wait()
		t.Eventually("there is room", func() bool { return l.Stats().Inbox == 0 })
		t.On(l, func() {
			if next != [4]int{each, each, each, each} {
				t.Errorf("in order: %v", next)
			}
		})
	})
}

func TestNoWakeUpIsLost(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.Spin = reactor.Off
		l := t.Start(func(*reactor.Group) error { return nil }).Loops()[0]
		for range 3000 {
			t.On(l, func() {})
		}
	})
}

func TestInboxIsBoundedAndFair(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, ran, posted := t.Loop(), 0, 0
		for ; l.Post(func() { ran++ }) == nil; posted++ {
		}
		t.WantError(l.Post(nil), reactor.ErrInboxFull)
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		defer cancel()
		t.WantError(l.PostWait(ctx, nil), context.DeadlineExceeded)
		if t.Must(l.RunOnce()); posted != 65536 || ran == 0 || ran > posted/8 {
			t.Errorf("one iteration ran %d of %d", ran, posted)
		}
		if t.Must(l.Close()); ran != posted {
			t.Errorf("by the close, %d of %d had run", ran, posted)
		}
		t.WantError(l.Post(nil), reactor.ErrClosed)
		t.WantError(l.Run(), reactor.ErrClosed)
	})
}

func TestRefusedPostsMakeNoRoomForOthers(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const senders = 4
		l := t.Loop()
		var accepted atomic.Int64
		var all sync.WaitGroup
		for range senders {
			all.Go(func() {
				for range 1_000_000 {
					if l.Post(func() {}) == nil {
						accepted.Add(1)
					}
				}
			})
		}
		if all.Wait(); accepted.Load() < 65536 || accepted.Load() >= 65536+senders {
			t.Errorf("%d posts wait", accepted.Load())
		}
	})
}

func TestPanicInTheRootComesBackFromRun(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace, boom := t.Loop(), t.Trace(), errors.New("boom")
		far := handles.SetTimeout(l, time.Hour, nil)
		l.NextTick(func() { panic(boom) })
		l.NextTick(trace.Note("next"))
		err := l.Run()
		if p, ok := errors.AsType[*reactor.PanicError](err); !ok || !errors.Is(err, boom) || !strings.Contains(string(p.Stack), "loop_test.go") {
			t.Errorf("Run returned %v", err)
		}
		trace.Want("next")
		t.WantPanics(1)
		far.Stop()
		t.Must(l.Run())
	})
}

func TestLoopRefusesMisuse(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		l.SetImmediate(func() {
			if l.Run() == nil || l.Close() == nil {
				t.Error("a callback could run or close its own loop")
			}
		})
		t.Must(l.Run())
		errs := make(chan error)
		go func() { errs <- l.Run() }()
		if <-errs == nil {
			t.Error("a second goroutine could run the loop")
		}
	})
}

func TestCallFromAnotherGoroutinePanics(t *testing.T) {
	if !debug.Enabled {
		t.Skip("checked only under -race or the gyredebug tag")
	}
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Start(func(*reactor.Group) error { return nil }).Loops()[0]
		defer func() {
			if text, _ := recover().(string); !strings.Contains(text, "another goroutine") {
				t.Errorf("recovered %q", text)
			}
		}()
		handles.SetTimeout(l, time.Hour, nil)
	})
}

func TestSchedulingAllocatesNothing(t *testing.T) {
	if debug.Enabled {
		t.Skip("debug checks may allocate")
	}
	looptest.Each(t, func(t *looptest.Env) {
		l, ran := t.Loop(), 0
		count := func() { ran++ }
		timer := handles.NewTimer(l, count)
		allocs := testing.AllocsPerRun(100, func() {
			l.NextTick(count)
			l.QueueMicrotask(count)
			l.SetImmediate(count)
			timer.Start(0, 0)
			t.WantError(l.Run(), nil)
		})
		if allocs != 0 || ran != 404 {
			t.Errorf("%v allocations a round, and %d callbacks", allocs, ran)
		}
	})
}
