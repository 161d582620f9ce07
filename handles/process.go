package handles

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/reactor"
)

// Process is a child process. It keeps its loop alive until the child has ended, and the child is always reaped.
//
// When its scope ends it is closed. A shutdown waits for the child, sends it SIGTERM after half the drain timeout,
// and SIGKILL at the end. One that is unreferenced or detached is closed as soon as the shutdown begins.
type Process struct {
	// Stdin, Stdout and Stderr are nil unless the Command had them Piped. They can be used before the child has started.
	// Stdin closes when the child exits, and output that has no data callback by then is discarded.
	Stdin, Stdout, Stderr *Stream

	base
	loop      *reactor.Loop
	siblings  processSet
	done      func(error)
	onStart   func()
	onExit    func(*os.ProcessState)
	killDelay time.Duration
	detached  bool

	child     *os.Process      // once it has started
	state     *os.ProcessState // once it has exited
	early     []os.Signal      // asked for before the start
	withdrawn atomic.Bool      // it need not start
	running   bool             // the child may exist, and is ours to wait for
	stopping  bool
	pipes     int // that have yet to close

	cause, result, lost error // why it was closed; how the child ended; why output was cut short
	timeout, killer     loop.Timer
}

type processSet map[*Process]struct{}

// children are a loop's unfinished processes.
var children = reactor.NewLocal(func(l *reactor.Loop) processSet {
	all := processSet{}
	loop.Of(l).AtShutdown(func() {
		for p := range all {
			p.drain()
		}
	})
	return all
})

// Spawn starts a child, away from the loop. It must be called on l. It returns an error, and done never runs,
// only if the child's descriptors cannot be prepared.
//
// Done runs once, after the child has exited and its pipes have closed, so no output comes later. Its error is nil for
// status zero, an *[ExitError] for any other end, or the reason why the child could not start. If the Process was
// closed, or its output was cut short, the cause is joined to that. If done is nil, an error is logged.
func Spawn(l *reactor.Loop, command Command, done func(error)) (*Process, error) {
	c := loop.Of(l)
	p := &Process{loop: l, done: done, killDelay: cmp.Or(command.KillDelay, defaultKillDelay), detached: command.Detached}
	p.init(l, loop.KindProcess, (*processEvents)(p))
	start, err := p.prepare(l, command)
	if err != nil {
		p.eachPipe((*Stream).Abort)
		return nil, err
	}
	p.running = true
	p.handle.Start()
	p.eachPipe(p.watchPipe)
	if command.Timeout > 0 {
		p.timeout.Value = loop.TaskFunc(func() {
			p.closeWith(fmt.Errorf("gyre: %s ran for over %v: %w", command.Name, command.Timeout, os.ErrDeadlineExceeded))
		})
		c.StartTimer(&p.timeout, command.Timeout)
	}
	p.killer.Value = loop.TaskFunc(p.escalate)
	p.siblings = children.Get(l)
	if p.siblings[p] = struct{}{}; c.Draining {
		c.Defer(loop.TaskFunc(p.drain))
	}
	p.withdrawn.Store(p.handle.Closed())
	go p.attend(c, start)
	return p, nil
}

// A thread that waits for a child hears of its exit sooner than Go's poller does, so the first few children get one.
const threadsForWaiting = 4

var awaited atomic.Int32

// attend is the child's goroutine. It outlasts the loop if a detached child does, so that even that one is reaped.
func (p *Process) attend(c *loop.Core, start *launch) {
	cmd, err := start.start(p.withdrawn.Load)
	if err != nil {
		c.DeliverFunc(func() { p.ended(nil, err) })
		return
	}
	c.DeliverFunc(func() { p.started(cmd.Process) })
	if awaited.Add(1) > threadsForWaiting {
		sys.AwaitExit(cmd.Process.Pid)
	}
	err = cmd.Wait()
	awaited.Add(-1)
	c.DeliverFunc(func() { p.ended(cmd.ProcessState, err) })
}

func (p *Process) eachPipe(fn func(*Stream)) {
	for _, s := range [...]*Stream{p.Stdin, p.Stdout, p.Stderr} {
		if s != nil {
			fn(s)
		}
	}
}

func (p *Process) watchPipe(s *Stream) {
	isOutput := s != p.Stdin
	if p.pipes++; isOutput {
		s.OnShutdown(func() {}) // the child's last words are wanted
	}
	s.OnClose(func(cause error) {
		if p.pipes--; isOutput && !errors.Is(cause, ErrAborted) {
			p.lost = cmp.Or(p.lost, cause)
		}
		p.settle()
	})
}

func (p *Process) started(child *os.Process) {
	p.child = child
	for _, signal := range p.early {
		p.signal(signal)
	}
	if p.early = nil; p.onStart != nil && p.cause == nil {
		p.handle.Call(p.onStart)
	}
	if p.cause != nil && p.detached {
		p.letGo()
	}
}

