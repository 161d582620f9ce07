package bench

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"github.com/fsnotify/fsnotify"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/reactor"
)

// watchWork times watchers beside fsnotify, which they are built on. Count is the folders.
var watchWork = suite{
	scenarios: []scenario{
		{name: "watch-event", about: "from a write to its event", work: "watch-event", params: Params{Cores: 2}},
		{name: "watch-start", about: "start and close a watcher on each of many folders", work: "watch-start", params: Params{Count: 500, Cores: 2}},
		{name: "watch-start-5k", about: "the same with ten times as many", work: "watch-start", params: Params{Count: 5000, Cores: 2}},
	},
	contenders: []Contender{
		{Work: "watch-event", Name: "gyre", onGyre: true, Run: withFolders(gyreWatchEvent)},
		{Work: "watch-event", Name: "fsnotify", Run: withFolders(directWatchEvent)},
		{Work: "watch-start", Name: "gyre", onGyre: true, Run: withFolders(gyreWatchStart)},
		{Work: "watch-start", Name: "fsnotify", Run: withFolders(directWatchStart)},
	},
}

const watchedWrites = 200 // in one batch

// withFolders makes at least one folder, with an open file in the first.
func withFolders(run func(t *Trial, folders []string, file *os.File) error) func(*Trial) error {
	return func(t *Trial) error {
		if runtime.GOOS != "linux" {
			return t.Skip("it relies on inotify's one event for each write, and its cheap watches")
		}
		top, err := os.MkdirTemp("", "gyre-bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(top)
		folders := make([]string, max(t.Count, 1))
		for i := range folders {
			folders[i] = filepath.Join(top, fmt.Sprint(i))
			if err := os.Mkdir(folders[i], 0o700); err != nil {
				return err
			}
		}
		file, err := os.OpenFile(filepath.Join(folders[0], "file"), appending, 0o600)
		if err != nil {
			return err
		}
		defer file.Close()
		return run(t, folders, file)
	}
}

func once() bool { return false }

func gyreWatchEvent(t *Trial, folders []string, file *os.File) error {
	return inGroup(func(l *reactor.Loop) error {
		var heard func(fs.Event, error)
		if err := keepInFlight(l, 1, once, func(done func(fs.Event, error)) {
			heard = done
			fs.Watch(l, folders[0], func(e fs.Event, err error) {
				if next := heard; next != nil {
					heard = nil
					next(e, err)
				}
			})
		}); err != nil {
			return err
		}
		return t.Repeat(watchedWrites, func() error {
			left := watchedWrites
			return keepInFlight(l, 1, func() bool { left--; return left > 0 }, func(done func(fs.Event, error)) {
				if _, err := file.WriteString("x"); err != nil {
					done(fs.Event{}, err)
				} else {
					heard = done
				}
			})
		})
	})
}

func directWatchEvent(t *Trial, folders []string, file *os.File) error {
	w, err := fsnotify.NewWatcher()
	if err != nil {
		return err
	}
	defer w.Close()
	if err := w.Add(folders[0]); err != nil {
		return err
	}
	return t.Repeat(watchedWrites, func() error {
		return inGoroutines(1, watchedWrites, func() error {
			if _, err := file.WriteString("x"); err != nil {
				return err
			}
			select {
			case <-w.Events:
				return nil
			case err := <-w.Errors:
				return err
			}
		})
	})
}

func gyreWatchStart(t *Trial, folders []string, _ *os.File) error {
	return inGroup(func(l *reactor.Loop) error {
		return t.Repeat(len(folders), func() error {
			var watchers []*fs.Watcher
			err := keepInFlight(l, len(folders), once, func(done func(fs.Event, error)) {
				watchers = append(watchers, fs.Watch(l, folders[len(watchers)], done))
			})
			return errors.Join(err, keepInFlight(l, len(folders), once, func(done func(nothing, error)) {
				watchers[0].OnClose(func() { done(nothing{}, nil) })
				watchers[0].Close()
				watchers = watchers[1:]
			}))
		})
	})
}

func directWatchStart(t *Trial, folders []string, _ *os.File) error {
	return t.Repeat(len(folders), func() error {
		w, err := fsnotify.NewWatcher()
		if err != nil {
			return err
		}
		for i := 0; i < len(folders) && err == nil; i++ {
			err = w.Add(folders[i])
		}
		return errors.Join(err, w.Close())
	})
}
