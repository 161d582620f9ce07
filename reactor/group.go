package reactor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/pool"
)

// abortGrace is how long Run waits, after the drain, for a callback or a job that will not return.
const abortGrace = time.Second

var groupCount atomic.Int64

// Group is a set of loops, each on a thread of its own. Any goroutine may call its methods.
type Group struct {
	loops  []*Loop
	shared loop.Shared
	plan   Plan
	alone  bool // its one loop is run by the user
	stalls stallDetector

	workers  atomic.Int64 // of the pool, until Ps have been set aside for them
	shutdown sync.Once
	draining chan struct{}
	busy     atomic.Int64
	finished atomic.Bool
	failure  atomic.Pointer[error]
}

// Main is Options{}.Main.
func Main(setup func(*Group) error) error { return Options{}.Main(setup) }

// Main is Run for a whole program: SIGINT or SIGTERM shuts the group down, and a second one cuts the drain short.
func (o Options) Main(setup func(*Group) error) error {
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(signals)
	return o.run(context.Background(), signals, setup)
}

// Run starts a group, calls setup on its first loop, and returns once the group has shut down. That happens when ctx
// ends, [Group.Shutdown] is called, setup returns an error or a callback panics in a root scope; the last two are
// returned. Unlike a loop alone, a group goes on when it has nothing to do. Run takes no signals.
func (o Options) Run(ctx context.Context, setup func(*Group) error) error {
	return o.run(ctx, nil, setup)
}

func (o Options) run(ctx context.Context, signals <-chan os.Signal, setup func(*Group) error) error {
	workers, err := pool.SizeFromEnv() // a bad value should stop a server now, not fail its first job
	if err != nil {
		return err
	}
	g, err := o.newGroup(false)
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, g.Shutdown)()
	if g.shared.World != nil {
		g.step(setup)
		return g.takeError()
	}
	if g.plan.raiseProcs {
		defer reserveProcs(len(g.loops))()
		g.workers.Store(int64(workers))
	}
	g.stalls.start()
	defer g.stalls.stop()

	done := make(chan struct{})
	var running atomic.Int32
	running.Store(int32(len(g.loops)))
	for _, l := range g.loops {
		go func() {
			defer func() {
				if running.Add(-1) == 0 {
					close(done)
				}
			}()
			l.serve(setup)
		}()
	}
	return g.supervise(done, signals)
}

// supervise waits for the loops by the real clock, so that one that is stuck cannot hold the program for ever.
func (g *Group) supervise(done <-chan struct{}, signals <-chan os.Signal) error {
	var giveUp <-chan time.Time
	for draining, signalled := g.draining, false; ; {
		select {
		case <-done:
			return g.takeError()
		case <-draining:
			draining = nil
			if giveUp == nil {
				giveUp = time.After(max(g.shared.DrainTimeout+abortGrace, g.shared.DrainTimeout))
			}
		case <-signals:
			g.Shutdown()
			if signalled {
				g.finish()
				giveUp, signals = time.After(abortGrace), nil
			}
			signalled = true
		case <-giveUp:
			g.finish()
			return errors.Join(g.takeError(), fmt.Errorf("gyre: shutdown left behind a callback or job that has not returned; still open: %v", g.Resources()))
		}
	}
}

// serve is the life of one of a group's loops.
func (l *Loop) serve(setup func(*Group) error) {
	g := l.group
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer sys.WakePromptly()()
	if cpus := g.plan.cpus; g.plan.Pinned {
		if err := sys.PinThread(cpus[l.Index()%len(cpus)]); err != nil {
			l.Logger().Warn("a loop runs unpinned", zap.Int("loop", l.Index()), zap.Error(err))
		}
		defer sys.PinThread(cpus...) //nolint:errcheck // the thread goes back to Go with the mask it came with, if it can
	}
	if err := l.start(); err != nil {
		g.abandon(l, errors.Join(err, l.core.Driver.Close()))
		return
	}
	defer func() {
		if !l.closed {
			g.abandon(l, errors.New("gyre: a callback ended its loop's goroutine, as runtime.Goexit and testing's Fatal do"))
		}
	}()
	l.occupy(func() {
		l.runSetup(setup)
		for !g.finished.Load() {
			l.turn(true, false)
		}
		l.tearDown()
	})
}

func (l *Loop) runSetup(setup func(*Group) error) {
	if c := l.core; c.Index == 0 {
		c.Call(c.Root(), func() {
			if err := setup(l.group); err != nil {
				c.Fail(err)
			}
		})
		l.runTimers()
	}
}

// abandon ends the group at once, because one of its loops can never drain.
func (g *Group) abandon(l *Loop, err error) {
	g.fail(fmt.Errorf("loop %d: %w", l.Index(), err))
	g.finish()
}

func (o Options) newGroup(alone bool) (*Group, error) {
	plan, drivers, err := o.open()
	if err != nil {
		return nil, err
	}
	// Go starts its own poller at the first timer, and dies if no descriptor is free by then.
	time.AfterFunc(time.Hour, func() {}).Stop()

	g := &Group{plan: plan, alone: alone, draining: make(chan struct{})}
	g.shared = loop.Shared{World: *loop.WorldOf(&o), Log: o.logger(), Fail: g.fail, DrainTimeout: plan.drainTimeout, Budget: plan.budget}
	g.stalls.init(g)
	g.busy.Store(int64(len(drivers)))
	serial := strconv.FormatInt(groupCount.Add(1)-1, 10)
	for i, d := range drivers {
		l := &Loop{group: g, spinner: spinner{enabled: plan.Spins}}
		l.core = loop.Of(l)
		l.core.Init(&g.shared, i, d)
		l.core.Public = l
		l.labels = pprof.WithLabels(context.Background(), pprof.Labels(groupLabel, serial, loopLabel, strconv.Itoa(i)))
		g.loops, g.shared.Cores = append(g.loops, l), append(g.shared.Cores, l.core)
	}
	return g, nil
}

// fail keeps the first error, and stops the group.
func (g *Group) fail(err error) {
	g.failure.CompareAndSwap(nil, &err)
	if g.alone {
		g.loops[0].stopped = true
	} else {
		g.Shutdown()
	}
}

func (g *Group) takeError() error {
	if err := g.failure.Swap(nil); err != nil {
		return *err
	}
	return nil
}

// Loops returns the group's loops, in a new slice.
func (g *Group) Loops() []*Loop { return slices.Clone(g.loops) }

// Loop returns one of the group's loops: the one at index i, modulo their number.
func (g *Group) Loop(i int) *Loop {
	if i %= len(g.loops); i < 0 {
		i += len(g.loops)
	}
	return g.loops[i]
}

// Plan returns the choices that the group runs with.
func (g *Group) Plan() Plan { return g.plan }

// Each posts fn to every loop, the caller's included. It returns the errors of those that refused it.
func (g *Group) Each(fn func(*Loop)) (err error) {
	for _, l := range g.loops {
		err = errors.Join(err, l.Post(func() { fn(l) }))
	}
	return err
}
