// Package soak_test runs all of Gyre together under load, and checks that memory comes back afterwards.
//
// By default the soak lasts about a second on each back end, and the bursts are small. For the long forms:
//
//	go test ./internal/soak -v -run Soak -timeout 0 -soak.for 10m -soak.backend io_uring
//	go test ./internal/soak -v -run Burst -burst.full
//
// With -memprofilerate 1, each check also lists where the heap has grown.
package soak_test

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/internal/procinfo"
)

var (
	duration = flag.Duration("soak.for", time.Second, "how long the load lasts on each back end")
	backend  = flag.String("soak.backend", "", "the one back end to soak (default: each)")
	seed     = flag.Uint64("soak.seed", 1, "chooses sizes, contents and pauses; the scheduling still varies")
	cores    = flag.Float64("soak.cores", 0.45, "the load is paced to use this many cores")
)

const (
	soakLoops = 3
	// soakAllowance is for queues and free lists that the load takes nearer to their bounds than the warm-up did.
	soakAllowance = 2 << 20
	// closedAllowance is for what Go's runtime and standard library keep, such as a record of each goroutine and thread.
	closedAllowance = 1 << 20
)

// A job is one kind of work. Each call of round does some, checks every result, and leaves nothing open.
type job struct {
	name    string
	workers int
	round   func(*servers, *rand.Rand) error
}

var jobs = []job{
	{"churn", 2, churn},
	{"conversation", 1, converse},
	{"slow reader", 1, readSlowly},
	{"reset", 1, reset},
	{"half-close", 1, halfClose},
	{"ordered replies", 1, pipeline},
	{"http", 2, fetch},
	{"abandoned http", 1, abandon},
	{"websocket", 1, chat},
	{"udp", 1, exchangeDatagrams},
	{"pool", 1, workAndCancel},
	{"files", 1, copyFiles},
	{"timers", 1, runTimers},
	{"actors", 2, crashActors},
}

func TestSoak(t *testing.T) {
	ran, wanted := false, strings.ToLower(strings.TrimSpace(*backend))
	looptest.Each(t, func(t *looptest.Env) {
		if wanted != "" && wanted != t.Options.Backend {
			t.Skip("not the chosen back end")
		}
		ran = true
		// Workers leave seconds after their last job, which only a long run has the time to see.
		before := measure(*duration >= 10*time.Second)
		within(t, "running", soak)
		if !t.Failed() {
			awaitReturn(t, before, "after closing", closedAllowance)
		}
	})
	if wanted != "" && !ran {
		t.Errorf("there is no back end %q here", *backend)
	}
}

// within runs a subtest, so that its groups are closed and unreachable when it returns.
func within(t *looptest.Env, name string, test func(*looptest.Env)) {
	t.Run(name, func(sub *testing.T) {
		env := *t
		env.T = sub
		test(&env)
	})
}

func soak(t *looptest.Env) {
	t.Options.Loops = soakLoops
	s := startServers(t)
	random := rand.New(rand.NewPCG(*seed, 0))

	s.load(t, random, 0)
	s.warmUp(t, random)
	s.awaitIdle(t)
	before, resources := measure(false), s.group.Resources()

	// Each stage has to make progress in everything by itself.
	for _, stage := range []struct {
		name       string
		gcPercent  int
		fifthsLong time.Duration
	}{{"GOGC=100", 100, 2}, {"GOGC=1", 1, 2}, {"GOGC=100 again", 100, 1}} {
		previous := debug.SetGCPercent(stage.gcPercent)
		rounds := s.load(t, random, *duration/5*stage.fifthsLong)
		debug.SetGCPercent(previous)
		t.Logf("%s, rounds: %s", stage.name, rounds)
	}
	s.awaitIdle(t)
	stats := s.group.Stats()
	t.Logf("%d connections, %d MiB read, %d MiB written, %d panics, %d restarts; %s",
		stats.Opened, stats.BytesRead>>20, stats.BytesWritten>>20, stats.Panics, stats.Restarts, s.seen.check(t))
	if planted := s.seen.panics.Load(); stats.Panics != planted {
		t.Errorf("%d panics were counted, and %d planted", stats.Panics, planted)
	}
	for kind, count := range s.group.Resources() {
		if count > resources[kind] {
			t.Errorf("%d of kind %q keep the idle group alive, and %d did before the load", count, kind, resources[kind])
		}
	}
	awaitReturn(t, before, "running and idle", soakAllowance)
}

