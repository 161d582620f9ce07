package soak_test

import (
	"context"
	"flag"
	"math/rand/v2"
	"runtime"
	runtimedebug "runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/debug"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/internal/procinfo"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

var fullSize = flag.Bool("burst.full", false, "run each burst at its full size, and on Linux check resident memory too")

const (
	// burstAllowance is for queues and free lists that keep up to 4,096 entries, and what the test's own clients hold.
	burstAllowance = 512 << 10
	// residentAllowance is for the receive buffers that io_uring maps, and the collector's own tables.
	residentAllowance = soakLoops*4<<20 + 16<<20
)

// A burst takes memory for a while. What it leaves open, to be cleaned up after the check, is the trickle of work that goes on.
type burst struct {
	name        string
	quick, full int
	run         func(*trial)
}

// A trial is one burst in a group that is running.
type trial struct {
	*looptest.Env
	*servers
	loop       *reactor.Loop
	n          int
	peak       int
	allowance  int
	goroutines int // that the trickle holds
}

// atPeak notes the heap while the burst is at its height. A loop may call it.
func (t *trial) atPeak() { t.peak = max(t.peak, liveHeap()) }

// countdown returns a function for the loop to call n times, and a channel that then closes.
func (t *trial) countdown() (done func(), finished chan struct{}) {
	finished, left := make(chan struct{}), t.n
	return func() {
		if left--; left == 0 {
			close(finished)
		}
	}, finished
}

// repeat calls start n times in one callback, and waits until each has called done.
func (t *trial) repeat(start func(i int, done func())) {
	t.Helper()
	done, finished := t.countdown()
	t.On(t.loop, func() {
		for i := range t.n {
			start(i, done)
		}
		t.atPeak()
	})
	looptest.Await(t, finished)
}

func TestBurstsAreGivenBack(t *testing.T) {
	if !*fullSize && (debug.Enabled || runtime.GOOS != "linux" || runtime.GOARCH != "amd64") {
		t.Skip("the small bursts are sized for linux/amd64, and slow under emulation or the race detector")
	}
	// What does not reach the back end is tried on one.
	others := slices.Concat(protocolBursts, callbackBursts, actorBursts)
	if !*fullSize {
		others = slices.Concat(protocolBursts, callbackBursts, []burst{combined("actors", actorBursts)})
	}
	looptest.Each(t, func(t *looptest.Env) {
		if runtime.GOOS == "linux" && strings.HasPrefix(t.Options.Backend, "kqueue") {
			t.Skip("the emulation sees no close, and so holds each socket until its descriptor is reused")
		}
		bursts := slices.Concat(socketBursts, others)
		others = nil
		runBursts(t, bursts)
	})
}

// combined makes one burst of several whose memory comes back at a sweep, so that the test waits only once.
func combined(name string, bursts []burst) burst {
	return burst{name: name, run: func(t *trial) {
		t.allowance *= 2 // each leaves spares of its own
		for _, b := range bursts {
			t.n = b.quick
			b.run(t)
		}
	}}
}

func runBursts(t *looptest.Env, bursts []burst) {
	t.Options.Loops, t.Options.StallThreshold = soakLoops, -1
	s := startServers(t)
	fillBufferCaches(t, s.group) // first, since one large buffer leaving a cache would hide a burst
	s.warmUp(t, rand.New(rand.NewPCG(*seed, 0)))
	t.Must(s.group.Each(func(l *reactor.Loop) {
		handles.SetInterval(l, 50*time.Millisecond, func() {})
		handles.SetTimeout(l, 1000*time.Hour, func() {}) // so that the timers never run out
	}))
	for _, b := range bursts {
		within(t, b.name, func(t *looptest.Env) {
			s.awaitIdle(t)
			trial := &trial{Env: t, servers: s, loop: s.group.Loops()[0], n: b.quick, allowance: burstAllowance}
			if *fullSize {
				trial.n = b.full
				defer checkResident(t)()
			}
			before := measure(false)
			b.run(trial)
			taken := trial.peak - before.heap
			if t.Logf("at the peak: heap %+d KiB", taken>>10); taken < 3*trial.allowance/2 {
				t.Error("that is too little to tell whether it comes back")
			}
			before.goroutines += trial.goroutines
			before.descriptors = looptest.OpenDescriptors() // the trickle holds some; the soak is their test
			fillBufferCaches(t, s.group)
			awaitReturn(t, before, "afterwards", trial.allowance)
		})
	}
}

// checkResident notes the process's resident memory, and returns the check that it has not grown since.
func checkResident(t *looptest.Env) func() {
	resident := func() int64 {
		runtimedebug.FreeOSMemory()
		usage, err := procinfo.Read()
		t.Must(err)
		return usage.ResidentBytes
	}
	before := resident()
	return func() {
		growth := resident() - before
		// Elsewhere only the peak is known, and the race detector keeps a shadow of it.
		if t.Logf("resident %+d KiB", growth>>10); growth > residentAllowance && runtime.GOOS == "linux" && !debug.Enabled {
			t.Errorf("%d KiB more may stay resident", residentAllowance>>10)
		}
	}
}

var callbackBursts = []burst{
	{"timers", 80_000, 1_000_000, func(t *trial) {
		// Each is due before the last, so that each takes a place in the heap.
		timers := make([]handles.Timeout, t.n)
		t.repeat(func(i int, done func()) {
			timers[i] = handles.SetTimeout(t.loop, time.Duration(2*t.n-i)*time.Second, done)
			done()
		})
		t.On(t.loop, func() {
			for _, timer := range timers {
				timer.Close()
			}
		})
	}},
	{"timeouts", 20_000, 1_000_000, func(t *trial) {
		t.repeat(func(_ int, done func()) { handles.SetTimeout(t.loop, time.Millisecond, done) })
	}},
	{"close callbacks", 30_000, 1_000_000, func(t *trial) {
		t.On(t.loop, func() { handles.NewTimer(t.loop, func() {}).OnClose(func() {}) }) // this one stays
		t.repeat(func(_ int, done func()) {
			timer := handles.NewTimer(t.loop, func() {})
			timer.OnClose(done)
			timer.Close()
		})
	}},
	{"ticks", 100_000, 1_000_000, func(t *trial) { t.repeat(func(_ int, done func()) { t.loop.NextTick(done) }) }},
	{"microtasks", 100_000, 1_000_000, func(t *trial) { t.repeat(func(_ int, done func()) { t.loop.QueueMicrotask(done) }) }},
	{"immediates", 100_000, 1_000_000, func(t *trial) {
		// Two chains never leave the queue empty.
		var chain func()
		chain = func() {
			if t.Context().Err() == nil {
				t.loop.SetImmediate(chain)
			}
		}
		t.On(t.loop, func() { chain(); chain() })
		t.repeat(func(_ int, done func()) { t.loop.SetImmediate(done) })
	}},
	{"posts", 65_000, 65_000, func(t *trial) { // nearly the inbox's limit
		t.repeat(func(_ int, done func()) { t.check(t.loop.Post(func() { done() })) })
	}},
	{"pool jobs", 10_000, 65_000, func(t *trial) {
		shared, cancel := context.WithCancel(t.Context())
		defer cancel()
		t.repeat(func(i int, done func()) {
			ctx := []context.Context{shared, context.Background()}[i%2]
			requests.Work(ctx, t.loop, func(context.Context) (int, error) { return i, nil }, func(_ int, err error) {
				t.check(err)
				done()
			})
		})
	}},
}

// check is Must for a loop's callbacks.
func (t *trial) check(err error) {
	if err != nil && !t.Failed() {
		t.Error(err)
	}
}

// closer returns a clean-up that closes a handle on its loop.
func closer(l *reactor.Loop, handle interface{ Close() }) func() {
	return func() { _ = l.Post(handle.Close) } // a loop that has closed has closed it
}
