package net

import (
	"bytes"
	"cmp"
	"io"
)

// connEvents is the loop's side of a conn.
type connEvents conn

// Run takes the parcel. Nothing else may free it for posting again: in the inbox twice, it would unlink others.
func (e *connEvents) Run() {
	e.mu.Lock()
	e.posted = false
	e.mu.Unlock()
	e.returnLoan()
	e.catchUp()
}

// catchUp does what the goroutines have asked for since it last ran.
func (e *connEvents) catchUp() {
	s := e.stream
	e.mu.Lock()
	resume := e.in.held && e.in.len() <= e.window/2
	e.in.held = e.in.held && !resume
	var output *bytes.Buffer
	if !e.out.held {
		output, e.out.waiting = e.out.waiting, nil
	}
	if output != nil {
		e.crossed()
	}
	flushed, closed, sendsFIN, borrows := e.out.waiting == nil, e.closed, e.sendsFIN, e.phase == flushing
	e.mu.Unlock()

	if resume || closed { // a peer that writes before it reads must not hold up the last of the output
		s.Resume()
	}
	if output != nil {
		e.out.changed.Broadcast()
		e.send(output)
	}
	if flushed && closed {
		s.Close()
	} else if flushed && sendsFIN {
		s.CloseWrite()
	}
	if flushed && borrows && !e.awaitsFlush {
		e.awaitsFlush = true
		s.AfterSent(e.askForLoan)
	}
}

func (e *connEvents) send(output *bytes.Buffer) {
	_, err := e.stream.Write(output.Bytes())
	recycle(output)
	switch {
	case door.Plumbing(e.stream).Finished(): // released has the cause, where Write may say only that it is closed
	case err != nil:
		e.stop(&e.out, err)
	case e.stream.Full():
		e.out.held = true
		e.stream.AfterSent(e.drained)
	}
}

// flush passes on what Write has taken, Full or not, since the stream is about to take no more.
func (e *connEvents) flush(refusal error) {
	e.stop(&e.out, refusal)
	e.mu.Lock()
	output := e.out.waiting
	e.out.waiting = nil
	e.mu.Unlock()
	if output != nil {
		e.stream.Write(output.Bytes())
		recycle(output)
	}
}

func (e *connEvents) drained(error) {
	e.out.held = false
	e.catchUp()
}

func (e *connEvents) received(b []byte) int {
	e.mu.Lock()
	if !e.closed {
		e.in.put(b)
		if e.in.len() >= e.window {
			e.in.held = true
			e.stream.Pause()
		}
		if e.crossed() {
			(*conn)(e).post()
		}
	}
	e.mu.Unlock()
	e.in.changed.Broadcast()
	return len(b)
}

func (e *connEvents) ended([]byte) { e.stop(&e.in, io.EOF) }

func (e *connEvents) released(cause error) {
	e.stop(&e.in, cmp.Or(cause, ErrClosed))
	e.stop(&e.out, cmp.Or(cause, ErrClosed))
}

func (e *connEvents) stop(d *direction, err error) {
	e.mu.Lock()
	d.err = cmp.Or(d.err, err)
	e.mu.Unlock()
	d.changed.Broadcast()
}
