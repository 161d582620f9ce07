package contracts

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

const (
	// patience is the virtual time by which every part of a program must have finished.
	patience = time.Hour
	// longDrain is a drain timeout that leaves time for whatever has begun.
	longDrain = 20 * time.Minute
)

// errPlanned is the only value that a program panics with.
var errPlanned = errors.New("a planned failure")

// parts are what a program is made of. Each starts on some loop, in the root scope.
var parts = []func(*program, *reactor.Loop){
	conversation, conversation, conversation, conversation, dials, datagrams,
	timers, jobs, family, family, web, web, webSockets, service, broadcast,
}

// soloParts measure the whole group's memory, so they run alone.
var soloParts = []func(*program, *reactor.Loop){flood, hoard}

func TestContracts(t *testing.T) { sim.Config{Seeds: 500}.Run(t, runProgram) }

// program is one random program, and the ledger of what it is owed.
type program struct {
	*rand.Rand
	t       *testing.T
	world   *sim.World
	group   *reactor.Group
	options reactor.Options

	running string // the callback that is
	// interrupted says that shutdown began before the parts had finished, so that they may have been cut short.
	interrupted bool
	serverGone  bool // one has been told to shut down by itself
	requests    []*request
	unfinished  map[string]int
	atEnd       []func()
}

func runProgram(t *testing.T, w *sim.World) {
	p := &program{Rand: w.Rand(), t: t, world: w, options: w.Options(), unfinished: map[string]int{}}
	core, logs := observer.New(zap.ErrorLevel)
	p.options.Loops, p.options.Logger = 1+p.IntN(4), zap.New(core)
	p.options.DrainTimeout = pick(p, -1, 10*time.Millisecond, 5*time.Second, longDrain, longDrain)
	if p.oneIn(2) {
		w.Stop(sim.Failures)
	}
	menu, count := parts, 1+p.IntN(4)
	if p.oneIn(25) {
		menu, count, p.options.MemoryBudget = soloParts, 1, budget
	}
	err := p.options.Run(context.Background(), func(g *reactor.Group) error {
		defer p.enter("set-up")()
		p.group = g
		for range count {
			part, l, started := pick(p, menu...), p.anyLoop(), p.expect("a part's start")
			p.post(l, func() {
				if !p.interrupted {
					part(p, l)
				}
				started()
			})
		}
		p.supervise(g.Loops()[0])
		return nil
	})
	p.check(err == nil, "Run returned %v", err)
	p.audit(logs)
}

// supervise sometimes shuts down in the thick of things.
func (p *program) supervise(l *reactor.Loop) {
	if p.oneIn(3) {
		p.after(l, p.pause(), func() {
			p.world.Logf("shutdown begins")
			p.interrupted = true
			p.group.Shutdown()
		})
	}
	p.after(l, patience, func() {
		p.check(false, "never finished: %v; open: %v", p.unfinished, p.group.Resources())
		p.group.Shutdown()
	})
}

// expect notes something that must happen, unless shutdown comes first, and returns the function that says it has.
func (p *program) expect(what string) (happened func()) {
	p.unfinished[what]++
	done := false
	return func() {
		if done {
			return
		}
		done = true
		if p.unfinished[what]--; p.unfinished[what] == 0 {
			delete(p.unfinished, what)
		}
		if l := p.group.Loops()[0]; len(p.unfinished) == 0 {
			p.post(l, func() { p.after(l, 5*time.Minute, p.conclude) }) // time for every linger and timeout
		}
	}
}

// conclude looks for leaks before shutdown can sweep them up.
func (p *program) conclude() {
	if len(p.unfinished) > 0 || p.interrupted {
		return
	}
	held := p.group.Resources()
	delete(held, "timer")
	delete(held, "listener")
	p.check(len(held) == 0, "leak: the program has finished, and still holds %v", held)
	p.checkNothingHeld()
	p.group.Shutdown()
}

func (p *program) checkNothingHeld() {
	s := p.group.Stats()
	p.check(s.Connections|s.BufferedBytes|s.Actors|s.Mailbox == 0,
		"leak: %d connections, %d buffered bytes, %d actors, %d messages", s.Connections, s.BufferedBytes, s.Actors, s.Mailbox)
}

