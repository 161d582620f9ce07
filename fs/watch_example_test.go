package fs_test

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/reactor"
)

func ExampleWatcher() {
	l, err := reactor.Options{}.NewLoop()
	if err != nil {
		panic(err)
	}
	defer l.Close()

	dir, err := os.MkdirTemp("", "watched")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	var w *fs.Watcher
	w = fs.Watch(l, dir, func(e fs.Event, err error) {
		if e.Change == fs.Started {
			fs.Mkdir(l, filepath.Join(dir, "new"), 0o700, nil)
			return
		}
		fmt.Println(e.Change, filepath.Base(e.Name), err)
		w.Close()
	})
	fmt.Println(l.Run())
	// Output:
	// created new <nil>
	// <nil>
}