// warmUp has every loop make the working memory that it makes on first use, and then keeps.
func (s *servers) warmUp(t *looptest.Env, random *rand.Rand) {
	for _, server := range s.echoes[:2] {
		for range 2 * soakLoops {
			t.Must(server.session(func(c client) error {
				return together(random, 2, func(i int, _ *rand.Rand) error {
					if i == 0 {
						return expect(c, content(0, period))
					}
					_, err := c.Write(content(0, period))
					return err
				})
			}))
		}
	}
	for range 16 * soakLoops { // the kernel chooses the loop, by the client's port
		t.Must(exchangeDatagrams(s, random))
	}
}

// load runs every job side by side, for at least one round and about the given time. It ends the test at a fault.
func (s *servers) load(t *looptest.Env, random *rand.Rand, length time.Duration) (summary string) {
	pace := newPacer(length)
	rounds := make([]atomic.Int64, len(jobs))
	var workers sync.WaitGroup
	for i, j := range jobs {
		for range j.workers {
			random := rand.New(rand.NewPCG(random.Uint64(), 0))
			workers.Go(func() {
				for more := true; more; more = pace.rest(random) && !t.Failed() {
					if err := j.round(s, random); err != nil {
						t.Errorf("%s, round %d, seed %d: %v", j.name, rounds[i].Load(), *seed, err)
						return
					}
					rounds[i].Add(1)
					checkLogs(t)
				}
			})
		}
	}
	workers.Wait()
	var counts []string
	for i, j := range jobs {
		if rounds[i].Load() == 0 {
			t.Errorf("%s made no progress", j.name)
		}
		counts = append(counts, fmt.Sprint(j.name, " ", rounds[i].Load()))
	}
	if t.Failed() {
		t.FailNow()
	}
	return strings.Join(counts, ", ")
}

// checkLogs empties the log, which would otherwise be a leak, and allows no error but a planted panic.
func checkLogs(t *looptest.Env) {
	for _, entry := range t.Logs.TakeAll() {
		if entry.Level >= zap.ErrorLevel && !slices.ContainsFunc(entry.Context, isPlanted) {
			t.Errorf("logged: %s %v", entry.Message, entry.ContextMap())
		}
	}
}

func isPlanted(field zap.Field) bool {
	err, ok := field.Interface.(error)
	return ok && strings.Contains(err.Error(), plantedPanic)
}

func (s *servers) awaitIdle(t *looptest.Env) {
	t.Helper()
	awaitConnections(t, s.group, 0)
	fillBufferCaches(t, s.group)
	t.Eventually("only the supervisor is left", func() bool { return s.group.Stats().Actors == 1 })
	checkLogs(t)
}

// A pacer holds the process to its share of the CPU, so that several soaks can run side by side.
type pacer struct {
	start, end time.Time
	cpu        time.Duration
}

func newPacer(length time.Duration) pacer {
	usage, _ := procinfo.Read() // without it, the pauses alone set the pace
	return pacer{time.Now(), time.Now().Add(length), usage.CPU}
}

// rest waits between rounds, and reports whether there is time for another.
// Its least pause keeps sockets in TIME_WAIT from using up the ports.
func (p pacer) rest(random *rand.Rand) bool {
	usage, _ := procinfo.Read()
	paidOff := p.start.Add(time.Duration(float64(usage.CPU-p.cpu) / *cores))
	pause := max(time.Until(paidOff), 30*time.Millisecond) + time.Duration(random.Int64N(int64(20*time.Millisecond)))
	time.Sleep(min(pause, time.Until(p.end)))
	return time.Now().Before(p.end)
}

// sightings count the servers' side of what the clients set out to cause.
type sightings struct {
	resets, halfCloses, waits, cancellations, abandoned, panics atomic.Int64
}

func (s *sightings) check(t *looptest.Env) string {
	var counts []string
	for name, count := range map[string]*atomic.Int64{
		"resets": &s.resets, "half-closes": &s.halfCloses, "waits for a reader": &s.waits,
		"cancelled jobs": &s.cancellations, "abandoned requests": &s.abandoned, "planted panics": &s.panics,
	} {
		if count.Load() == 0 {
			t.Errorf("the servers saw no %s", name)
		}
		counts = append(counts, fmt.Sprint(count.Load(), " ", name))
	}
	slices.Sort(counts)
	return strings.Join(counts, ", ")
}

// together runs n calls side by side, each with a source of its own, and returns the first error.
func together(random *rand.Rand, n int, call func(i int, random *rand.Rand) error) error {
	errs := make([]error, n)
	var calls sync.WaitGroup
	for i := range n {
		random := rand.New(rand.NewPCG(random.Uint64(), 0))
		calls.Go(func() { errs[i] = call(i, random) })
	}
	calls.Wait()
	return cmp.Or(errs...)
}
