package actor_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

func startGroup(t *looptest.Env) (*looptest.Running, context.Context) {
	ctx, cancel := context.WithTimeout(context.Background(), looptest.Patience)
	t.Cleanup(cancel)
	return t.Start(func(*reactor.Group) error { return nil }), ctx
}

type numbered struct{ sender, serial int }

// Both loops and three goroutines send to one actor, each mixing the methods open to it.
func TestOnceAndInOrder(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const senders = 5
		g, ctx := startGroup(t)
		for seed, mailbox := range []int{3, 50, 4096} {
			each := min(3000, 40*mailbox) // a small mailbox takes a thread's wake-up for every few messages
			var next [senders]int
			ref := must(actor.Options[numbered]{Mailbox: mailbox}.Spawn(g.Group, func(*actor.Context[numbered]) actor.Handler[numbered] {
				return func(m numbered) {
					if m.serial != next[m.sender] {
						t.Errorf("mailbox %d: got %v, want serial %d", mailbox, m, next[m.sender])
					}
					next[m.sender] = m.serial + 1
				}
			}))
			finished := make(chan int, senders)
			for _, l := range g.Loops() {
				random, m := rand.New(rand.NewPCG(uint64(seed), uint64(l.Index()))), numbered{sender: l.Index()}
				var produce func()
				produce = func() {
					for ; m.serial < each; m.serial++ {
						if random.IntN(100) == 0 {
							l.SetImmediate(produce)
							return
						}
						if (random.IntN(8) > 0 || ref.Send(m) != nil) && ref.TellOrWait(l, m, produce) != nil {
							return
						}
					}
					finished <- m.sender
				}
				t.Must(l.Post(produce))
			}
			for sender := 2; sender < senders; sender++ {
				go func() {
					for serial := range each {
						t.WantError(ref.SendWait(ctx, numbered{sender, serial}), nil)
					}
					finished <- sender
				}()
			}
			for range senders {
				looptest.Await(t, finished)
			}
			ref.Stop()
			if t.Must(ref.Wait(ctx)); next != [senders]int{each, each, each, each, each} {
				t.Errorf("mailbox %d: handled %v", mailbox, next)
			}
		}
	})
}

func TestNoLostWakeUp(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g, ctx := startGroup(t)
		ref := must(actor.Options[question]{Mailbox: 1}.Spawn(g.Loops()[1], oracle))
		for range 1500 {
			if answer, err := actor.AskWait(ctx, ref, asking("a")); answer != "a!" || err != nil {
				t.Fatalf("got %q and %v", answer, err)
			}
		}
		l, left, done := g.Loops()[0], 1500, make(chan error, 1)
		var again func(string, error)
		again = func(_ string, err error) {
			if left--; left == 0 || err != nil {
				done <- err
			} else {
				actor.Ask(l, ref, looptest.Patience, asking("a"), again)
			}
		}
		t.On(l, func() { again("", nil) })
		t.Must(looptest.Await(t, done))
	})
}

// Whatever was accepted is handled or buried, however a stop and the senders interleave.
func TestStopRacesSenders(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g, ctx := startGroup(t)
		random := rand.New(rand.NewPCG(1, 2))
		for round := range 150 {
			var accepted atomic.Int64
			handled, buried, stopAt := 0, 0, 1+random.Int64N(300)
			ref := must(actor.Options[int]{OnDeadLetter: func(int) { buried++ }}.Spawn(g.Group, func(*actor.Context[int]) actor.Handler[int] {
				return func(int) { handled++ }
			}))
			var senders sync.WaitGroup
			for range 3 {
				senders.Go(func() {
					for ref.SendWait(ctx, 0) == nil {
						if accepted.Add(1) == stopAt {
							[]func(){ref.Stop, ref.Kill}[round%2]()
						}
					}
				})
			}
			senders.Wait()
			t.WantError(ref.Wait(ctx), []error{nil, actor.ErrKilled}[round%2])
			if int64(handled+buried) != accepted.Load() || round%2 == 0 && buried > 0 {
				t.Fatalf("round %d: %d accepted, %d handled, %d buried", round, accepted.Load(), handled, buried)
			}
		}
		t.Eventually("the metrics are back at zero", func() bool { return g.Stats().Mailbox == 0 && g.Stats().Actors == 0 })
	})
}

func TestNamesAreAtomic(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g, _ := startGroup(t)
		named, idle := options{Name: "n"}, func(self) handler { return nil }
		race := func(spawn func(reactor.Host, actor.Start[string]) (actor.Ref[string], error)) (live map[actor.Ref[string]]bool) {
			var refs [4]actor.Ref[string]
			var racers sync.WaitGroup
			for i := range refs {
				racers.Go(func() { refs[i] = must(spawn(g.Group, idle)) })
			}
			racers.Wait()
			live = map[actor.Ref[string]]bool{}
			for _, ref := range refs {
				if !ref.Stopped() {
					live[ref] = true
				}
			}
			return live
		}
		for range 200 {
			shared, replaced := race(named.GetOrSpawn), race(named.Replace)
			holder := must(actor.Lookup[string](g.Group, "n"))
			if len(shared) != 1 || len(replaced) != 1 || !replaced[holder] {
				t.Fatalf("%d live after GetOrSpawn and %d after Replace", len(shared), len(replaced))
			}
			holder.Stop()
		}
	})
}

