package handles_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/internal/sys"
	"github.com/gyre/gyre/reactor"
)

// pseudoTerminal is a real one, as its emulator sees it.
type pseudoTerminal struct {
	*os.File
	t    *looptest.Env
	path string
	user *os.File // it hangs up when the last leaves
}

func newPseudoTerminal(t *looptest.Env) *pseudoTerminal {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	t.Must(err)
	t.Cleanup(func() { _ = master.Close() })
	t.Must(master.SetDeadline(time.Now().Add(looptest.Patience)))
	p := &pseudoTerminal{File: master, t: t}
	p.ioctl(func(fd int) error { return unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0) })
	p.ioctl(func(fd int) error {
		number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
		p.path = fmt.Sprint("/dev/pts/", number)
		return err
	})
	p.resize(80, 24)
	p.user = p.open()
	return p
}

func (p *pseudoTerminal) ioctl(fn func(fd int) error) {
	p.t.Must(sys.Control(p.File, func(fd uintptr) error { return fn(int(fd)) }))
}

func (p *pseudoTerminal) resize(columns, rows uint16) {
	p.ioctl(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Col: columns, Row: rows})
	})
}

func (p *pseudoTerminal) mode() (mode unix.Termios) {
	p.ioctl(func(fd int) error {
		got, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		mode = *got
		return err
	})
	return mode
}

func (p *pseudoTerminal) wantMode(want unix.Termios) {
	p.t.Helper()
	if got := p.mode(); got != want {
		p.t.Errorf("the mode is %+v, want %+v", got, want)
	}
}

func (p *pseudoTerminal) open() *os.File {
	f, err := os.OpenFile(p.path, os.O_RDWR|syscall.O_NOCTTY, 0)
	p.t.Must(err)
	p.t.Cleanup(func() { _ = f.Close() })
	return f
}

func (p *pseudoTerminal) rawTTY(l *reactor.Loop) *handles.TTY {
	tty, err := handles.OpenTTY(l, p.open())
	p.t.Must(err)
	p.t.Must(tty.SetRaw(true))
	return tty
}

func TestRawModeDeliversKeysAndIsRestored(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, terminal := t.Loop(), newPseudoTerminal(t)
		cooked := terminal.mode()
		tty := terminal.rawTTY(l)
		t.Must(tty.SetRaw(false))
		terminal.wantMode(cooked)
		t.Must(tty.SetRaw(true))
		t.Must(tty.SetRaw(true))
		tty.OnData(func(b []byte) int {
			fmt.Fprintf(tty, "%q", b)
			tty.Close()
			return len(b)
		})
		t.Send(terminal, "\x03")
		t.Must(l.Run())
		t.Expect(terminal, `"\x03"`) // with no echo before it
		terminal.wantMode(cooked)
		t.WantError(tty.SetRaw(true), handles.ErrClosed)
	})
}

func TestModeIsRestoredHoweverATTYEnds(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, terminal := t.Loop(), newPseudoTerminal(t)
		cooked := terminal.mode()

		first, second := terminal.rawTTY(l), terminal.rawTTY(l)
		first.Abort()
		second.Abort()
		t.Must(l.Run())
		terminal.wantMode(cooked)

		terminal.rawTTY(l).OnData(func([]byte) int { panic("on a key") })
		t.Send(terminal, "k")
		t.Must(l.Run())
		t.WantPanics(1)
		terminal.wantMode(cooked)

		terminal.rawTTY(l).OnResize(func(int, int) {})
		t.Must(l.Close())
		terminal.wantMode(cooked)
	})
}

func TestOpenTTYRefusesAPipe(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		_, w := osPipe(t)
		_, err := handles.OpenTTY(t.Loop(), w)
		t.WantError(err, handles.ErrNotTerminal)
		t.Send(w, "still open")
	})
}

func init() {
	playRole(map[string]func([]string){"sizes": func(args []string) {
		l, err := reactor.Options{Backend: args[0]}.NewLoop()
		if err != nil {
			panic(err)
		}
		tty, err := handles.OpenTTY(l, os.Stdin)
		if err != nil {
			panic(err)
		}
		tty.OnResize(func(columns, rows int) { fmt.Println(columns, rows); tty.Close() })
		fmt.Println(tty.Size())
		fmt.Println(l.Run())
	}})
}

func TestResizingTheControllingTerminal(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace, terminal, command := t.Loop(), t.Trace(), newPseudoTerminal(t), inRole("sizes", t.Options.Backend)
		command.Stdin, command.Stderr = handles.UseFile(terminal.open()), handles.Inherited()
		command.System = &syscall.SysProcAttr{Setsid: true, Setctty: true}
		p, result := spawn(t, l, command)
		p.Stdout.OnLine(handles.Lines{}, func(line []byte) {
			trace.Add(string(line))
			terminal.resize(132, 50)
		})
		t.Must(l.Run())
		t.WantError(looptest.Await(t, result), nil)
		trace.Want("80 24 <nil> 132 50 <nil>")
	})
}

func TestWriteToATerminalThatEveryoneHasLeftFails(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, terminal := t.Loop(), newPseudoTerminal(t)
		mode := terminal.mode()
		mode.Lflag &^= unix.ICANON | unix.ECHO // or it would discard what does not fit
		terminal.ioctl(func(fd int) error { return unix.IoctlSetTermios(fd, unix.TCSETS, &mode) })
		master, err := handles.OpenStream(l, terminal.File)
		t.Must(err)
		var cause error
		master.OnClose(func(err error) { cause = err })
		master.Write(make([]byte, 256<<10))
		handles.SetTimeout(l, time.Millisecond, func() { t.WantError(terminal.user.Close(), nil) })
		t.Must(l.Run())
		t.WantError(cause, syscall.EIO)
	})
}
