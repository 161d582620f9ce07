package sim_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

func ExampleNew() {
	world := sim.New()
	l, err := world.Options().NewLoop()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	ticks := 0
	ticker := handles.SetInterval(l, time.Second, func() { ticks++ })
	handles.SetTimeout(l, time.Hour+time.Millisecond, ticker.Stop)
	fmt.Println(l.Run(), ticks, l.Now().Format(time.DateTime))
	// Output: <nil> 3600 2000-01-01 01:00:00
}

// ask sends a server one line, and returns its answer.
func ask(world *sim.World, serve func(*net.Stream), line string) (answer string, err error) {
	err = world.Options().Run(context.Background(), func(g *reactor.Group) error {
		net.Dial(g.Loops()[0], "tcp", "localhost:7000", func(c *net.Stream, err error) {
			if err != nil {
				g.Shutdown()
				return
			}
			c.OnLine(net.Lines{}, func(line []byte) { answer = string(line) })
			c.OnClose(func(error) { g.Shutdown() })
			c.WriteString(line + "\n")
			c.CloseWrite()
		})
		_, err := net.Listen(g, "tcp", ":7000", serve)
		return err
	})
	return answer, err
}

// A server that takes each read for a whole line works on loopback, and in a world with no faults. Seeds find it out.
// In a test, [sim.Run] is this loop.
func Example() {
	careless := func(c *net.Stream) {
		c.OnData(func(b []byte) int {
			fmt.Fprintf(c, "%d bytes\n", len(b))
			return len(b)
		})
	}
	careful := func(c *net.Stream) {
		c.OnLine(net.Lines{}, func(line []byte) { fmt.Fprintf(c, "%d bytes\n", len(line)+1) })
	}
	survives := func(serve func(*net.Stream)) bool {
		for seed := range uint64(100) {
			world := sim.Config{Without: sim.Failures}.New(seed)
			if answer, err := ask(world, serve, "hello"); err != nil || answer != "6 bytes" {
				return false
			}
		}
		return true
	}
	fmt.Println(ask(sim.New(), careless, "hello"))
	fmt.Println(survives(careless), survives(careful))
	// Output:
	// 6 bytes <nil>
	// false true
}

func ExampleWorld_Trace() {
	world := sim.New()
	l, err := world.Options().NewLoop()
	if err != nil {
		log.Fatal(err)
	}
	defer l.Close()

	handles.SetTimeout(l, time.Minute, func() {
		net.Dial(l, "tcp", "192.0.2.1:80", func(_ *net.Stream, err error) { world.Logf("failed: %v", err != nil) })
	})
	if err := l.Run(); err != nil {
		log.Print(err)
	}
	fmt.Print(world.Trace())
	// Output:
	// 60.000000 socket 1 dials 192.0.2.1:80 from 127.0.0.1:32769
	// 60.000000 socket 1 connect fails: ECONNREFUSED
	// 60.000000 socket 1 closes
	// 60.000000 failed: true
	// 4 events, digest 232cce9f832147b1
}
