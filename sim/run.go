package sim

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const (
	seedVariable  = "GYRE_SIM_SEED"
	seedsVariable = "GYRE_SIM_SEEDS"
	// failureLines is how much of its trace a failure shows, unless its seed was asked for.
	failureLines = 20
)

// Config says which worlds a test runs in. The zero value is 100 seeds with every kind of fault.
type Config struct {
	// Seeds is how many seeds Run tries, counting from 1. The default is 100.
	Seeds int
	// Without is the faults to leave out: [Failures] for those that a program would notice, or [AllFaults].
	Without Faults
	// TimeLimit is the virtual time after which a program that is still running has failed. So has one that is left
	// with nothing to wait for during 5 s of real time. Under Run the default is 24 hours; negative is no limit.
	TimeLimit time.Duration
}

// Run is Config{}.Run.
func Run(t *testing.T, test func(t *testing.T, w *World)) {
	t.Helper()
	Config{}.Run(t, test)
}

// Run calls test in a subtest for each seed, with a new world, and stops at the first that fails. It then prints
// the end of the trace, the seed, and the command that replays it. A socket that is left open is a failure too.
// What the loops log goes to the subtest's output.
//
// The environment variable GYRE_SIM_SEED runs one seed alone and prints its whole trace. GYRE_SIM_SEEDS replaces
// Seeds, and with GYRE_SIM_SEED counts from there.
func (c Config) Run(t *testing.T, test func(t *testing.T, w *World)) {
	t.Helper()
	first, count, replay, err := c.seeds()
	if err != nil {
		t.Fatal(err)
	}
	c.TimeLimit = cmp.Or(c.TimeLimit, 24*time.Hour)
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(t.Name()), "/", "$/^") + "$"
	pattern = strings.ReplaceAll(pattern, "'", `\x27`) // it is printed within a shell's quotes
	for i := range count {
		w := c.New(first + i)
		if !t.Run(fmt.Sprint("seed=", w.seed), func(t *testing.T) { w.try(t, test, pattern, replay) }) {
			return
		}
	}
}

func (c Config) seeds() (first, count uint64, replay bool, err error) {
	if c.Seeds < 0 {
		return 0, 0, false, fmt.Errorf("sim: %d seeds: want a positive number", c.Seeds)
	}
	first, count = 1, uint64(cmp.Or(c.Seeds, 100))
	if text := strings.TrimSpace(os.Getenv(seedVariable)); text != "" {
		if first, err = strconv.ParseUint(text, 10, 64); err != nil {
			return 0, 0, false, fmt.Errorf("sim: %s=%q: want a whole number", seedVariable, text)
		}
		count, replay = 1, true
	}
	if text := strings.TrimSpace(os.Getenv(seedsVariable)); text != "" {
		if count, err = strconv.ParseUint(text, 10, 64); err != nil || count == 0 {
			return 0, 0, false, fmt.Errorf("sim: %s=%q: want a positive whole number", seedsVariable, text)
		}
	}
	return first, count, replay && count == 1, nil
}

func (w *World) try(t *testing.T, test func(*testing.T, *World), pattern string, replay bool) {
	out := t.Output()
	encoder := zapcore.NewConsoleEncoder(zapcore.EncoderConfig{MessageKey: "message", EncodeDuration: zapcore.StringDurationEncoder})
	w.logger = zap.New(zapcore.NewCore(encoder, zapcore.AddSync(out), zap.InfoLevel))
	t.Cleanup(func() { // after the test's own, which may close a loop
		if open := w.network.OpenSockets(); len(open) > 0 && !t.Failed() {
			t.Errorf("sim: left open: %s", strings.Join(open, ", "))
		}
		if err := w.network.Misuse; err != nil && !t.Failed() {
			t.Errorf("sim: %v", err)
		}
		if replay {
			_, _ = fmt.Fprint(out, w.Trace())
		} else if t.Failed() {
			_, _ = fmt.Fprint(out, w.engine.Tail(failureLines))
		}
		if t.Failed() {
			_, _ = fmt.Fprintf(out, "sim: seed %d failed; replay it with: %s=%[1]d go test -run '%[3]s'\n", w.seed, seedVariable, pattern)
		}
	})
	defer func() {
		switch value := recover().(type) {
		case nil:
		case halt:
			t.Error(value)
		default:
			t.Errorf("panic: %v\n%s", value, debug.Stack())
		}
	}()
	test(t, w)
}
