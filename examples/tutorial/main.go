// Command tutorial is the line-protocol server that docs/tutorial.md builds.
package main

import (
	"context"
	"crypto/pbkdf2"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"strconv"
	"strings"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// A command runs on l, and calls done there once, now or later.
type command func(l *reactor.Loop, arg string, done func(string, error))

func main() {
	address := flag.String("addr", "127.0.0.1:7000", "where to listen")
	flag.Parse()
	err := reactor.Main(func(g *reactor.Group) error {
		commands := map[string]command{"upper": upper}
		commands["sleep"] = sleep
		commands["key"] = key
		total, err := actor.Spawn(g, counter)
		if err != nil {
			return err
		}
		commands["add"] = addTo(total)
		ln, err := net.Listen(g, "tcp", *address, func(c *net.Stream) {
			c.OnLine(net.Lines{}, func(line []byte) { answer(c, commands, string(line)) })
		})
		if err == nil {
			fmt.Println("listening on", ln.Addr())
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}

func answer(c *net.Stream, commands map[string]command, line string) {
	reply := c.Reserve() // this line's place in the output
	done := func(result string, err error) {
		if err != nil {
			result = "error: " + err.Error()
		}
		fmt.Fprintln(reply, result)
		reply.Finish()
	}
	name, arg, _ := strings.Cut(strings.TrimSpace(line), " ")
	if run, ok := commands[strings.ToLower(name)]; ok {
		run(c.Loop(), strings.TrimSpace(arg), done)
	} else {
		done("", fmt.Errorf("no command %q", name))
	}
}

func upper(_ *reactor.Loop, arg string, done func(string, error)) {
	done(strings.ToUpper(arg), nil)
}

func sleep(l *reactor.Loop, arg string, done func(string, error)) {
	delay, err := time.ParseDuration(arg)
	if err != nil || delay > 3*time.Second {
		done("", errors.New("want a delay of up to 3s"))
		return
	}
	handles.SetTimeout(l, delay, func() { done("awake", nil) })
}

func key(l *reactor.Loop, password string, done func(string, error)) {
	requests.Work(context.Background(), l, func(context.Context) (string, error) {
		derived, err := pbkdf2.Key(sha256.New, password, []byte("salt"), 50_000, 8) // on a worker
		return fmt.Sprintf("%x", derived), err
	}, done) // back on l
}

type add struct {
	n     int
	total actor.Reply[string]
}

func counter(c *actor.Context[add]) actor.Handler[add] {
	total := 0 // the actor's own, so it needs no lock
	return func(m add) {
		total += m.n
		m.total.Tell(c.Loop(), strconv.Itoa(total))
	}
}

func addTo(total actor.Ref[add]) command {
	return func(l *reactor.Loop, arg string, done func(string, error)) {
		n, err := strconv.Atoi(arg)
		if err != nil {
			done("", errors.New("want a number"))
			return
		}
		actor.Ask(l, total, 5*time.Second, func(r actor.Reply[string]) add { return add{n, r} }, done)
	}
}
