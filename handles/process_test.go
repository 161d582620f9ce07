package handles_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

const roleFlag = "-child-role"

// playRole makes the test binary act as a child, if it was started as one.
func playRole(roles map[string]func(args []string)) {
	if len(os.Args) > 2 && os.Args[1] == roleFlag && roles[os.Args[2]] != nil {
		roles[os.Args[2]](os.Args[3:])
		syscall.Exit(0) // os.Exit would pause for a second under the race detector
	}
}

func init() {
	playRole(map[string]func([]string){
		"cat": func([]string) { _, _ = io.Copy(os.Stdout, os.Stdin) },
		"describe": func(args []string) {
			marker, _ := os.ReadFile("marker")
			fmt.Printf("%q %s %s", args, os.Getenv("COLOUR"), marker)
			fmt.Fprint(os.Stderr, "complaint")
			syscall.Exit(3)
		},
		"sleep": func([]string) { fmt.Println("ready"); time.Sleep(time.Minute) },
		"stubborn": func([]string) {
			signal.Ignore(syscall.SIGTERM)
			fmt.Println("ready")
			time.Sleep(time.Minute)
		},
		"delegate": func([]string) { // to a grandchild, which copies from standard error
			grandchild := exec.Command(os.Args[0], roleFlag, "cat")
			grandchild.Stdin, grandchild.Stdout = os.Stderr, os.Stdout
			_ = grandchild.Start()
		},
	})
}

func inRole(role string, args ...string) handles.Command {
	self, _ := os.Executable()
	return handles.Command{Name: self, Args: append([]string{roleFlag, role}, args...), Stdout: handles.Piped()}
}

// spawn returns the process, and where its one result will be.
func spawn(t *looptest.Env, l *reactor.Loop, command handles.Command) (*handles.Process, chan error) {
	t.Helper()
	result := make(chan error, 2)
	p, err := handles.Spawn(l, command, func(err error) { result <- err })
	if err != nil {
		panic(err)
	}
	t.Cleanup(func() {
		if len(result) > 0 {
			t.Errorf("a result too many: %v", <-result)
		}
	})
	return p, result
}

func whenReady(p *handles.Process, fn func()) {
	p.Stdout.OnLine(handles.Lines{}, func([]byte) { fn() })
}

func wantEndedBy(t *looptest.Env, err error, signal syscall.Signal) {
	t.Helper()
	exit, ok := errors.AsType[*handles.ExitError](err)
	if !ok || runtime.GOOS != "windows" && exit.Sys().(syscall.WaitStatus).Signal() != signal {
		t.Errorf("got %v, want an end by %v", err, signal)
	}
}

