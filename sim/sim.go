// Package sim runs unchanged Gyre programs on a virtual clock and an in-memory network, with faults that a seed chooses.
// An hour of timers takes milliseconds, and the same seed gives the same run.
//
// [Run] tries a test under many seeds, and names the one that fails. [New] makes a single world with no faults.
//
// One goroutine steps all of a world's loops. Time stands still while any has work, and jumps to the next timer or
// packet when none has. Pool jobs run between iterations, on that goroutine, so a job must not wait for a loop or a timer.
// TCP, UDP and host names never reach the operating system.
//
// TLS, the net.Conn adapter, mounted net/http handlers, real files, Unix sockets, child processes, signals and
// a program's own goroutines lie outside determinism: the seed does not govern them, and the clock does not wait for them.
package sim

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	"go.uber.org/zap"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim/internal/chance"
	"github.com/gyre/gyre/sim/internal/network"
)

// Faults is a set of kinds of fault. Each seed has its own rate for each kind, which may be zero.
type Faults uint

// These faults lose nothing, so a correct program gives the same results under them, unless a timeout of its own runs out.
const (
	// ShortIO splits segments, and makes reads and writes short, down to one byte.
	ShortIO = Faults(chance.ShortIO)
	// Delays hold up packets, pool jobs and loops, mostly by under 2 ms, and by 200 ms at most.
	Delays = Faults(chance.Delays)
	// Reordering changes the order of loops' turns, pool jobs and datagrams.
	Reordering = Faults(chance.Reordering)
	// LateData has input arrive after a stream has paused.
	LateData = Faults(chance.LateData)
	// CancelRaces lets sends and receives complete after their socket was given up, and a reset overtake unread input.
	CancelRaces = Faults(chance.CancelRaces)
	// FullBuffers shrinks socket buffers and backlogs, and has sends and receives find no buffer.
	FullBuffers = Faults(chance.FullBuffers)
)

// A program sees these faults as errors or losses.
const (
	// NoDescriptors makes dials and accepts fail for want of a descriptor, a port or kernel memory.
	NoDescriptors = Faults(chance.NoDescriptors)
	// Resets break connections.
	Resets = Faults(chance.Resets)
	// DatagramLoss drops and duplicates datagrams.
	DatagramLoss = Faults(chance.DatagramLoss)

	// Failures is those three.
	Failures = NoDescriptors | Resets | DatagramLoss
	// AllFaults is every kind.
	AllFaults = Faults(chance.All)
)

// World is a virtual clock, a network, and what runs on them: one loop or one group at a time.
// Unless a method says otherwise, it belongs to the goroutine that runs them, and so do Listen and Dial.
type World struct {
	engine  *chance.Engine
	network *network.Network
	hosts   network.Hosts
	seed    uint64
	random  *rand.Rand
	logger  *zap.Logger
	limit   time.Duration // of virtual time; zero is none, and no limit on waiting either

	order     []int
	busySteps int
	halted    bool
	limitFrom time.Duration
	idleSince time.Time // by the real clock, if nothing is left to happen
}

// New returns a world with no faults, where packets and jobs take no time. Its clock stands at the start of 2000, UTC.
func New() *World { return Config{Without: AllFaults}.New(0) }

// New returns the world of one seed, for use outside [Config.Run].
func (c Config) New(seed uint64) *World {
	engine := chance.New(seed, chance.Fault(AllFaults&^c.Without))
	w := &World{engine: engine, network: network.New(engine), hosts: network.Hosts{}, seed: seed, random: chance.Stream(seed, 1), limit: c.TimeLimit}
	w.SetHost("localhost", netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback())
	return w
}

// Options returns options for a loop or group in this world, with one loop. Their other fields may be set as usual.
func (w *World) Options() reactor.Options {
	options := reactor.Options{Loops: 1, Logger: w.logger}
	*loop.WorldOf(&options) = (*environment)(w)
	return options
}

// Seed returns the world's seed. Any goroutine may call it.
func (w *World) Seed() uint64 { return w.seed }

// Rand returns a generator for the test's own choices, which follows from the seed.
func (w *World) Rand() *rand.Rand { return w.random }

// Elapsed returns the virtual time since the start. Any goroutine may call it.
func (w *World) Elapsed() time.Duration { return w.engine.Now() }

// Advance moves the clock on. Called from a callback, it stands for work that holds the loop for so long.
func (w *World) Advance(d time.Duration) { w.engine.Advance(d) }

// SetHost gives a name its addresses, or with none removes it. At first only "localhost" is known.
func (w *World) SetHost(name string, addrs ...netip.Addr) { w.hosts.Set(name, addrs...) }

// Stop ends the given faults from now on, so that a test can check that its program recovers.
func (w *World) Stop(faults Faults) { w.engine.Allowed &^= chance.Fault(faults) }

// Injected returns how many faults of the given kinds have struck so far.
func (w *World) Injected(faults Faults) int { return w.engine.Injected(chance.Fault(faults)) }

// Logf adds a line to the trace.
func (w *World) Logf(format string, args ...any) {
	w.engine.Note(w.Elapsed(), fmt.Sprintf(format, args...))
}

// Trace returns the latest 16,384 events, a line for each, and then a line with a digest of all since the start.
// They are what each socket and job did and when, with a checksum of the bytes, and what was given to Logf.
func (w *World) Trace() string { return w.engine.Tail(chance.KeptLines) }