func (p *Process) ended(state *os.ProcessState, err error) {
	if !p.running {
		return
	}
	p.state, p.result, p.running = state, err, false
	if p.onExit != nil && state != nil && p.cause == nil {
		p.handle.Call(func() { p.onExit(state) })
	}
	p.eachPipe(func(s *Stream) {
		switch {
		case s == p.Stdin && s.Queued() > 0:
			s.finish(os.NewSyscallError("write", syscall.EPIPE)) // a grandchild may hold the pipe, and never read
		case s == p.Stdin || s.onData == nil:
			s.Close()
		}
	})
	p.settle()
}

// settle finishes the Process once nothing is outstanding. Going by the close phase puts that after the pipes' callbacks.
func (p *Process) settle() {
	if _, unfinished := p.siblings[p]; !unfinished || p.running || p.pipes > 0 {
		return
	}
	c := p.handle.Core()
	delete(p.siblings, p)
	c.StopTimer(&p.timeout)
	c.StopTimer(&p.killer)
	c.Closing.Push(loop.TaskFunc(func() {
		p.handle.Close()
		p.handle.Call(func() { offload.Report(p.loop, p.outcome(), p.done) })
	}))
}

func (p *Process) outcome() error {
	switch cause := cmp.Or(p.cause, p.lost); {
	case cause == nil:
		return p.result
	case p.result == nil || errors.Is(p.result, ErrClosed):
		return cause
	default:
		return fmt.Errorf("%w: %w", cause, p.result)
	}
}

// OnStart sets a callback that runs once the child exists and has a Pid.
func (p *Process) OnStart(fn func()) {
	p.handle.CheckOwner()
	p.onStart = fn
}

// OnExit sets a callback that runs when the child has exited. Output may still follow.
func (p *Process) OnExit(fn func(*os.ProcessState)) {
	p.handle.CheckOwner()
	p.onExit = fn
}

// Pid returns the child's id, or zero before it has started.
func (p *Process) Pid() int {
	if p.handle.CheckOwner(); p.child == nil {
		return 0
	}
	return p.child.Pid
}

// State returns how the child ended and what it used, or nil before it has exited.
func (p *Process) State() *os.ProcessState {
	p.handle.CheckOwner()
	return p.state
}

// Kill sends a signal, or if the child has yet to start, as soon as it has. After the exit it returns
// [os.ErrProcessDone], and so never reaches another process with the same id.
// On Windows, SIGTERM, SIGINT and SIGKILL end the child at once, and other signals are refused.
func (p *Process) Kill(signal os.Signal) error {
	switch p.handle.CheckOwner(); {
	case !p.running:
		return os.ErrProcessDone
	case p.child != nil:
		return sys.Signal(p.child, signal)
	case !slices.Contains(p.early, signal):
		p.early = append(p.early, signal)
	}
	return nil
}

// signal is Kill with nobody to tell of a failure.
func (p *Process) signal(signal os.Signal) {
	if err := p.Kill(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.handle.Core().LogFault("a child could not be signalled", err)
	}
}

// Unref lets the loop end although the child runs and its pipes are open.
func (p *Process) Unref() {
	p.base.Unref()
	p.eachPipe((*Stream).Unref)
}

// Ref undoes Unref.
func (p *Process) Ref() {
	p.base.Ref()
	p.eachPipe((*Stream).Ref)
}

// Close closes the pipes and sends the child SIGTERM, and after KillDelay SIGKILL. A detached child is left running.
// Of the callbacks, only done and those of closing follow; done's error matches [ErrClosed].
func (p *Process) Close() {
	p.handle.CheckOwner()
	p.closeWith(ErrClosed)
}

func (p *Process) closeWith(cause error) {
	if p.cause != nil || !p.running && p.pipes == 0 {
		return
	}
	p.cause = cause
	p.Ref() // so that Run sees it through
	p.eachPipe((*Stream).Close)
	if p.detached && !errors.Is(cause, os.ErrDeadlineExceeded) && !errors.Is(cause, ErrOutputLimit) {
		p.letGo()
		return
	}
	p.detached = false
	p.withdrawn.Store(true)
	if !p.stopping {
		p.escalate()
	}
}

// letGo stops waiting for a detached child, once it has started.
func (p *Process) letGo() {
	if p.child != nil {
		p.running = false
		p.settle()
	}
}

// escalate asks the child to end, and the next time makes it.
func (p *Process) escalate() {
	if p.stopping {
		p.signal(os.Kill)
		return
	}
	p.stopping = true
	p.signal(syscall.SIGTERM)
	p.handle.Core().StartTimer(&p.killer, p.killDelay)
}

func (p *Process) drain() {
	switch c := p.handle.Core(); {
	case !p.running && p.pipes == 0:
	case p.detached || !p.handle.Referenced():
		p.closeWith(loop.ErrLoopClosed)
	case !p.stopping:
		c.StartTimer(&p.killer, c.DrainTimeout/2)
	}
}

type processEvents Process

func (e *processEvents) End(cause error) {
	p := (*Process)(e)
	if p.closeWith(cause); errors.Is(cause, loop.ErrLoopClosed) && !p.detached {
		p.signal(os.Kill)
	}
}
