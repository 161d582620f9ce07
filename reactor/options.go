package reactor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/sys"
)

const maxLoops = 1024

// Switch turns a feature on or off, or leaves the choice to the environment and then to Gyre.
type Switch int

// The positions of a Switch.
const (
	Auto Switch = iota
	On
	Off
)

func (s Switch) or(auto bool) bool { return s == On || s == Auto && auto }

type injection = loop.Injection //nolint:unused // through loop.WorldOf

// Options configure a group or a loop. A zero field takes the environment variable named beside it, or else the default.
type Options struct {
	// Loops is the size of a group (GYRE_LOOPS), at most 1,024. The default is one for each usable core.
	Loops int
	// Backend is "auto", or "io_uring", "epoll", "kqueue" or "iocp" (GYRE_BACKEND). Naming one that is unavailable is an error.
	Backend string
	// Pin ties each loop to a CPU (GYRE_PIN). By default that is done when every allowed CPU gets the same number of loops.
	Pin Switch
	// Spin polls for 50 µs before sleeping, while recent waits were short (GYRE_SPIN).
	// By default that is done unless there is a CPU quota, or more loops than CPUs, or the system is Windows,
	// whose clock moves in steps too long to time it.
	Spin Switch
	// RaiseProcs raises GOMAXPROCS while a group runs, so that other goroutines need not wait for the loops
	// (GYRE_RAISE_PROCS). It is on by default, and never overrides a value that the user has fixed.
	RaiseProcs Switch
	// DrainTimeout is how long shutdown waits before it aborts (GYRE_DRAIN_TIMEOUT). The default is 5 s; negative aborts at once.
	DrainTimeout time.Duration
	// StallThreshold is how long a callback may hold a loop before its stack is logged (GYRE_STALL).
	// The default is 100 ms; negative turns the detector off.
	StallThreshold time.Duration
	// MemoryBudget bounds, in bytes, the unsent output and unconsumed input of all the group's streams (GYRE_MEMORY_BUDGET_MB,
	// in MiB). Past it, those that hold most are aborted. The default is 1 GiB.
	MemoryBudget int64
	// Logger takes panics, stalls and other rare events. The default writes JSON to standard error.
	Logger *zap.Logger

	injection //nolint:unused // through loop.WorldOf
}

// Plan is what a set of options comes to on this machine.
type Plan struct {
	Backend string
	// Reason says why that back end was chosen.
	Reason string
	Loops  int
	Pinned bool
	Spins  bool

	cpus           []int
	raiseProcs     bool
	drainTimeout   time.Duration
	stallThreshold time.Duration
	budget         int64
}

// Plan returns what Run would choose, or the error that it would fail with. It opens the back end to find out.
func (o Options) Plan() (Plan, error) {
	plan, drivers, err := o.open()
	for _, d := range drivers {
		err = errors.Join(err, d.Close())
	}
	return plan, err
}

func (o Options) open() (Plan, []driver.Driver, error) {
	env, err := readEnvironment()
	switch {
	case err != nil:
		return Plan{}, nil, err
	case o.Loops < 0 || o.Loops > maxLoops:
		return Plan{}, nil, fmt.Errorf("gyre: %d loops: want 1 to %d", o.Loops, maxLoops)
	case o.MemoryBudget < 0:
		return Plan{}, nil, fmt.Errorf("gyre: a memory budget of %d bytes: want a positive size", o.MemoryBudget)
	}
	p := Plan{
		Loops:          cmp.Or(o.Loops, env.Loops, min(baseProcs(), runtime.NumCPU())),
		cpus:           sys.AllowedCPUs(),
		raiseProcs:     cmp.Or(o.RaiseProcs, env.RaiseProcs).or(true),
		drainTimeout:   max(cmp.Or(o.DrainTimeout, env.DrainTimeout, 5*time.Second), 0),
		stallThreshold: cmp.Or(o.StallThreshold, env.StallThreshold, 100*time.Millisecond),
		budget:         cmp.Or(o.MemoryBudget, env.MemoryBudget, 1<<30),
	}
	p.Pinned = len(p.cpus) > 0 && cmp.Or(o.Pin, env.Pin).or(p.Loops%len(p.cpus) == 0)
	p.Spins = cmp.Or(o.Spin, env.Spin).or(p.Loops <= runtime.NumCPU() && !sys.UnderCPUQuota() && runtime.GOOS != "windows")
	open := driver.Open
	if world := *loop.WorldOf(&o); world != nil {
		open = world.OpenDrivers
		p.Pinned, p.Spins, p.stallThreshold = false, false, -1
	}
	drivers, choice, err := open(cmp.Or(backendName(o.Backend), env.Backend, driver.Auto), p.Loops)
	switch {
	case err == nil:
	case backendName(o.Backend) == "" && env.Backend != "":
		err = fmt.Errorf("gyre: GYRE_BACKEND: %w", err)
	default:
		err = fmt.Errorf("gyre: %w", err)
	}
	p.Backend, p.Reason = choice.Name, choice.Reason
	return p, drivers, err
}

func (o Options) logger() *zap.Logger {
	if o.Logger != nil {
		return o.Logger
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime, config.EncodeDuration = zapcore.RFC3339NanoTimeEncoder, zapcore.StringDurationEncoder
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(config), zapcore.Lock(os.Stderr), zap.InfoLevel)).Named("gyre")
}
