// Package cmdtest lets a main package's tests run its program as a real process.
//
// The test binary stands in for the program, so the tests need no compiler and the program runs
// under the race detector when they do.
package cmdtest

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const (
	asProgram = "GYRE_TEST_AS_PROGRAM"
	// patience bounds a wait that should be over in moments.
	patience = 4 * time.Minute
)

// Main is the body of TestMain. It calls main in the processes that [Command] starts.
func Main(m *testing.M, main func()) {
	if os.Getenv(asProgram) != "" {
		main()
		return
	}
	m.Run()
}

// Command returns the program with args, not yet started. It is killed when the test ends.
func Command(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	cmd := exec.CommandContext(ctx, self, args...)
	// The race detector would otherwise sleep for a second at each exit.
	cmd.Env = append(os.Environ(), asProgram+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // reaps it, if the test did not
	})
	return cmd
}

// Run runs cmd to its end, and returns what it printed and its exit status.
func Run(t *testing.T, cmd *exec.Cmd) (stdout, stderr string, status int) {
	t.Helper()
	var out, errOut strings.Builder
	cmd.Stdout, cmd.Stderr = &out, &errOut
	if err := cmd.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return out.String(), errOut.String(), cmd.ProcessState.ExitCode()
}

// Serve starts cmd and returns the last word of its first line, which is the address it listens on.
func Serve(t *testing.T, cmd *exec.Cmd) string {
	t.Helper()
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	cmd.Stderr = t.Output()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		t.Fatalf("the server printed no address: %v", err)
	}
	return strings.TrimSpace(line[strings.LastIndexByte(line, ' ')+1:])
}

// Dial returns a connection that is closed when the test ends, and that cannot block for ever.
func Dial(t *testing.T, address string) *net.TCPConn {
	t.Helper()
	c, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { c.Close() })
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		t.Fatal(err)
	}
	return c.(*net.TCPConn)
}

// CheckEcho sends size bytes to address and half-closes, and expects them back and then the end.
func CheckEcho(t *testing.T, address string, size int) {
	t.Helper()
	sent := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent) // never fails
	c := Dial(t, address)
	written := make(chan error, 1)
	go func() {
		_, err := c.Write(sent)
		written <- errors.Join(err, c.CloseWrite())
	}()
	got, err := io.ReadAll(c)
	if err = errors.Join(err, <-written); err != nil || !bytes.Equal(got, sent) {
		t.Fatalf("sent %d bytes and got %d back (equal: %t, error: %v)", size, len(got), bytes.Equal(got, sent), err)
	}
}
