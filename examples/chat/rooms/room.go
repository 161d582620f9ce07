// Package rooms is the chat example's logic: an actor for each connection and each room.
package rooms

import (
	"errors"
	"fmt"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
)

// Server serves rooms. The zero value keeps them within the process.
type Server struct {
	// Link, if set, connects each room as it opens to its namesakes elsewhere. Any goroutine may give hear their lines.
	// The room sends its own to the Ref, and stops that when it closes.
	Link func(room string, hear func(line string) error) (actor.Ref[string], error)
}

// Listen starts serving, and prints the address.
func (server Server) Listen(g *reactor.Group, addr string) error {
	listener, err := net.Listen(g, "tcp", addr, actor.PerConnection(server.startClient))
	if err == nil {
		fmt.Println("listening on", listener.Addr())
	}
	return err
}

// event is a line for everyone in a room, which may come with an arrival or a departure.
type event struct {
	line          string
	fromAfar      bool
	enters, exits actor.Ref[delivery]
}

// delivery is a line for one client, and how many before it found no room in its mailbox.
type delivery struct {
	line   string
	missed int
}

// findRoom returns the room with a name, whichever loop asks. A room that fails is not restarted,
// since it would have forgotten its members: they see it stop, and enter a new one.
func (server Server) findRoom(g *reactor.Group, name string) (actor.Ref[event], error) {
	start := func(c *actor.Context[event]) actor.Handler[event] { return startRoom(c, server.link(c, name)) }
	return actor.Options[event]{Name: name, Restart: actor.Temporary}.GetOrSpawn(actor.LoopFor(g, name), start)
}

// link returns what takes the room's lines to other processes.
func (server Server) link(c *actor.Context[event], name string) (tell func(line string)) {
	if server.Link == nil {
		return func(string) {}
	}
	afar, err := server.Link(name, func(line string) error {
		return c.Self().Send(event{line: printable(line) + "\n", fromAfar: true})
	})
	if err != nil {
		c.Loop().Logger().Warn("the room is local: " + err.Error())
		return func(string) {}
	}
	c.OnStop(func(error) { afar.Stop() })
	return func(line string) {
		if err := afar.Tell(c.Loop(), line); err != nil && !errors.Is(err, actor.ErrStopped) { // that one is counted
			actor.CountDeadLetters(c.Loop(), 1)
		}
	}
}

func startRoom(c *actor.Context[event], tellAfar func(string)) actor.Handler[event] {
	var nobody actor.Ref[delivery]
	missed := map[actor.Ref[delivery]]int{} // for each member
	return func(e event) {
		if e.enters != nobody && !c.Self().Stopped() {
			missed[e.enters] = 0
		}
		delete(missed, e.exits)
		if !e.fromAfar {
			tellAfar(e.line)
		}
		for member, count := range missed {
			if member.Tell(c.Loop(), delivery{e.line, count}) != nil {
				missed[member]++
			} else if count > 0 {
				missed[member] = 0
			}
		}
		if len(missed) == 0 {
			c.Stop()
		}
	}
}
