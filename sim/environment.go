package sim

import (
	"fmt"
	"time"

	"github.com/gyre/gyre/internal/driver"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/sim/internal/chance"
)

const (
	// A loop that is never idle would stop the clock, so every so many busy iterations cost a millisecond.
	busyStepsPerTick = 1000
	// outsideWait is the real time between looks for an event, when nothing is left to jump to.
	outsideWait = 200 * time.Microsecond
)

// outsidePatience is how long a world with a time limit waits in that way.
var outsidePatience = 5 * time.Second

// halt is the panic that ends a run which cannot go on.
type halt struct{ error }

// environment is a World as its loops see it.
type environment World

func (*environment) Origin() time.Time         { return time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) }
func (e *environment) Now() time.Duration      { return e.engine.Now() }
func (e *environment) Resolver() loop.Resolver { return e.hosts }

func (e *environment) Execute(job func()) {
	delay := e.engine.Lag()
	if e.engine.Strikes(chance.Reordering) {
		delay += e.engine.Within(20 * time.Microsecond)
	}
	e.engine.After(delay, func() {
		e.engine.Note(e.Now(), "a worker takes a job")
		job()
	})
}

func (e *environment) OpenDrivers(backend string, count int) ([]driver.Driver, driver.Choice, error) {
	drivers := make([]driver.Driver, count)
	for i := range drivers {
		drivers[i] = e.network.NewDriver(backend)
	}
	return drivers, driver.Choice{Name: "sim", Reason: "the options are a simulated world's"}, nil
}

// Order draws with replacement, so that one loop may take several turns while another takes none.
func (e *environment) Order(loops int) []int {
	shuffled := loops > 1 && e.engine.Strikes(chance.Reordering)
	e.order = e.order[:0]
	for i := range loops {
		if shuffled {
			i = e.engine.IntN(loops)
		}
		e.order = append(e.order, i)
	}
	return e.order
}

func (e *environment) Step(idle time.Duration) {
	e.check()
	engine := e.engine
	if engine.RunDue() {
		idle = 0
	} else if next, ok := engine.Next(); ok && (idle == driver.Forever || next < idle) {
		idle = next
	}
	switch {
	case idle == driver.Forever:
		e.waitForOutside()
		return
	case idle > 0:
		e.busySteps = 0
		engine.Advance(idle)
		engine.RunDue()
	default:
		if e.busySteps++; e.busySteps%busyStepsPerTick == 0 {
			engine.Advance(time.Millisecond)
		}
		if engine.IntN(16) == 0 { // the machine was busy with something else
			engine.Advance(engine.Lag())
		}
	}
	e.idleSince = time.Time{}
}

func (e *environment) check() {
	if err := e.network.Misuse; err != nil && !e.halted {
		e.halt(fmt.Errorf("sim: %w", err))
	}
	if e.limit > 0 && e.Now()-e.limitFrom > e.limit {
		e.halt(fmt.Errorf("sim: the program is still running after %v of virtual time (Config.TimeLimit)", e.limit))
	}
}

// halt ends the run. The limits start again, since a test's cleanup may close a loop, and nothing recovers a panic there.
func (e *environment) halt(cause error) {
	e.halted, e.limitFrom, e.idleSince = true, e.Now(), time.Time{}
	panic(halt{cause})
}

func (e *environment) waitForOutside() {
	if e.idleSince.IsZero() {
		e.idleSince = time.Now()
	}
	if e.limit > 0 && time.Since(e.idleSince) > outsidePatience {
		e.halt(fmt.Errorf("sim: the program is stuck at %v: it has not ended, and no timer, packet or job is left", e.Now()))
	}
	time.Sleep(outsideWait)
}