func TestBlockingCallsEnd(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g, ctx := startGroup(t)
		ref := must(actor.Spawn(g.Group, oracle))
		brief, cancel := context.WithTimeout(ctx, time.Millisecond)
		defer cancel()
		_, err := actor.AskWait(brief, ref, asking("ignore"))
		t.WantError(err, context.DeadlineExceeded)
		t.WantError(ref.Wait(brief), context.DeadlineExceeded)

		_, err = actor.AskWait(ctx, ref, asking("panic"))
		if _, ok := errors.AsType[*reactor.PanicError](err); !ok || !errors.Is(err, actor.ErrStopped) {
			t.Errorf("an ask that panicked gave %v", err)
		}
		t.WantPanics(1)
		g.Shutdown()
		t.Must(g.Wait())
		_, err = actor.AskWait(ctx, ref, asking("a"))
		t.WantError(err, actor.ErrStopped)
		t.Must(ref.Wait(ctx))
	})
}

// An actor that never runs dry leaves room for timers, and shutdown still ends it gracefully.
func TestBusyActorYields(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = 2 * time.Second
		l, handled := t.Loop(), 0
		ref := must(actor.Spawn(l, func(c *actor.Context[int]) actor.Handler[int] {
			c.OnStop(func(cause error) { t.WantError(cause, nil) })
			return func(int) {
				if handled++; handled == 1 {
					handles.SetTimeout(l, time.Millisecond, l.Stop)
				}
				if handled <= 200 {
					time.Sleep(200 * time.Microsecond)
				}
				_ = c.Self().Tell(l, 0)
			}
		}))
		t.Must(ref.Tell(l, 0))
		if t.Must(l.Run()); handled > 20 {
			t.Errorf("a 1 ms timer waited for %d slow messages", handled)
		}
	})
}

func TestTearDownKillsWhatIsLeft(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = -1
		g, ctx := startGroup(t)
		var stops atomic.Int32
		started := make(chan bool)
		parent := must(actor.Spawn(g.Group, func(c self) handler {
			c.OnStop(func(error) { stops.CompareAndSwap(1, 2) })
			must(options{Parent: c}.Spawn(g.Group, func(c self) handler {
				c.OnStop(func(error) { stops.Add(1) })
				close(started)
				return nil
			}))
			return nil
		}))
		looptest.Await(t, started)
		g.Shutdown()
		if t.WantError(parent.Wait(ctx), actor.ErrKilled); stops.Load() != 2 {
			t.Errorf("the stop hooks left %d, want the child's and then the parent's", stops.Load())
		}
	})
}

func heapInUse() int64 {
	runtime.GC()
	runtime.GC() // the second empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestIdleActorIsSmallEvenAfterABurst(t *testing.T) {
	if debug.Enabled {
		t.Skip("the race detector pads small objects")
	}
	const count = 20_000
	refs := make([]actor.Ref[int], count)
	simulate(t, func(w *world) {
		before := heapInUse()
		for i := range refs {
			refs[i] = must(actor.Spawn(w.group, func(*actor.Context[int]) actor.Handler[int] {
				total := 0
				return func(n int) { total += n }
			}))
			for range 8 {
				_ = refs[i].Tell(w.here, 1)
			}
		}
		w.after(time.Minute, func() {
			if each := (heapInUse() - before) / count; each > 256 {
				t.Errorf("an idle actor takes %d bytes", each)
			}
		})
	})
}

func TestTellWithinALoopDoesNotAllocate(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, total := t.Loop(), 0
		ref := must(actor.Spawn(l, func(*actor.Context[int]) actor.Handler[int] { return func(n int) { total += n } }))
		allocations := testing.AllocsPerRun(20, func() {
			total = 0
			for range 100 {
				_ = ref.Tell(l, 1)
			}
			for total < 100 {
				t.Must(l.RunNoWait())
			}
		})
		if empty := testing.AllocsPerRun(20, func() { t.Must(l.RunNoWait()) }); allocations > empty+5 {
			t.Errorf("%v allocations for 100 messages, and %v for none", allocations, empty)
		}
	})
}

func TestGivingMemoryBackRacesSenders(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		g, ctx := startGroup(t)
		l := g.Loops()[0]
		ref := must(actor.Spawn(l, oracle))
		t.On(l, func() { handles.NewIdle(l, func() { actor.Sweep(l) }) })
		var askers sync.WaitGroup
		for range 3 {
			askers.Go(func() {
				for range 300 {
					if answer, err := actor.AskWait(ctx, ref, asking("a")); answer != "a!" {
						t.Errorf("got %q and %v", answer, err)
						return
					}
				}
			})
		}
		askers.Wait()
		t.Eventually("the empty mailbox holds nothing", func() bool { return !ref.HasInlet() })
	})
}
