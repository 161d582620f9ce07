package reactor

import (
	"runtime"
	"slices"
	"time"

	"github.com/gyre/gyre/internal/driver"
)

// step runs the whole group on the calling goroutine, in the order that its World chooses, so that a simulated run is repeatable.
func (g *Group) step(setup func(*Group) error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for _, l := range g.loops {
		if err := l.start(); err != nil {
			g.fail(err)
			return
		}
	}
	occupyAll(g.loops, func() {
		g.loops[0].runSetup(setup)
		for !g.finished.Load() {
			g.stepOnce(g.loops)
		}
		for _, l := range g.loops {
			l.beginTearDown()
		}
		for open := g.Loops(); len(open) > 0; open = slices.DeleteFunc(open, (*Loop).release) {
			g.stepOnce(open)
		}
	})
}

func occupyAll(loops []*Loop, body func()) {
	if len(loops) == 0 {
		body()
		return
	}
	loops[0].occupy(func() { occupyAll(loops[1:], body) })
}

func (g *Group) stepOnce(loops []*Loop) {
	for _, i := range g.shared.World.Order(len(loops)) {
		l := loops[i]
		l.iterate(false, false)
		if l.core.Draining {
			l.checkDrain()
		}
	}
	idle := driver.Forever
	for _, l := range loops {
		var timeout time.Duration
		if !l.pollDriver(0) {
			l.core.UpdateNow() // time may have passed in another loop's turn
			timeout = l.timeout()
		}
		if idle == driver.Forever || timeout != driver.Forever && timeout < idle {
			idle = timeout
		}
	}
	g.shared.World.Step(idle)
}