func TestChildGetsArgumentsEnvironmentAndFolderAsTheyAre(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		args := []string{"two words", "", `"q" $HOME %PATH% * ; \`, "é"}
		l, trace, command := t.Loop(), t.Trace(), inRole("describe", args...)
		command.Dir, command.Env = t.TempDir(), append(os.Environ(), "COLOUR=red", "COLOUR=green")
		t.Must(os.WriteFile(filepath.Join(command.Dir, "marker"), []byte("here"), 0o600))
		p, err := handles.Output(l, command, nil, func(stdout, stderr []byte, err error) {
			wantBytes(t, stdout, fmt.Appendf(nil, "%q green here", args))
			trace.Add(fmt.Sprint(string(stderr), ": ", err))
		})
		t.Must(err)
		command.Args[2] = "changed afterwards"
		p.OnStart(func() { trace.Add(fmt.Sprint("started:", p.Pid() > 0)) })
		p.OnExit(func(state *os.ProcessState) { trace.Add(fmt.Sprint("exit:", state.ExitCode())) })
		p.OnClose(trace.Note("closed"))
		t.Must(l.Run())
		trace.Want("started:true exit:3 complaint: exit status 3 closed")
		t.WantError(p.Kill(os.Kill), os.ErrProcessDone)
	})
}

func TestOutputPipesThroughAChildUpToItsLimit(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, input, results := t.Loop(), looptest.Noise(3, 3<<20), 0
		for limit, want := range map[int]error{len(input): nil, 1000: handles.ErrOutputLimit} {
			command := inRole("cat")
			command.OutputLimit = limit
			_, err := handles.Output(l, command, input, func(stdout, _ []byte, err error) {
				results++
				t.WantError(err, want)
				wantBytes(t, stdout, input[:limit])
			})
			t.Must(err)
		}
		if t.Must(l.Run()); results != 2 {
			t.Errorf("%d results", results)
		}
	})
}

func TestDoneFollowsOutputThatComesAfterTheExit(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace, command := t.Loop(), t.Trace(), inRole("delegate")
		r, w := osPipe(t)
		command.Stderr = handles.UseFile(r)
		p, err := handles.Spawn(l, command, func(err error) { trace.Add(fmt.Sprint("done:", err)) })
		t.Must(errors.Join(err, r.Close()))
		p.OnExit(func(*os.ProcessState) {
			trace.Add("exit")
			t.Send(w, "late\n")
			t.Must(w.Close())
		})
		p.Stdout.OnLine(handles.Lines{}, func(line []byte) { trace.Add(string(line)) })
		p.Stdout.OnClose(func(error) { trace.Add("end") })
		t.Must(l.Run())
		trace.Want("exit late end done:<nil>")
	})
}

func TestChildThatCannotStart(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, missing := t.Loop(), filepath.Join(t.TempDir(), "missing")
		lost := inRole("cat")
		lost.Dir = missing
		for named, command := range map[string]handles.Command{"gyre-no-such-program": {Name: "gyre-no-such-program"}, "missing": lost} {
			command.Stdin, command.Stdout = handles.Piped(), handles.Piped()
			p, result := spawn(t, l, command)
			p.OnStart(func() { t.Error("started") })
			p.Stdin.WriteString("unread")
			t.Must(l.Run())
			if err := looptest.Await(t, result); err == nil || !strings.Contains(err.Error(), named) {
				t.Errorf("the error %v does not name %s", err, named)
			}
		}
		closed, _ := osPipe(t)
		t.Must(closed.Close())
		_, err := handles.Spawn(l, handles.Command{Stdin: handles.Piped(), Stderr: handles.UseFile(closed)}, func(error) { t.Error("done") })
		t.WantError(err, os.ErrClosed)
		t.Must(l.Run())
	})
}

func TestUnreadPipesDoNotHoldUpTheResult(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, command := t.Loop(), inRole("describe")
		command.Stdin, command.Stderr = handles.Piped(), handles.Piped()
		p, result := spawn(t, l, command)
		p.Stdin.Write(make([]byte, 1<<20))
		t.Must(l.Run())
		if err := looptest.Await(t, result); err == nil || err.Error() != "exit status 3" {
			t.Errorf("got %v", err)
		}
	})
}

func TestWaysToEndAChild(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, stubborn, slow := t.Loop(), inRole("stubborn"), inRole("sleep")
		stubborn.KillDelay, slow.Timeout = 20*time.Millisecond, 20*time.Millisecond

		p, killedEarly := spawn(t, l, inRole("sleep"))
		t.Must(p.Kill(os.Kill))
		p, closedEarly := spawn(t, l, inRole("sleep"))
		p.Close()
		p, closed := spawn(t, l, inRole("sleep"))
		whenReady(p, p.Close)
		p, forced := spawn(t, l, stubborn)
		whenReady(p, p.Close)
		_, timedOut := spawn(t, l, slow)
		t.Must(l.Run())

		wantEndedBy(t, looptest.Await(t, killedEarly), syscall.SIGKILL)
		t.WantError(looptest.Await(t, closedEarly), handles.ErrClosed)
		wantEndedBy(t, looptest.Await(t, closed), syscall.SIGTERM)
		wantEndedBy(t, looptest.Await(t, forced), syscall.SIGKILL)
		t.WantError(looptest.Await(t, timedOut), os.ErrDeadlineExceeded)
	})
}

func TestPanicInAScopeEndsItsChild(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		r, w := osPipe(t)
		var result, late chan error
		owner := openStream(t, l, r)
		owner.OnData(func(b []byte) int {
			var p *handles.Process
			p, result = spawn(t, l, inRole("sleep"))
			whenReady(p, func() { panic("in the owner's scope") })
			return len(b)
		})
		owner.OnClose(func(error) { _, late = spawn(t, l, inRole("sleep")) })
		t.Send(w, "go")
		t.Must(l.Run())
		t.WantPanics(1)
		wantEndedBy(t, looptest.Await(t, result), syscall.SIGTERM)
		t.WantError(looptest.Await(t, late), reactor.ErrScopeEnded)
	})
}

func TestShutdownWaitsThenAsksThenKills(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Options.DrainTimeout = 1500 * time.Millisecond
		l, filter, stubborn := t.Loop(), inRole("cat"), inRole("stubborn")
		filter.Stdin, stubborn.KillDelay = handles.Piped(), time.Hour
		waiting := 4
		start := func(command handles.Command) (*handles.Process, chan error) {
			p, result := spawn(t, l, command)
			whenReady(p, func() {
				if waiting--; waiting == 0 {
					l.Stop()
				}
			})
			return p, result
		}
		p, finished := start(filter)
		p.Stdin.WriteString("ready\n")
		_, asked := start(inRole("sleep"))
		_, killed := start(stubborn)
		p, unreferenced := start(inRole("sleep"))
		p.Unref()
		t.Must(l.Run())
		t.Must(l.Close())
		t.WantError(looptest.Await(t, finished), nil)
		wantEndedBy(t, looptest.Await(t, asked), syscall.SIGTERM)
		wantEndedBy(t, looptest.Await(t, killed), syscall.SIGKILL)
		t.WantError(looptest.Await(t, unreferenced), reactor.ErrClosed)
	})
}

func TestDetachedChildOutlivesItsLoop(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, command := t.Loop(), inRole("cat")
		input, send := osPipe(t)
		receive, output := osPipe(t)
		command.Detached, command.Stdin, command.Stdout = true, handles.UseFile(input), handles.UseFile(output)
		_, result := spawn(t, l, command)
		t.Must(errors.Join(input.Close(), output.Close(), l.Close()))
		t.WantError(looptest.Await(t, result), reactor.ErrClosed)
		t.Send(send, "still here")
		t.Must(send.Close())
		t.ExpectEnd(receive, "still here")
	})
}

func TestChildWithNoCallbackLogsAFailure(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		_, err := handles.Output(l, handles.Command{Name: filepath.Join(t.TempDir(), "missing")}, nil, nil)
		t.Must(errors.Join(err, l.Run()))
		if logs := t.Logs.TakeAll(); len(logs) != 1 || !strings.Contains(fmt.Sprint(logs[0].ContextMap()), "missing") {
			t.Error("logged:", logs)
		}
	})
}
