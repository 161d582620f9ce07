//go:build unix

package driver_test

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/internal/driver"
)

// A read stops short at urgent data, and no further event tells of what lies behind it.
func TestInputBehindUrgentDataIsDelivered(t *testing.T) {
	eachDriver(t, func(r *rig) {
		p, client := r.pair()
		raw, err := client.SyscallConn()
		r.Must(err)
		r.Must(raw.Control(func(fd uintptr) { r.Must(unix.Sendto(int(fd), []byte("ab!"), unix.MSG_OOB, nil)) }))
		r.Send(client, "cd")
		r.driver.Receive(&p.Socket)
		r.until(func() bool { return string(p.got) == "abcd" })
	})
}

// receivingLocally returns a Unix socket, whose input is there as soon as its peer has written.
func (r *rig) receivingLocally() (p *probe, peer int) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	r.Must(err)
	r.Must(unix.SetNonblock(fds[0], true))
	r.Cleanup(func() { _ = unix.Close(fds[1]) })
	p = r.attach(driver.FD(fds[0]))
	r.driver.(driver.Local).Unsettle(&p.Socket)
	r.driver.Receive(&p.Socket)
	r.turn(0)
	return p, fds[1]
}

func TestLocalInputAndItsEndComeTogether(t *testing.T) {
	eachDriver(t, func(r *rig) {
		p, peer := r.receivingLocally()
		_, err := unix.Write(peer, []byte("last"))
		r.Must(errors.Join(err, unix.Shutdown(peer, unix.SHUT_WR)))
		if r.until(p.failed); string(p.got) != "last" || !errors.Is(p.err, io.EOF) {
			r.Errorf("got %q and %v", p.got, p.err)
		}
	})
}

func TestSlowTurnsServeACrowdAtOnce(t *testing.T) {
	eachDriver(t, func(r *rig) {
		peers := map[*probe]int{}
		for range 100 {
			p, peer := r.receivingLocally()
			peers[p] = peer
		}
		for _, peer := range peers {
			_, err := unix.Write(peer, []byte("x"))
			r.Must(err)
		}
		r.turn(0)
		time.Sleep(time.Millisecond) // the rest of the turn
		r.turn(0)
		served := 0
		for p := range peers {
			served += len(p.got)
		}
		if served != len(peers) {
			r.Errorf("it served %d of %d sockets", served, len(peers))
		}
	})
}

func TestSendRaisesNoSIGPIPE(t *testing.T) {
	eachDriver(t, func(r *rig) {
		caught := make(chan os.Signal, 1)
		signal.Notify(caught, unix.SIGPIPE)
		p, _ := r.pair()
		r.Must(r.network.CloseWrite(p.FD))
		_, err := r.driver.TrySend(&p.Socket, [][]byte{{1}, {2}})
		r.WantError(err, unix.EPIPE)
		p.send([]byte{3})
		r.until(p.failed)
		r.WantError(p.err, unix.EPIPE)
		if signal.Stop(caught); len(caught) > 0 { // Stop waits for what is on its way
			r.Error("SIGPIPE was raised")
		}
	})
}
