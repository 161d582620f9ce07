package handles_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
)

func TestChildInheritsNeitherPinningNorDescriptors(t *testing.T) {
	mask := regexp.MustCompile(`Cpus_allowed_list.*`)
	looptest.Each(t, func(t *looptest.Env) {
		whole, err := os.ReadFile("/proc/thread-self/status")
		t.Must(err)
		t.Options.Pin = reactor.On
		l := t.Start(func(*reactor.Group) error { return nil }).Loops()[0]
		_, extra := osPipe(t)
		output := func(name string, args ...string) []byte {
			result := make(chan []byte, 1)
			t.On(l, func() {
				command := handles.Command{Name: name, Args: args, ExtraFiles: []*os.File{extra}}
				_, err := handles.Output(l, command, nil, func(stdout, _ []byte, _ error) { result <- stdout })
				t.WantError(err, nil)
			})
			return looptest.Await(t, result)
		}
		wantBytes(t, mask.Find(output("cat", "/proc/self/status")), mask.Find(whole))
		listing := output("ls", "-l", "/proc/self/fd")
		if bytes.Count(listing, []byte("pipe:")) < 3 || !bytes.Contains(listing, []byte(" 3 -> pipe:")) || bytes.Contains(listing, []byte("anon_inode")) {
			t.Errorf("the child has:\n%s", listing)
		}
	})
}

func TestWaitingChildrenTakeNoThreadsAndLeaveNoZombies(t *testing.T) {
	fd, err := unix.PidfdOpen(os.Getpid(), unix.PIDFD_NONBLOCK)
	if err = errors.Join(err, unix.Close(fd)); err != nil {
		t.Skip(err)
	}
	looptest.Each(t, func(t *looptest.Env) {
		const count = 60
		l, started, finished := t.Loop(), 0, 0
		var all []*handles.Process
		for range count {
			p, err := handles.Spawn(l, handles.Command{Name: "sleep", Args: []string{"60"}}, func(error) { finished++ })
			t.Must(err)
			all = append(all, p)
			p.OnStart(func() {
				if started++; started == count {
					l.Stop()
				}
			})
		}
		t.Must(l.Run())
		t.Eventually("all but four children are awaited in Go's poller", func() bool {
			stacks := make([]byte, 1<<20)
			parked := regexp.MustCompile(`\[IO wait.*\n(.+\n)+?.*sys\.AwaitExit`)
			return len(parked.FindAll(stacks[:runtime.Stack(stacks, true)], -1)) >= count-4
		})
		for _, p := range all {
			p.Close()
		}
		if t.Must(l.Run()); finished != count {
			t.Errorf("%d finished", finished)
		}
		for _, p := range all {
			if _, err := os.Stat(fmt.Sprint("/proc/", p.Pid())); !errors.Is(err, syscall.ENOENT) {
				t.Errorf("process %d is still there", p.Pid())
			}
		}
	})
}
