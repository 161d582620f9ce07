package network

import (
	"errors"

	"github.com/gyre/gyre/internal/driver"
)

// outside serves the real descriptors of a simulated loop: Unix sockets, pipes and terminals.
type outside struct {
	name    string
	real    driver.Driver // nil until one comes
	started bool
}

func (o *outside) open() error {
	if o.real != nil {
		return nil
	}
	drivers, _, err := driver.Open(o.name, 1)
	if err == nil {
		o.real = drivers[0]
	}
	return err
}

func (o *outside) attach(s *driver.Socket) error {
	if err := o.open(); err != nil {
		return err
	}
	return o.real.Attach(s)
}

func (o *outside) watch(w *driver.Watch, events driver.Events) error {
	if err := o.open(); err != nil {
		return err
	}
	return o.real.Watch(w, events)
}

// poll starts the real driver, since only a running loop is sure to be on its own thread.
func (o *outside) poll() (bool, error) {
	if o.real == nil {
		return false, nil
	}
	var err error
	if !o.started {
		o.started, err = true, o.real.Start()
	}
	ready, pollErr := o.real.Poll(0)
	return ready, errors.Join(err, pollErr)
}

func (o *outside) dispatch() int {
	if !o.started {
		return 0
	}
	return o.real.Dispatch()
}

func (o *outside) close() error {
	if o.real == nil {
		return nil
	}
	return o.real.Close()
}

func (o *outside) AwaitInput(s *driver.Socket) { o.real.(driver.Local).AwaitInput(s) }
func (o *outside) AwaitRoom(s *driver.Socket)  { o.real.(driver.Local).AwaitRoom(s) }
