package sim_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
	"github.com/gyre/gyre/sim"
)

func TestGroupRunsInOneOrder(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		world, trace := sim.New(), t.Trace()
		options := world.Options()
		options.Loops, options.Backend = 3, t.Options.Backend
		t.Must(options.Run(context.Background(), func(g *reactor.Group) error {
			handles.SetTimeout(g.Loops()[0], 24*time.Hour, g.Shutdown)
			return g.Each(func(l *reactor.Loop) {
				handles.SetTimeout(l, time.Duration(3-l.Index())*time.Hour, func() {
					requests.Work(context.Background(), l, func(context.Context) (time.Duration, error) { return world.Elapsed(), nil },
						func(at time.Duration, _ error) { trace.Add(fmt.Sprint(l.Index(), "@", at)) })
				})
			})
		}))
		trace.Add(world.Elapsed().String())
		trace.Want("2@1h0m0s 1@2h0m0s 0@3h0m0s 24h0m0s")
	})
}

func TestBusyLoopDoesNotStopTheClock(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		world := sim.New()
		t.Options = world.Options()
		l := t.Loop()
		handles.SetTimeout(l, 5*time.Millisecond, handles.NewIdle(l, func() {}).Stop)
		if t.Must(l.Run()); world.Elapsed() != 5*time.Millisecond {
			t.Errorf("it ended at %v", world.Elapsed())
		}
	})
}
