package net

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

const firstActivated = 3

// activated holds the sockets that a service manager passed and that nobody has taken.
var activated struct {
	sync.Mutex
	read  bool
	files []*os.File
	names []string
	err   error
}

// Activated returns the next socket that systemd passed under a name (FileDescriptorName=), or with "" under any.
// It is for ListenOptions.File or UDPOptions.File, or for [handles.OpenStream] if it is a connection. Any goroutine may call it.
//
// It returns nil if the process was passed no sockets, so that Listen binds its address as usual, and an error if it was
// passed some but none is left by that name. The first call keeps the sockets, and the LISTEN_ variables, from children.
func Activated(name string) (*os.File, error) {
	a := &activated
	a.Lock()
	defer a.Unlock()
	if !a.read {
		a.read = true
		a.names, a.err = activatedNames(os.Getenv("LISTEN_PID"), os.Getenv("LISTEN_FDS"), os.Getenv("LISTEN_FDNAMES"))
		for _, variable := range []string{"LISTEN_PID", "LISTEN_FDS", "LISTEN_FDNAMES", "LISTEN_PIDFDID"} {
			_ = os.Unsetenv(variable) // fails only for a malformed name
		}
		for i, name := range a.names {
			a.files = append(a.files, inherit(syscall.CloseOnExec, firstActivated+i, name))
		}
	}
	if len(a.names) == 0 {
		return nil, a.err
	}
	name = strings.TrimSpace(name)
	i := slices.IndexFunc(a.files, func(f *os.File) bool { return name == "" || strings.EqualFold(f.Name(), name) })
	if i < 0 {
		return nil, fmt.Errorf("socket activation: no socket %q is left of %q: %w", name, a.names, os.ErrNotExist)
	}
	f := a.files[i]
	a.files = slices.Delete(a.files, i, i+1)
	return f, nil
}

// inherit is generic because the type of a descriptor differs between systems.
func inherit[FD ~int | ~uintptr](closeOnExec func(FD), fd int, name string) *os.File {
	closeOnExec(FD(fd))
	return os.NewFile(uintptr(fd), name)
}

// activatedNames returns a name for each socket that is meant for this process.
func activatedNames(pid, count, list string) ([]string, error) {
	if strings.TrimSpace(pid) != strconv.Itoa(os.Getpid()) {
		return nil, nil
	}
	n, err := strconv.ParseUint(strings.TrimSpace(count), 10, 16)
	if err != nil {
		return nil, fmt.Errorf("socket activation: LISTEN_FDS is %q, not a number from 0 to 65535", count)
	}
	if list = strings.TrimSpace(list); list == "" {
		return slices.Repeat([]string{"unknown"}, int(n)), nil // as systemd calls them
	}
	names := strings.Split(list, ":")
	if len(names) != int(n) {
		return nil, fmt.Errorf("socket activation: LISTEN_FDNAMES has %d names for %d sockets", len(names), n)
	}
	return names, nil
}
