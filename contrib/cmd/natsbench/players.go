package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/contrib/gyrenats"
	"github.com/gyre/gyre/reactor"
)

// asksInFlight is for each process.
const asksInFlight = 64

var codec gyrenats.Codec = gyrenats.JSON{}

type message struct {
	From, Serial int
	Text         string
}

type question struct {
	message
	answer actor.Reply[int]
}

// player is one process's state, whichever contender it is.
type player struct {
	job
	own, next string
	text      string
	expected  []int          // the next serial from each process
	work      sync.WaitGroup // streams of messages, or askers, that have yet to finish
}

func (j job) play() {
	p := &player{job: j, own: fmt.Sprint("p", j.Index), next: fmt.Sprint("p", (j.Index+1)%j.Of), text: strings.Repeat("x", j.Size), expected: make([]int, j.Of)}
	if j.Pattern == "topic" {
		p.own, p.next = "all", "all"
	}
	if p.work.Add(j.copies()); j.Bare {
		prefix := map[bool]string{true: "gyre.topic.", false: "gyre.actor."}[j.Pattern == "topic"] // the same subjects
		p.own, p.next = prefix+p.own, prefix+p.next
		p.referee(p.bare())
		return
	}
	// The processes share the machine's cores, so each has one loop, which neither owns a core nor polls.
	options := reactor.Options{Loops: 1, Pin: reactor.Off, Spin: reactor.Off, Logger: zap.Must(zap.NewProduction(zap.IncreaseLevel(zap.ErrorLevel)))}
	check(options.Run(context.Background(), func(g *reactor.Group) error {
		node, err := gyrenats.Options{Codec: codec}.Connect(g, j.URL)
		check(err)
		start := p.gyre(g.Loops()[0], node)
		go func() {
			check(node.Flush(context.Background()))
			p.referee(func() { check(g.Loops()[0].Post(start)) })
			g.Shutdown()
		}()
		return nil
	}))
}

func (p *player) referee(start func()) {
	input := bufio.NewScanner(os.Stdin)
	fmt.Println(int64(cpuTime()))
	if input.Scan() {
		go func() {
			stop := p.profile()
			start()
			p.work.Wait()
			stop()
			fmt.Println(int64(cpuTime()))
		}()
		input.Scan()
	}
}

func (p *player) profile() (stop func()) {
	if p.Profiles == "" || p.Stamped || p.Index > 0 {
		return func() {}
	}
	contender := map[bool]string{true: "bare", false: "gyre"}[p.Bare]
	file, err := os.Create(filepath.Join(p.Profiles, fmt.Sprintf("%s-%d-%d-%s.pprof", p.Pattern, p.Size, p.Of, contender)))
	check(err)
	check(pprof.StartCPUProfile(file))
	return func() {
		pprof.StopCPUProfile()
		check(file.Close())
	}
}

func (p *player) message(serial int) message { return message{p.Index, serial, p.text} }

func (p *player) receive(m message) {
	if m.Serial != p.expected[m.From] || len(m.Text) != p.Size {
		log.Fatalf("got message %d from process %d, want %d", m.Serial, m.From, p.expected[m.From])
	}
	if p.expected[m.From]++; m.Serial == p.Each-1 {
		p.work.Done()
	}
}

func checkAnswer(got, want int, err error) {
	if check(err); got != want {
		log.Fatalf("got answer %d to ask %d", got, want)
	}
}

func (p *player) gyre(l *reactor.Loop, node *gyrenats.Node) (start func()) {
	if p.Pattern == "ask" {
		return p.gyreAsks(l, node)
	}
	sink, err := actor.Spawn(l, func(*actor.Context[message]) actor.Handler[message] { return p.receive })
	check(err)
	var to actor.Ref[message]
	if p.Pattern == "topic" {
		topic, err := gyrenats.Join[message](node, p.own)
		check(err)
		topic.Subscribe(sink)
		to = topic.Ref
	} else {
		check(gyrenats.Export(node, p.own, sink))
		to, err = gyrenats.Import[message](node, p.next)
		check(err)
	}
	sent := 0
	start = func() {
		for end := min(sent+256, p.Each); sent < end; sent++ {
			err := to.TellOrWait(l, p.message(sent), start)
			if errors.Is(err, actor.ErrMailboxFull) {
				return
			}
			check(err)
		}
		if sent < p.Each {
			l.SetImmediate(start)
		}
	}
	return start
}

func (p *player) gyreAsks(l *reactor.Loop, node *gyrenats.Node) (start func()) {
	answerer, err := actor.Spawn(l, func(*actor.Context[question]) actor.Handler[question] {
		return func(q question) { q.answer.Tell(l, q.Serial) }
	})
	check(err)
	check(gyrenats.Export(node, p.own, answerer))
	to, err := gyrenats.Import[question](node, p.next)
	check(err)
	var ask func(serial int)
	ask = func(serial int) {
		if serial >= p.Each {
			p.work.Done()
			return
		}
		actor.Ask(l, to, 0, func(r actor.Reply[int]) question { return question{p.message(serial), r} }, func(got int, err error) {
			checkAnswer(got, serial, err)
			ask(serial + asksInFlight)
		})
	}
	return func() {
		p.work.Add(asksInFlight)
		defer p.work.Done()
		for first := range asksInFlight {
			ask(first)
		}
	}
}

func encode[T any](value T) []byte {
	data, err := codec.Marshal(&value)
	check(err)
	return data
}

func decode[T any](m *nats.Msg) (value T) {
	check(codec.Unmarshal(m.Data, &value))
	return value
}

func (p *player) bare() (start func()) {
	conn, err := nats.Connect(p.URL)
	check(err)
	publish := conn.Publish
	if p.Stamped {
		publish = func(subject string, data []byte) error {
			return conn.PublishRequest(subject, "_INBOX.~0123456789ab.ffff", data) // as long as Gyre's
		}
	}
	handle := func(m *nats.Msg) { p.receive(decode[message](m)) }
	start = func() {
		for serial := range p.Each {
			check(publish(p.next, encode(p.message(serial))))
		}
	}
	if p.Pattern == "ask" {
		handle = func(m *nats.Msg) { check(m.Respond(encode(decode[message](m).Serial))) }
		start = func() {
			for first := range asksInFlight {
				p.work.Go(func() {
					for serial := first; serial < p.Each; serial += asksInFlight {
						m, err := conn.Request(p.next, encode(p.message(serial)), 5*time.Second)
						check(err)
						checkAnswer(decode[int](m), serial, nil)
					}
				})
			}
			p.work.Done()
		}
	}
	_, err = conn.Subscribe(p.own, handle)
	check(err)
	check(conn.Flush())
	return start
}
