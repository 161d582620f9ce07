package fs

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/fsnotify/fsnotify"
)

// noticeLimit bounds what waits for one watcher. It is the size of Linux's own queue.
const noticeLimit = 16384

// noticeQueue carries the kernel's notices to one tracker, so that a slow loop holds up no other.
type noticeQueue struct {
	arrived chan struct{}

	mu      sync.Mutex
	waiting []fsnotify.Event
	lost    bool
}

func (q *noticeQueue) put(notice fsnotify.Event, lost bool) {
	q.mu.Lock()
	switch n := len(q.waiting); {
	case lost || n == noticeLimit:
		q.lost = true
	case n == 0 || q.waiting[n-1] != notice:
		q.waiting = append(q.waiting, notice)
	}
	q.mu.Unlock()
	select {
	case q.arrived <- struct{}{}:
	default:
	}
}

func (q *noticeQueue) take() (notices []fsnotify.Event, lost bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	notices, lost, q.waiting, q.lost = q.waiting, q.lost, nil, false
	return notices, lost
}

// A notifier is one fsnotify watcher, open while it has a folder. Any goroutine but a loop's may use it.
type notifier struct {
	changing sync.Mutex // held over calls to source, which on Windows wait for dispatch
	source   *fsnotify.Watcher
	inodes   map[string]uint64 // of the shared notifier's folders; zero if unknown
	users    map[uint64]int    // how many of those have each inode

	mu     sync.Mutex
	queues map[string][]*noticeQueue // by folder
}

// sharedNotifier serves every plain Watch, since Linux gives a user only 128 instances of inotify by default.
var sharedNotifier = &notifier{inodes: map[string]uint64{}, users: map[uint64]int{}}

// errAlias says that the notifier knows the folder by another path, and would report it under that.
var errAlias = errors.New("the folder is watched under another name")

// subscribe may be repeated, to watch a folder that has taken another's place.
func (n *notifier) subscribe(folder string, q *noticeQueue) (err error) {
	n.changing.Lock()
	defer n.changing.Unlock()
	if n.source == nil {
		if n.source, err = fsnotify.NewWatcher(); err != nil {
			return err
		}
		go n.dispatch(n.source)
	}
	n.mu.Lock()
	if n.queues == nil {
		n.queues = map[string][]*noticeQueue{}
	}
	known := len(n.queues[folder]) > 0
	if !slices.Contains(n.queues[folder], q) {
		n.queues[folder] = append(n.queues[folder], q)
	}
	n.mu.Unlock()

	switch err = n.source.Add(folder); {
	case errors.Is(err, syscall.ENOSPC):
		err = fmt.Errorf("the limit fs.inotify.max_user_watches is reached: %w", err)
	case err == nil && n == sharedNotifier && n.mayBeAlias(folder) && !known && !slices.Contains(n.source.WatchList(), folder):
		err = errAlias
	}
	if err != nil {
		n.remove(folder, q)
	}
	return err
}

// mayBeAlias notes the folder's inode, and reports whether another folder may have it too.
// That spares most folders a search of the source's whole list.
func (n *notifier) mayBeAlias(folder string) bool {
	n.forgetInode(folder)
	inode := inodeOf(folder)
	n.inodes[folder] = inode
	n.users[inode]++
	return n.users[inode] > 1 || n.users[0] > 0
}

func (n *notifier) forgetInode(folder string) {
	if inode, known := n.inodes[folder]; known {
		delete(n.inodes, folder)
		if n.users[inode]--; n.users[inode] == 0 {
			delete(n.users, inode)
		}
	}
}

func (n *notifier) unsubscribe(folder string, q *noticeQueue) {
	n.changing.Lock()
	defer n.changing.Unlock()
	n.remove(folder, q)
}

func (n *notifier) remove(folder string, q *noticeQueue) {
	n.mu.Lock()
	left := slices.DeleteFunc(n.queues[folder], func(other *noticeQueue) bool { return other == q })
	if n.queues[folder] = left; len(left) == 0 {
		delete(n.queues, folder)
		n.forgetInode(folder)
	}
	idle := len(n.queues) == 0
	n.mu.Unlock()
	if idle {
		_ = n.source.Close() // nobody is left to tell
		n.source = nil
	} else if len(left) == 0 {
		_ = n.source.Remove(folder) // fails if the folder has gone, and its watch with it
	}
}

func (n *notifier) dispatch(source *fsnotify.Watcher) {
	for notices, faults := source.Events, source.Errors; notices != nil || faults != nil; {
		select {
		case notice, open := <-notices:
			if !open {
				notices = nil
				continue
			}
			notice.Name = filepath.Clean(notice.Name)
			n.mu.Lock()
			for _, folder := range [...]string{filepath.Dir(notice.Name), notice.Name} {
				for _, q := range n.queues[folder] {
					q.put(notice, false)
				}
			}
			n.mu.Unlock()
		case err, open := <-faults:
			if !open {
				faults = nil
			} else if !errors.Is(err, syscall.EINVAL) { // that is from dropping a watch that had gone already
				n.announceLoss()
			}
		}
	}
}

// announceLoss follows an overflow or any other fault, since neither names a folder.
func (n *notifier) announceLoss() {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, queues := range n.queues {
		for _, q := range queues {
			q.put(fsnotify.Event{}, true)
		}
	}
}
