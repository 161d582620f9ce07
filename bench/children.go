package bench

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/reactor"
)

const (
	spawnsEach = 25       // in one batch, for each child in flight
	pipedBytes = 64 << 20 // in one batch
)

// childSuite times child processes beside os/exec. Count is the children in flight, and Size is one write.
var childSuite = suite{
	name: "children",
	scenarios: []scenario{
		{name: "child-run", about: "run true and gather its output, one at a time", work: "child-run", params: Params{Count: 1, Cores: 2}},
		{name: "child-run-16", about: "the same, many at a time", work: "child-run", params: Params{Count: 16, Cores: 2}},
		{name: "child-pipe", about: "large writes through cat and back", work: "child-pipe", params: Params{Size: 64 << 10, Cores: 2}},
		{name: "child-pipe-lines", about: "small writes through cat and back", work: "child-pipe", params: Params{Size: 128, Cores: 2}},
	},
	contenders: []Contender{
		{Work: "child-run", Name: "gyre", onGyre: true, Run: needing("true", gyreRunChild)},
		{Work: "child-run", Name: "os/exec", Run: needing("true", stdRunChild)},
		{Work: "child-run", Name: "node", Run: needing("true", nodeRunChild)},
		{Work: "child-pipe", Name: "gyre", onGyre: true, Run: needing("cat", gyreChildPipe)},
		{Work: "child-pipe", Name: "os/exec", Run: needing("cat", stdChildPipe)},
	},
}

func needing(program string, run func(t *Trial, path string) error) func(*Trial) error {
	return func(t *Trial) error {
		path, err := exec.LookPath(program)
		if err != nil {
			return t.Skip(program + " is not installed")
		}
		return run(t, path)
	}
}

func gyreRunChild(t *Trial, path string) error {
	return inGroup(func(l *reactor.Loop) error {
		return t.Repeat(spawnsEach*t.Count, func() error {
			left := (spawnsEach - 1) * t.Count
			return keepInFlight(l, t.Count, func() bool { left--; return left >= 0 }, func(done func([]byte, error)) {
				_, err := handles.Output(l, handles.Command{Name: path}, nil, func(stdout, _ []byte, err error) { done(stdout, err) })
				if err != nil {
					done(nil, err)
				}
			})
		})
	})
}

func stdRunChild(t *Trial, path string) error {
	return t.Repeat(spawnsEach*t.Count, func() error {
		return inGoroutines(t.Count, spawnsEach, func() error {
			_, err := exec.Command(path).Output() //nolint:noctx // it ends at once
			return err
		})
	})
}

func nodeRunChild(t *Trial, path string) error {
	return runNode(fmt.Sprintf(`
const run = require("util").promisify(require("child_process").execFile), each = %d;
const several = async () => { for (let i = 0; i < each; i++) await run(%q); };
repeat(each * params.count, () => Promise.all(Array.from({length: params.count}, several)));`, spawnsEach, path))(t)
}

func checkPiped(t *Trial, got int64, err error) error {
	if want := int64(pipedWrites(t)) * int64(t.Size); err == nil && got != want {
		return fmt.Errorf("%d bytes came back, of %d", got, want)
	}
	return err
}

func pipedWrites(t *Trial) int { return max(pipedBytes/t.Size, 1) }

func gyreChildPipe(t *Trial, path string) error {
	message := make([]byte, t.Size)
	command := handles.Command{Name: path, Stdin: handles.Piped(), Stdout: handles.Piped()}
	return inGroup(func(l *reactor.Loop) error {
		return t.Repeat(pipedWrites(t), func() error {
			return keepInFlight(l, 1, once, func(done func(struct{}, error)) {
				left, got := pipedWrites(t), int64(0)
				p, err := handles.Spawn(l, command, func(err error) { done(struct{}{}, checkPiped(t, got, err)) })
				if err != nil {
					done(struct{}{}, err)
					return
				}
				fill := func() {
					for ; left > 0 && !p.Stdin.Full(); left-- {
						p.Stdin.Write(message)
					}
					if left == 0 {
						p.Stdin.Close()
					}
				}
				p.Stdout.OnData(func(b []byte) int { got += int64(len(b)); return len(b) })
				p.Stdin.OnDrain(fill)
				fill()
			})
		})
	})
}

// stdChildPipe gathers small writes and reads a whole pipeful at once, as a careful program would.
func stdChildPipe(t *Trial, path string) error {
	const pipeful = 64 << 10
	message := make([]byte, t.Size)
	return t.Repeat(pipedWrites(t), func() error {
		cmd := exec.Command(path) //nolint:noctx // it ends with its input
		in, inErr := cmd.StdinPipe()
		out, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			return err
		}
		var wg sync.WaitGroup
		wg.Go(func() {
			w := bufio.NewWriterSize(in, pipeful)
			for range pipedWrites(t) {
				_, _ = w.Write(message) // Flush reports it
			}
			inErr = errors.Join(w.Flush(), in.Close())
		})
		got, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, struct{ io.Reader }{out}, make([]byte, pipeful))
		wg.Wait()
		return checkPiped(t, got, errors.Join(err, inErr, cmd.Wait()))
	})
}
