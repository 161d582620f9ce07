package gyrenats_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/contrib/gyrenats"
	"github.com/gyre/gyre/contrib/internal/broker"
	"github.com/gyre/gyre/reactor"
)

// One node both exports and imports here. The message still goes through the server.
func ExampleNode() {
	type Measure struct {
		Text   string
		Length actor.Reply[int]
	}
	server, err := broker.Start(broker.Options{}) // any nats-server will do
	if err != nil {
		log.Fatal(err)
	}
	err = reactor.Options{}.Run(context.Background(), func(g *reactor.Group) error {
		node, err := gyrenats.Connect(g, server.ClientURL())
		if err != nil {
			return err
		}
		ruler, err := actor.Spawn(g, func(c *actor.Context[Measure]) actor.Handler[Measure] {
			return func(m Measure) { m.Length.Tell(c.Loop(), len(m.Text)) }
		})
		if err != nil {
			return err
		}
		if err := gyrenats.Export(node, "ruler", ruler); err != nil {
			return err
		}

		remote, err := gyrenats.Import[Measure](node, "ruler")
		if err != nil {
			return err
		}
		build := func(r actor.Reply[int]) Measure { return Measure{"gyre", r} }
		actor.Ask(g.Loop(0), remote, time.Minute, build, func(length int, err error) {
			fmt.Println(length, err)
			g.Shutdown()
		})
		return nil
	})
	if server.Shutdown(); err != nil {
		log.Fatal(err)
	}
	// Output: 4 <nil>
}
