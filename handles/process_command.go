package handles

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/reactor"
)

const (
	defaultKillDelay   = 2 * time.Second
	defaultOutputLimit = 64 << 20
)

// ExitError is the error for a child that ended with a status other than zero, or by a signal. It is the standard library's.
type ExitError = exec.ExitError

// ErrOutputLimit says that a child wrote more than Command.OutputLimit.
var ErrOutputLimit = errors.New("gyre: the child's output is over its limit")

// Command describes a child process. No shell is involved: each argument reaches the child as it is.
type Command struct {
	// Name is the program. Without a separator in it, it is looked for in the parent's PATH.
	Name string
	// Args are the arguments after the name.
	Args []string
	// Env holds "key=value" entries, of which the last for a key counts. Nil means the parent's environment.
	Env []string
	// Dir is the child's working folder, and what a relative Name starts from. Empty means the parent's.
	Dir string
	// Stdin, Stdout and Stderr are the null device by default.
	Stdin, Stdout, Stderr Stdio
	// ExtraFiles become descriptors 3 and up, on Unix. The caller may close them as soon as Spawn returns.
	ExtraFiles []*os.File

	// Timeout, if positive, closes the Process that long after Spawn, with an error that matches [os.ErrDeadlineExceeded].
	Timeout time.Duration
	// KillDelay is how long a child has between SIGTERM and SIGKILL. The default is 2 s.
	KillDelay time.Duration
	// Detached gives the child a session of its own, and lets it outlive Close, its scope and the program.
	Detached bool
	// OutputLimit is how many bytes Output keeps of each output. The default is 64 MiB.
	OutputLimit int
	// Streams are the options of the pipes.
	Streams StreamOptions
	// System holds what is special to one system, such as a user or a controlling terminal.
	System *syscall.SysProcAttr
}

// Stdio says where one of a child's standard descriptors leads. The zero value is the null device.
type Stdio struct {
	piped, inherited bool
	file             *os.File
}

// Piped connects the child to the Process's stream of the same name.
func Piped() Stdio { return Stdio{piped: true} }

// Inherited gives the child the parent's own descriptor.
func Inherited() Stdio { return Stdio{inherited: true} }

// UseFile gives the child a file, which the caller may close as soon as Spawn returns.
// As in os/exec, an end of an [os.Pipe] is put in blocking mode.
func UseFile(f *os.File) Stdio { return Stdio{file: f} }

// launch is what it takes to start a child. The loop prepares it and the child's goroutine uses it.
type launch struct {
	Command
	files []*os.File // the child's descriptors, by number; nil for the null device
}

// prepare copies whatever the caller might change or close, and gives the pipes' other ends to p.
func (p *Process) prepare(l *reactor.Loop, command Command) (*launch, error) {
	start := &launch{Command: command}
	start.Args, start.Env = slices.Clone(command.Args), slices.Clone(command.Env)
	start.System = sys.ChildAttributes(command.System, command.Detached)
	wanted := []Stdio{command.Stdin, command.Stdout, command.Stderr}
	for _, f := range command.ExtraFiles {
		wanted = append(wanted, UseFile(f))
	}
	start.files = make([]*os.File, len(wanted))
	for number, stdio := range wanted {
		var err error
		switch {
		case stdio.piped:
			stream := [...]**Stream{&p.Stdin, &p.Stdout, &p.Stderr}[number]
			*stream, start.files[number], err = command.Streams.childPipe(l, number == 0)
		case stdio.inherited:
			start.files[number], err = sys.CopyFile([...]*os.File{os.Stdin, os.Stdout, os.Stderr}[number])
		case stdio.file != nil:
			start.files[number], err = sys.CopyFile(stdio.file)
		}
		if err != nil {
			start.closeFiles()
			return nil, fmt.Errorf("gyre: descriptor %d for %s: %w", number, command.Name, err)
		}
	}
	return start, nil
}

func (s *launch) closeFiles() {
	for _, f := range s.files {
		_ = f.Close() // nothing was written here, and nil is allowed
	}
}

// starting bounds the threads, and the Ps, that forks hold at once.
var starting = make(chan struct{}, 4)

// start may block. It must not run on a loop's thread, whose CPU mask the child would inherit.
func (s *launch) start(withdrawn func() bool) (*exec.Cmd, error) {
	defer s.closeFiles()
	starting <- struct{}{}
	defer func() { <-starting }()
	if withdrawn() {
		return nil, ErrClosed
	}
	cmd := exec.Command(s.Name, s.Args...) //nolint:gosec,noctx // running the caller's program is the purpose
	cmd.Env, cmd.Dir, cmd.SysProcAttr, cmd.ExtraFiles = s.Env, s.Dir, s.System, s.files[3:]
	if f := s.files[0]; f != nil {
		cmd.Stdin = f
	}
	if f := s.files[1]; f != nil {
		cmd.Stdout = f
	}
	if f := s.files[2]; f != nil {
		cmd.Stderr = f
	}
	if sys.NeedsShell(cmd.Path, cmd.Dir) {
		return nil, &exec.Error{Name: s.Name, Err: errors.New("a batch file would have a shell parse its arguments")}
	}
	return cmd, cmd.Start()
}

// Output runs a command to its end, with input as its standard input, and gives done all that it wrote.
// The slices are done's to keep, and come with an error too. It sets Stdout and Stderr, and Stdin if there is input.
// If it returns an error, done never runs. If done is nil, an error is logged.
func Output(l *reactor.Loop, command Command, input []byte, done func(stdout, stderr []byte, err error)) (*Process, error) {
	command.Stdout, command.Stderr = Piped(), Piped()
	if len(input) > 0 {
		command.Stdin = Piped()
		command.Streams.WriteLimit = max(command.Streams.WriteLimit, len(input))
	}
	var stdout, stderr []byte
	var ended func(error)
	if done != nil {
		ended = func(err error) { done(stdout, stderr, err) }
	}
	p, err := Spawn(l, command, ended)
	if err != nil {
		return nil, err
	}
	gather := func(all *[]byte) func([]byte) int {
		return func(b []byte) int {
			room := max(cmp.Or(command.OutputLimit, defaultOutputLimit)-len(*all), 0)
			if *all = append(*all, b[:min(len(b), room)]...); len(b) > room {
				p.closeWith(ErrOutputLimit)
			}
			return len(b)
		}
	}
	p.Stdout.OnData(gather(&stdout))
	p.Stderr.OnData(gather(&stderr))
	if p.Stdin != nil {
		if len(input) > 0 {
			if _, err := p.Stdin.Write(input); err != nil {
				p.closeWith(err)
			}
		}
		p.Stdin.Close()
	}
	return p, nil
}
