package fs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

type watchFunc func(*reactor.Loop, string, func(fs.Event, error)) *fs.Watcher

// watched is a Watcher on a running loop, as the test's goroutine sees it.
type watched struct {
	t      *looptest.Env
	events chan fs.Event
	failed chan error
}

func runningLoop(t *looptest.Env) *reactor.Loop {
	return t.Start(func(*reactor.Group) error { return nil }).Loops()[0]
}

func startWatch(t *looptest.Env, l *reactor.Loop, watch watchFunc, name string) watched {
	t.Helper()
	w := watched{t, make(chan fs.Event, 1000), make(chan error, 1)}
	t.On(l, func() {
		watch(l, name, func(e fs.Event, err error) {
			if err != nil {
				w.failed <- err
			} else {
				w.events <- e
			}
		})
	})
	if before := w.until(fs.Started, name); len(before) > 0 {
		t.Errorf("%v came before the start", before)
	}
	return w
}

// until waits for an event, and returns those before it.
func (w watched) until(change fs.Change, name string) (before []fs.Event) {
	w.t.Helper()
	for timeout := time.After(looptest.Patience); ; {
		select {
		case e := <-w.events:
			if e == (fs.Event{Change: change, Name: name}) {
				return before
			}
			before = append(before, e)
		case err := <-w.failed:
			w.t.Fatal(err)
		case <-timeout:
			w.t.Fatalf("%s was not %v; got %v", name, change, before)
		}
	}
}

func putFile(t *looptest.Env, text string, path ...string) string {
	t.Helper()
	name := filepath.Join(path...)
	t.Must(os.MkdirAll(filepath.Dir(name), 0o700))
	t.Must(os.WriteFile(name, []byte(text), 0o600))
	return name
}

func TestWatchAFolder(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		t.Chdir(t.TempDir())
		w := startWatch(t, runningLoop(t), fs.Watch, ".")
		w.until(fs.Created, putFile(t, "one", "a"))
		w.until(fs.Written, putFile(t, "two", "a"))
		t.Must(os.Rename("a", "b"))
		w.until(fs.Removed, "a")
		w.until(fs.Created, "b")
		if runtime.GOOS != "windows" {
			t.Must(os.Chmod("b", 0o400))
			w.until(fs.Touched, "b")
		}
		t.Must(os.Remove("b"))
		w.until(fs.Removed, "b")
	})
}

func TestWatchedFileOutlastsSavingByRenameAndRemoval(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		dir := t.TempDir()
		name := putFile(t, "0", dir, "config")
		w := startWatch(t, runningLoop(t), fs.Watch, name)
		for i := range 3 {
			t.Must(os.Rename(putFile(t, fmt.Sprint(i), dir, "draft"), name))
			for _, e := range w.until(fs.Created, name) {
				if e.Name != name {
					t.Errorf("told of a neighbour: %v", e)
				}
			}
		}
		w.until(fs.Written, putFile(t, "in place", name))
		t.Must(os.Remove(name))
		w.until(fs.Removed, name)
		w.until(fs.Created, putFile(t, "back", name))
	})
}

// The layout is that of a Kubernetes ConfigMap: a link to the current version's folder is swapped.
func TestWatchFollowsASwappedLink(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("links need a privilege")
	}
	looptest.Each(t, func(t *looptest.Env) {
		t.Chdir(t.TempDir())
		putFile(t, "", "v0", "config")
		t.Must(os.Symlink("v0", "data"))
		t.Must(os.Symlink("data/config", "config"))
		w := startWatch(t, runningLoop(t), fs.Watch, "config")
		for v := range 3 {
			target := putFile(t, "", fmt.Sprint("v", v+1), "config")
			t.Must(os.Symlink(filepath.Dir(target), "next"))
			t.Must(os.Rename("next", "data"))
			t.Must(os.RemoveAll(fmt.Sprint("v", v)))
			w.until(fs.Created, "config")
			putFile(t, "edited", target)
			w.until(fs.Written, "config")
		}
	})
}

func TestWatchTreeFollowsNewAndMovedFolders(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		dir := t.TempDir()
		old := putFile(t, "", dir, "old", "deep", "file")
		w := startWatch(t, runningLoop(t), fs.WatchTree, dir)
		w.until(fs.Written, putFile(t, "x", old))
		w.until(fs.Created, putFile(t, "", dir, "a", "b", "c", "file"))
		if runtime.GOOS == "windows" {
			return // a folder with a watched one inside cannot move
		}
		t.Must(os.Rename(filepath.Join(dir, "old"), filepath.Join(dir, "new")))
		moved := filepath.Join(dir, "new", "deep", "file")
		w.until(fs.Created, moved)
		w.until(fs.Written, putFile(t, "y", moved))
	})
}

func TestWatchEndsWithAnErrorWhenItsFolderGoes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a watched folder's removal is put off until the watch ends")
	}
	looptest.Each(t, func(t *looptest.Env) {
		l, dir := runningLoop(t), t.TempDir()
		file := putFile(t, "", dir, "inner", "file")
		startWatch(t, l, fs.Watch, dir)
		watchers := []watched{startWatch(t, l, fs.Watch, file), startWatch(t, l, fs.Watch, filepath.Dir(file))}
		t.Must(os.RemoveAll(filepath.Dir(file)))
		for _, w := range watchers {
			t.WantError(looptest.Await(t, w.failed), fs.ErrNotExist)
		}
	})
}