func (p *program) audit(logs *observer.ObservedLogs) {
	for _, r := range p.requests {
		p.check(r.completions > 0, "%s never completed", r.name)
	}
	for _, check := range p.atEnd {
		check()
	}
	p.check(len(p.group.Resources()) == 0, "leak: after shutdown the group holds %v", p.group.Resources())
	p.checkNothingHeld()
	for _, entry := range logs.All() {
		for _, field := range entry.Context {
			err, _ := field.Interface.(error)
			if panicked, ok := errors.AsType[*reactor.PanicError](err); ok && fmt.Sprint(panicked.Value) != errPlanned.Error() {
				p.check(false, "%s: %v\n%s", entry.Message, panicked.Value, panicked.Stack)
			}
		}
	}
}

func (p *program) check(ok bool, format string, args ...any) bool {
	if !ok && !p.t.Failed() { // the first fault is the one to read
		p.t.Helper()
		p.t.Errorf("at %v: "+format, append([]any{p.world.Elapsed()}, args...)...)
		p.world.Logf("A CONTRACT IS BROKEN HERE")
	}
	return ok
}

// undisturbed reports whether nothing has happened yet that excuses a failure.
func (p *program) undisturbed() bool { return !p.interrupted && p.world.Injected(sim.Failures) == 0 }

// unhurried is undisturbed that allows for a shutdown with time to spare.
func (p *program) unhurried() bool {
	return (!p.interrupted || p.options.DrainTimeout == longDrain) && p.world.Injected(sim.Failures) == 0
}

// enter begins a callback, and returns the function that ends it.
func (p *program) enter(callback string) (leave func()) {
	if p.running != "" {
		p.check(false, "%s ran inline, inside %s", callback, p.running)
	}
	p.running = callback
	p.world.Logf("%s", callback)
	return p.leave
}

func (p *program) leave() { p.running = "" }

// request is something that must complete exactly once, even at shutdown.
type request struct {
	*program
	name        string
	completions int
	finished    func()
}

func (p *program) request(name string) *request {
	r := &request{program: p, name: name, finished: p.expect(name)}
	p.requests = append(p.requests, r)
	return r
}

// complete begins the request's callback, and returns the function that ends it.
func (r *request) complete() (leave func()) {
	r.completions++
	r.check(r.completions == 1, "%s completed twice", r.name)
	r.enter(r.name)
	return func() {
		r.leave()
		r.finished()
	}
}

func (p *program) callback(name string, fn func()) func() {
	return func() {
		defer p.enter(name)()
		fn()
	}
}

// after runs fn in the caller's scope.
func (p *program) after(l *reactor.Loop, delay time.Duration, fn func()) {
	handles.NewTimer(l, p.callback("a timer", fn)).Start(delay, 0)
}

// soon runs fn in the root scope, at some point of this iteration or a later one.
func (p *program) soon(l *reactor.Loop, fn func()) {
	l.InRoot(func() {
		switch p.IntN(6) {
		case 0:
			l.NextTick(p.callback("a tick", fn))
		case 1:
			l.SetImmediate(p.callback("an immediate", fn))
		case 2:
			p.post(l, fn)
		default:
			p.after(l, p.pause(), fn)
		}
	})
}

// repeat runs fn so many times, and then done.
func (p *program) repeat(l *reactor.Loop, times int, fn, done func()) {
	if times == 0 {
		done()
		return
	}
	p.soon(l, func() {
		fn()
		p.repeat(l, times-1, fn, done)
	})
}

func (p *program) post(l *reactor.Loop, fn func()) {
	err := l.Post(p.callback("a posted function", fn))
	p.check(err == nil || errors.Is(err, reactor.ErrClosed), "Post: %v", err)
}

func (p *program) anyLoop() *reactor.Loop { return pick(p, p.group.Loops()...) }
func (p *program) oneIn(n int) bool       { return p.IntN(n) == 0 }

func pick[T any](p *program, choices ...T) T { return choices[p.IntN(len(choices))] }

// pause returns up to 130 ms, and size up to 128 KiB. Both are mostly far less.
func (p *program) pause() time.Duration {
	return time.Duration(p.IntN(1<<p.IntN(18))) * time.Microsecond
}
func (p *program) size() int { return p.IntN(1 << p.IntN(18)) }

const noiseBytes = 1 << 20

// noise repeats after noiseBytes, so that any piece up to that size is one slice.
var noise = func() []byte {
	b := make([]byte, noiseBytes)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return append(b, b...)
}()

func noiseAt(offset, size int) []byte { return noise[offset%noiseBytes:][:size:size] }

func (p *program) someBytes() []byte { return noiseAt(p.IntN(noiseBytes), p.size()) }

func (p *program) must(err error) {
	if err != nil {
		panic(fmt.Sprint("set-up failed: ", err))
	}
}
