package fs

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// eventsPerTurn keeps a storm of changes from holding up sockets and timers.
const eventsPerTurn = 256

// A tracker decides which folders one Watcher needs, and turns their notices into events. Its calls may block.
//
// Only folders are watched. The kernel follows a file rather than its name, so a watch on the file itself would go
// silent after the first save by rename.
type tracker struct {
	name string // as the user gave it
	tree bool

	// These are absolute, and lead through no link.
	home   string // the folder that is watched, or that holds the file
	entry  string // the file in it; empty for a folder
	target string // where entry leads, if it is a link

	notifier *notifier
	folders  map[string]*notifier
	below    map[string]map[string]bool // in a tree, the watched folders directly inside each
	notices  noticeQueue
	events   []Event
}

func newTracker(name string, tree bool) *tracker {
	t := &tracker{name: name, tree: tree, notifier: sharedNotifier, folders: map[string]*notifier{}}
	if t.notices.arrived = make(chan struct{}, 1); tree {
		t.below = map[string]map[string]bool{}
		t.notifier = new(notifier) // a folder that moves is watched again, which needs its old watch gone for everyone
	}
	return t
}

func realPath(name string) (string, error) {
	name, err := filepath.EvalSymlinks(name)
	if err != nil || filepath.IsAbs(name) {
		return name, err
	}
	here, err := os.Getwd()
	if err == nil {
		here, err = filepath.EvalSymlinks(here)
	}
	if name != "" && os.IsPathSeparator(name[0]) || filepath.VolumeName(name) != "" { // Windows: \x and C:x
		return filepath.Abs(name)
	}
	return filepath.Join(here, name), err
}

func (t *tracker) start() error {
	info, err := os.Stat(t.name)
	switch {
	case err != nil:
		return errors.Unwrap(err)
	case info.IsDir():
		t.home, err = realPath(t.name)
	case t.tree:
		return syscall.ENOTDIR
	default:
		folder, file := filepath.Split(t.name)
		t.home, err = realPath(folder + ".")
		t.entry = filepath.Join(t.home, file)
	}
	if err != nil {
		return err
	}
	return t.watchAll(Started)
}

// watchAll brings the watches up to date with the disk, and then tells the user to do likewise.
func (t *tracker) watchAll(change Change) (err error) {
	if t.tree {
		t.stop() // folders may have moved unseen
	}
	switch err = t.watch(t.home); {
	case err != nil:
	case t.tree:
		err = t.watchBelow(t.home, false)
	case t.entry != "":
		_, err = t.followLink()
	}
	if err == nil {
		t.emit(change, t.name)
	}
	return err
}

func (t *tracker) watch(folder string) error {
	n := t.folders[folder]
	if delete(t.folders, folder); n == nil {
		n = t.notifier
	}
	err := n.subscribe(folder, &t.notices)
	if errors.Is(err, errAlias) {
		n = new(notifier)
		err = n.subscribe(folder, &t.notices)
	}
	if err != nil {
		return err
	}
	t.folders[folder] = n
	if parent := filepath.Dir(folder); t.tree && folder != t.home {
		if t.below[parent] == nil {
			t.below[parent] = map[string]bool{}
		}
		t.below[parent][folder] = true
	}
	return nil
}

func (t *tracker) unwatch(folder string) {
	if n := t.folders[folder]; n != nil {
		n.unsubscribe(folder, &t.notices)
		delete(t.folders, folder)
	}
}

func (t *tracker) stop() {
	for folder := range t.folders {
		t.unwatch(folder)
	}
	clear(t.below)
}

// outOfReach reports whether a folder below the top went away meanwhile, or is none of this user's business.
func outOfReach(err error) bool {
	return errors.Is(err, ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || errors.Is(err, ErrPermission)
}

// watchBelow watches each folder before it lists it, so that no entry falls between the two.
func (t *tracker) watchBelow(top string, announce bool) error {
	return filepath.WalkDir(top, func(path string, entry DirEntry, err error) error {
		if err == nil && announce && path != top {
			t.emit(Created, t.userName(path))
		}
		if err == nil && entry.IsDir() && path != t.home {
			err = t.watch(path)
		}
		if outOfReach(err) {
			return filepath.SkipDir
		}
		return err
	})
}

// followLink watches the folder that the entry now leads to, and reports whether the target is another.
func (t *tracker) followLink() (moved bool, err error) {
	target, err := filepath.EvalSymlinks(t.entry)
	if err != nil {
		return false, nil //nolint:nilerr // missing for now: it may come back where it was
	}
	if sameName(target, t.entry) {
		target = ""
	}
	if old := filepath.Dir(t.target); t.target != "" && old != t.home && old != filepath.Dir(target) {
		t.unwatch(old)
	}
	if moved, t.target = target != t.target, target; target != "" {
		err = t.watch(filepath.Dir(target))
	}
	if errors.Is(err, ErrNotExist) {
		err = nil
	}
	return moved, err
}

func sameName(a, b string) bool {
	return a == b || (runtime.GOOS == "windows" || runtime.GOOS == "darwin") && strings.EqualFold(a, b)
}

// step handles the notices that wait.
func (t *tracker) step() error {
	notices, lost := t.notices.take()
	for _, notice := range notices {
		if err := t.handle(notice.Name, changeOf(notice)); err != nil {
			return err
		}
	}
	if lost {
		return t.watchAll(Overflowed)
	}
	return nil
}

func changeOf(notice fsnotify.Event) Change {
	switch {
	case notice.Has(fsnotify.Remove | fsnotify.Rename):
		return Removed
	case notice.Has(fsnotify.Create):
		return Created
	case notice.Has(fsnotify.Write):
		return Written
	}
	return Touched
}

func (t *tracker) handle(path string, change Change) error {
	switch {
	case path == t.home && change == Removed:
		return t.watchAll(Overflowed) // fails unless another folder has its place already
	case t.entry != "":
		return t.handleForFile(path, change)
	case path == t.home && change != Touched:
		return nil // some systems report a change of an entry for its folder too
	}
	t.emit(change, t.userName(path))
	if !t.tree || change != Removed && change != Created {
		return nil
	}
	t.unwatchFrom(path)
	return t.watchBelow(path, true) // even a notice of removal may be late, and find a new folder there
}

func (t *tracker) unwatchFrom(top string) {
	for folder := range t.below[top] {
		t.unwatchFrom(folder)
	}
	t.unwatch(top)
	delete(t.below, top)
	delete(t.below[filepath.Dir(top)], top)
}

func (t *tracker) handleForFile(path string, change Change) (err error) {
	ours, moved := sameName(path, t.entry) || sameName(path, t.target), false
	if change == Created && (ours || t.target != "") { // any new name may be a link on the way to the target
		moved, err = t.followLink()
	}
	if ours {
		t.emit(change, t.name)
	} else if moved {
		t.emit(Created, t.name)
	}
	return err
}

func (t *tracker) userName(path string) string {
	if path == t.home {
		return t.name
	}
	return filepath.Join(t.name, strings.TrimPrefix(path, t.home))
}

func (t *tracker) emit(change Change, name string) {
	if event, n := (Event{change, name}), len(t.events); n == 0 || t.events[n-1] != event {
		t.events = append(t.events, event)
	}
}

func (t *tracker) takeEvents() []Event {
	batch := t.events[:min(len(t.events), eventsPerTurn)]
	if t.events = t.events[len(batch):]; len(t.events) == 0 {
		t.events = nil
	}
	return batch
}
