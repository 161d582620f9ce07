package reactor_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

func ExampleLoop() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	l.SetImmediate(func() {
		handles.SetTimeout(l, 0, func() { fmt.Println("timeout") })
		l.QueueMicrotask(func() { fmt.Println("microtask") })
		l.NextTick(func() { fmt.Println("tick") })
		fmt.Println("immediate")
	})
	if err := l.Run(); err != nil {
		log.Print(err)
	}
	// Output:
	// immediate
	// tick
	// microtask
	// timeout
}

func ExampleGroup() {
	err := reactor.Options{Loops: 2}.Run(context.Background(), func(g *reactor.Group) error {
		second := g.Loops()[1]
		return second.Post(func() {
			fmt.Println("on loop", second.Index())
			g.Shutdown()
		})
	})
	fmt.Println(err)
	// Output:
	// on loop 1
	// <nil>
}

func ExampleLoop_Stats() {
	world := sim.New() // a virtual clock, for exact figures
	l, err := world.Options().NewLoop()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	delay, before := l.MonitorDelay(time.Millisecond), l.Stats()
	handles.SetTimeout(l, 800*time.Millisecond, func() { world.Advance(200 * time.Millisecond) })
	handles.SetTimeout(l, time.Second, func() {})
	fmt.Println(l.Resources())
	if err := l.Run(); err != nil {
		log.Print(err)
	}
	fmt.Println(l.Stats().Since(before).Utilization(), delay.Max().Round(10*time.Millisecond))
	// Output:
	// map[timer:2]
	// 0.2 200ms
}

func ExampleMain() {
	err := reactor.Main(func(g *reactor.Group) error {
		l := g.Loops()[0] // this function runs there
		l.OnShutdown(func() { fmt.Println("draining") })
		g.Shutdown() // as SIGINT or SIGTERM would
		return nil
	})
	fmt.Println(err)
	// Output:
	// draining
	// <nil>
}

func ExampleOptions_Plan() {
	plan, err := reactor.Options{Loops: 3, Pin: reactor.Off}.Plan()
	fmt.Println(plan.Loops, plan.Pinned, err)
	// Output: 3 false <nil>
}

func ExampleLocal() {
	hits := reactor.NewLocal(func(*reactor.Loop) *int { return new(int) })
	err := reactor.Options{Loops: 2}.Run(context.Background(), func(g *reactor.Group) error {
		first, second := g.Loops()[0], g.Loops()[1]
		*hits.Get(first) += 10
		fmt.Println("first:", *hits.Get(first))
		return second.Post(func() {
			*hits.Get(second)++
			fmt.Println("second:", *hits.Get(second))
			g.Shutdown()
		})
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// first: 10
	// second: 1
}

func ExampleImmediate() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	unwanted := l.SetImmediate(func() { fmt.Println("cleared") })
	l.SetImmediate(func() { fmt.Println("kept, for the", l.Phase(), "phase") })
	unwanted.Clear()
	fmt.Println(l.Run())
	// Output:
	// kept, for the check phase
	// <nil>
}

func ExampleDelayMonitor() {
	world := sim.New() // a virtual clock, for exact figures
	err := world.Options().Run(context.Background(), func(g *reactor.Group) error {
		l, delay := g.Loops()[0], g.MonitorDelay(time.Millisecond)
		handles.SetTimeout(l, time.Second, func() { world.Advance(300 * time.Millisecond) }) // a callback that blocks
		handles.SetTimeout(l, 2*time.Second, func() {
			fmt.Println(delay.Percentile(50).Round(10*time.Millisecond), delay.Max().Round(10*time.Millisecond))
			g.Shutdown()
		})
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output: 0s 300ms
}
