// Package looptest runs tests on every back end, and checks that they leak nothing.
package looptest

import (
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

// Patience is how long a test waits for something that should take a moment.
const Patience = 20 * time.Second

// Env is one test on one back end.
type Env struct {
	*testing.T
	// Options name the back end, and may be changed before a loop or group is started.
	Options reactor.Options
	// Logs holds what was logged. An error there fails the test, unless the test takes it out.
	Logs *observer.ObservedLogs
}

// Each runs test once for each back end. One that is unavailable is skipped, or with GYRE_TEST_ALL_BACKENDS set, fails.
// The test must not be parallel, because descriptors and goroutines are counted for the whole process.
func Each(t *testing.T, test func(t *Env)) {
	t.Helper()
	for _, backend := range backends() {
		t.Run(backend, func(t *testing.T) {
			core, logs := observer.New(zap.InfoLevel)
			env := &Env{T: t, Logs: logs, Options: reactor.Options{Backend: backend, Loops: 2, Pin: reactor.Off, Logger: zap.New(core)}}
			if _, err := env.Options.Plan(); err != nil {
				if os.Getenv("GYRE_TEST_ALL_BACKENDS") != "" {
					t.Fatal(err)
				}
				t.Skip(err)
			}
			CheckLeaks(t)
			t.Cleanup(func() {
				for _, entry := range logs.FilterLevelExact(zap.ErrorLevel).All() {
					t.Errorf("logged: %s %v", entry.Message, entry.ContextMap())
				}
			})
			test(env)
		})
	}
}

// backends leaves out Linux's own in a build that is made to test the emulation of kqueue.
func backends() []string {
	names := driver.Names()
	return names[max(slices.Index(names, "kqueue"), 0):]
}

// CheckLeaks fails the test if, after its other clean-ups, it has left descriptors open or a loop's goroutines running.
func CheckLeaks(t *testing.T) {
	time.AfterFunc(time.Hour, func() {}).Stop() // Go's own poller takes its descriptors now
	before := OpenDescriptors()
	t.Cleanup(func() {
		if t.Failed() {
			return
		}
		if !eventually(func() bool { return OpenDescriptors() <= before }) {
			t.Errorf("%d descriptors leaked", OpenDescriptors()-before)
		}
		if !eventually(func() bool { return loopGoroutines() == "" }) {
			t.Errorf("goroutines leaked:\n%s", loopGoroutines())
		}
	})
}

func loopGoroutines() (stacks string) {
	all := make([]byte, 1<<20)
	for stack := range strings.SplitSeq(string(all[:runtime.Stack(all, true)]), "\n\n") {
		for _, pkg := range []string{"reactor", "handles", "net"} {
			if strings.Contains(stack, "created by github.com/gyre/gyre/"+pkg+".") {
				stacks += stack + "\n\n"
			}
		}
	}
	return stacks
}

func eventually(condition func() bool) bool {
	for deadline := time.Now().Add(Patience); !condition(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Eventually waits, off the loops, for a condition.
func (t *Env) Eventually(what string, condition func() bool) {
	t.Helper()
	if !eventually(condition) {
		t.Fatalf("timed out waiting until %s", what)
	}
}

// Must ends the test on an error. It may not be called on a group's loop.
func (t *Env) Must(err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Loop returns a loop for the test's own goroutine. It is closed at the end, and stopped with a failure if the test hangs.
func (t *Env) Loop() *reactor.Loop {
	t.Helper()
	l, err := t.Options.NewLoop()
	t.Must(err)
	watchdog := time.AfterFunc(Patience, func() {
		_ = l.Post(func() {
			t.Errorf("the loop is still running, for %v", l.Resources())
			l.Stop()
		})
	})
	t.Cleanup(func() {
		watchdog.Stop()
		if err := l.Close(); err != nil {
			t.Error(err)
		}
		t.checkReleased(l.Group())
	})
	return l
}

// Running is a group that runs beside the test.
type Running struct {
	*reactor.Group
	done chan struct{}
	err  error
}

// Wait returns what the group's Run returned.
func (r *Running) Wait() error {
	<-r.done
	err := r.err
	r.err = nil
	return err
}

// Start runs a group, of two loops by default, and returns once setup has. At the end of the test it is shut down.
func (t *Env) Start(setup func(*reactor.Group) error) *Running {
	t.Helper()
	r, ready, options := &Running{done: make(chan struct{})}, make(chan struct{}), t.Options
	go func() {
		defer close(r.done)
		r.err = options.Run(context.Background(), func(g *reactor.Group) error {
			r.Group = g
			err := setup(g)
			if err == nil {
				close(ready)
			}
			return err
		})
	}()
	select {
	case <-ready:
	case <-r.done:
		if r.err != nil {
			t.Fatal(r.err)
		}
	}
	t.Cleanup(func() {
		r.Shutdown()
		if err := r.Wait(); err != nil {
			t.Error(err)
		}
		t.checkReleased(r.Group)
	})
	return r
}

func (t *Env) checkReleased(g *reactor.Group) {
	stats, shared := g.Stats(), loop.Of(g.Loops()[0]).Shared
	if left := g.Resources(); len(left) > 0 || stats.Connections != 0 || stats.BufferedBytes != 0 || shared.Buffered.Load() != 0 {
		t.Errorf("after closing: resources %v, %d connections, %d bytes buffered", left, stats.Connections, stats.BufferedBytes)
	}
}

// On runs fn on a group's loop and waits for it.
func (t *Env) On(l *reactor.Loop, fn func()) {
	t.Helper()
	done := make(chan struct{})
	t.Must(l.Post(func() {
		defer close(done)
		fn()
	}))
	Await(t, done)
}

// Await returns the next value from a channel, or ends the test if none comes.
func Await[T any](t testing.TB, values <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-values:
	case <-time.After(Patience):
		t.Fatal("timed out waiting for a value")
	}
	return value
}

// WantError fails the test unless err matches want, which may be nil.
func (t *Env) WantError(err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got the error %v, want %v", err, want)
	}
}

// WantPanics takes the logged errors out of Logs, and fails the test unless they are n panics with their stacks.
func (t *Env) WantPanics(n int) {
	t.Helper()
	for _, entry := range t.Logs.TakeAll() {
		if stack, _ := entry.ContextMap()["stack"].(string); entry.Level == zap.ErrorLevel && strings.Contains(stack, "panic") {
			n--
		} else if entry.Level == zap.ErrorLevel {
			t.Errorf("logged: %s %v", entry.Message, entry.ContextMap())
		}
	}
	if n != 0 {
		t.Errorf("the count of logged panics is out by %d", -n)
	}
}