func TestWatchAFolderThatIsWatchedUnderItsOldPath(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a folder with a watched one inside cannot move")
	}
	looptest.Each(t, func(t *looptest.Env) {
		t.Chdir(t.TempDir())
		l := runningLoop(t)
		startWatch(t, l, fs.Watch, putFile(t, "", "a", "b", "file"))
		t.Must(os.Rename("a", "z"))
		startWatch(t, l, fs.Watch, "z/b/file").until(fs.Written, putFile(t, "x", "z/b/file"))
	})
}

func TestWatchAMissingName(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		fs.Watch(l, filepath.Join(t.TempDir(), "none"), func(_ fs.Event, err error) {
			t.WantError(err, fs.ErrNotExist)
			trace.Add("failed")
		}).OnClose(trace.Note("closed"))
		trace.Want("")
		t.Must(l.Run())
		trace.Want("failed closed")
	})
}

func TestManyWatchersShareTheKernelAndCloseAlone(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		const count = 300 // over Linux's default limit of instances
		name, l := putFile(t, "", t.TempDir(), "file"), t.Loop()
		started, written := 0, 0
		for i := range count {
			var w *fs.Watcher
			w = fs.Watch(l, name, func(e fs.Event, err error) {
				t.WantError(err, nil)
				if e.Change != fs.Started {
					written++
				} else if started++; started == count {
					putFile(t, "x", name)
				}
				if e.Change != fs.Started || i%2 == 0 {
					w.Close()
				}
			})
		}
		fs.Watch(l, name, func(fs.Event, error) {}).Unref()
		t.Must(l.Run())
		if written != count/2 {
			t.Errorf("%d watchers saw the write, want %d", written, count/2)
		}
	})
}

func TestWatchReportsOverflowAndGoesOn(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("other systems merge the changes of one file")
	}
	looptest.Each(t, func(t *looptest.Env) {
		l, dir := t.Loop(), t.TempDir()
		names := []string{putFile(t, "", dir, "a"), putFile(t, "", dir, "b")}
		const changes = 70000 // more than the kernel's queue, the watcher's and a batch of it together
		delivered, overflowed := 0, false
		var w *fs.Watcher
		w = fs.Watch(l, dir, func(e fs.Event, err error) {
			t.WantError(err, nil)
			switch delivered++; e.Change {
			case fs.Started:
				for i := range changes {
					t.Must(os.Chmod(names[i%2], 0o600))
				}
			case fs.Overflowed:
				overflowed = true
				putFile(t, "", dir, fmt.Sprint(delivered))
			case fs.Created:
				w.Close()
			}
		})
		t.Must(l.Run())
		if !overflowed || delivered >= changes {
			t.Errorf("%d events, overflowed: %v", delivered, overflowed)
		}
	})
}

func TestWatchStatReportsEachDifferenceOnce(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		backend := t.Options.Backend
		t.Options = sim.New().Options() // so that no stat runs in the middle of a step
		t.Options.Backend = backend
		l, trace, dir := t.Loop(), t.Trace(), t.TempDir()
		name, then := filepath.Join(dir, "file"), time.Unix(1e9, 0)
		replace := func(text string) func() {
			return func() {
				draft := putFile(t, text, dir, "draft")
				t.Must(os.Chtimes(draft, then, then))
				t.Must(os.Rename(draft, name))
			}
		}
		var w *fs.StatWatcher
		steps := []func(){replace("a"), replace("b"), replace("ccc"), func() { t.Must(os.Remove(name)) }, func() { w.Close() }}
		size := func(info fs.FileInfo) string {
			if info == nil {
				return "none"
			}
			return fmt.Sprint(info.Size())
		}
		w = fs.WatchStat(l, name, 0, func(previous, current fs.FileInfo, err error) {
			if current == nil {
				t.WantError(err, fs.ErrNotExist)
			}
			trace.Add(size(previous) + ">" + size(current))
			handles.SetTimeout(l, 10*time.Millisecond, steps[0]) // some polls find nothing meanwhile
			steps = steps[1:]
		})
		w.OnClose(trace.Note("closed"))
		t.Must(l.Run())
		trace.Want("none>none none>1 1>1 1>3 3>none closed")
	})
}

func TestWatchersClosedAtOnceAreSilent(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace, dir := t.Loop(), t.Trace(), t.TempDir()
		fs.Watch(l, dir, func(fs.Event, error) { trace.Add("event") }).Close()
		fs.WatchStat(l, dir, 0, func(_, _ fs.FileInfo, _ error) { trace.Add("stat") }).Close()
		t.Must(l.Run())
		trace.Want("")
	})
}

func TestWatchTreeForgetsAllBelowAFolderThatLeaves(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a folder with a watched one inside cannot move")
	}
	looptest.Each(t, func(t *looptest.Env) {
		t.Chdir(t.TempDir())
		putFile(t, "", "top", "a", "b", "c", "file")
		w := startWatch(t, runningLoop(t), fs.WatchTree, "top")
		t.Must(os.Rename("top/a", "away"))
		w.until(fs.Removed, "top/a")
		putFile(t, "x", "away/b/c/unseen")
		for _, event := range w.until(fs.Created, putFile(t, "", "top", "last")) {
			if filepath.Base(event.Name) == "unseen" {
				t.Error(event)
			}
		}
	})
}
