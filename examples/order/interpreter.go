package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

type operation struct {
	Op, Label, ID string
	MS            float64
	Count         int
	Do            []operation
	Steps         [][]operation
}

type entry struct {
	label     string
	iteration int64
	phase     reactor.Phase
}

// target is something that a program has named.
type target struct{ clear, unref func() }

type interpreter struct {
	loop    *reactor.Loop
	file    string // for readFile
	hold    func(time.Duration)
	named   map[string]target
	entries []entry
	err     error
}

// spin holds its caller, where a sleep could last much longer.
func spin(duration time.Duration) {
	for end := time.Now().Add(duration); time.Now().Before(end); {
	}
}

func run(options reactor.Options, hold func(time.Duration), program []operation) ([]entry, error) {
	file, err := os.CreateTemp("", "order")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	if _, err := file.WriteString("small"); errors.Join(err, file.Close()) != nil {
		return nil, fmt.Errorf("%s cannot be written", file.Name())
	}
	l, err := options.NewLoop()
	if err != nil {
		return nil, err
	}
	in := &interpreter{loop: l, file: file.Name(), hold: hold, named: map[string]target{}}
	in.run(program)
	err = l.Run()
	// Node exits here, whereas Close turns the loop again, and might run what is unreferenced.
	entries, failure := in.entries, in.err
	return entries, errors.Join(failure, err, l.Close())
}

func (in *interpreter) run(operations []operation) {
	for _, o := range operations {
		in.step(o)
	}
}

func (in *interpreter) step(o operation) {
	l, body, duration := in.loop, func() { in.run(o.Do) }, time.Duration(o.MS*float64(time.Millisecond))
	switch strings.ToLower(strings.TrimSpace(o.Op)) {
	case "log":
		in.entries = append(in.entries, entry{o.Label, l.Stats().Iterations, l.Phase()})
	case "nexttick":
		l.NextTick(body)
	case "microtask":
		l.QueueMicrotask(body)
	case "then":
		in.chain(o.Do)
	case "chain":
		in.chain(o.Steps...)
	case "timeout":
		t := handles.SetTimeout(l, duration, body)
		in.name(o.ID, target{t.Stop, t.Unref})
	case "interval":
		var t *handles.Timer
		t = handles.SetInterval(l, duration, func() {
			body()
			if o.Count--; o.Count == 0 {
				t.Stop()
			}
		})
		in.name(o.ID, target{t.Stop, t.Unref})
	case "immediate":
		i := l.SetImmediate(body)
		in.name(o.ID, target{i.Clear, i.Unref})
	case "clear":
		if t, ok := in.named[o.ID]; ok {
			t.clear()
		}
	case "unref":
		if t, ok := in.named[o.ID]; ok {
			t.unref()
		}
	case "readfile":
		fs.ReadFile(l, in.file, func(_ []byte, err error) {
			in.err = cmp.Or(in.err, err)
			body()
		})
	case "close":
		unused := handles.NewTimer(l, func() {})
		unused.OnClose(body)
		unused.Close()
	case "busy":
		in.hold(duration)
	default:
		in.err = cmp.Or(in.err, fmt.Errorf("unknown operation %q", o.Op))
		l.Stop()
	}
}

func (in *interpreter) chain(steps ...[]operation) {
	p := requests.Resolved(in.loop, struct{}{})
	for _, step := range steps {
		p = requests.Then(p, func(none struct{}) (struct{}, error) {
			in.run(step)
			return none, nil
		})
	}
}

func (in *interpreter) name(id string, t target) {
	if id != "" {
		in.named[id] = t
	}
}
