package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

type testCase struct {
	Name     string
	Program  []operation
	Expected []string
	Allowed  [][]string
}

func readCases(t *testing.T) (cases []testCase) {
	for _, name := range []string{"testdata/classic.jsonl", "testdata/generated.jsonl"} {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(text) {
			var c testCase
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatal(err)
			}
			if c.Allowed == nil {
				c.Allowed = [][]string{c.Expected}
			}
			cases = append(cases, c)
		}
	}
	if len(cases) != 170 {
		t.Fatalf("read %d cases, want 170", len(cases))
	}
	return cases
}

func TestOrderIsNodes(t *testing.T) {
	cases := readCases(t)
	looptest.Each(t, func(t *looptest.Env) {
		// The programs mostly sleep, so several run at once.
		pending, done := make(chan testCase, len(cases)), make(chan struct{})
		for _, c := range cases {
			pending <- c
		}
		close(pending)
		const workers = 6
		for range workers {
			go func() {
				for c := range pending {
					check(t, c)
				}
				done <- struct{}{}
			}()
		}
		for range workers {
			<-done
		}
	})
}

// check tries again, because the orders hold only while the machine stalls for less than 40 ms.
func check(t *looptest.Env, c testCase) {
	err := c.try(t.Options, spin)
	for end := time.Now().Add(looptest.Patience); errors.Is(err, errOrder) && time.Now().Before(end) && !t.Failed(); {
		err = c.try(t.Options, spin)
	}
	if err != nil {
		t.Errorf("%s: %v", c.Name, err)
	}
}

// In virtual time nothing stalls, so each case has one try.
func TestOrderIsNodesInVirtualTime(t *testing.T) {
	for _, c := range readCases(t) {
		world := sim.New()
		options := world.Options()
		options.StallThreshold = -1
		if err := c.try(options, world.Advance); err != nil {
			t.Errorf("%s: %v", c.Name, err)
		}
	}
}

var errOrder = errors.New("wrong order")

func (c testCase) try(options reactor.Options, hold func(time.Duration)) error {
	entries, err := run(options, hold, c.Program)
	got := labels(entries)
	if err != nil || slices.ContainsFunc(c.Allowed, func(want []string) bool { return slices.Equal(got, want) }) {
		return err
	}
	return fmt.Errorf("%w: got %v, want one of %v", errOrder, got, c.Allowed)
}

func TestCommand(t *testing.T) {
	var stdout, stderr strings.Builder
	program := `[{"op":"immediate","do":[{"op":"log","label":"<b>"}]},{"op":"log","label":"a"}]`
	if err := command([]string{program}, true, &stdout, &stderr); err != nil {
		t.Fatal(err)
	}
	if got, want := stdout.String(), `["a","<b>"]`+"\n"; got != want {
		t.Errorf("printed %q, want %q", got, want)
	}
	if got, want := stderr.String(), "iteration 0   setup    \"a\"\niteration 1   check    \"<b>\"\n"; got != want {
		t.Errorf("traced %q, want %q", got, want)
	}
	for program, want := range map[string]string{`[{"op":"sleep"}]`: `unknown operation "sleep"`, `[`: "cannot be read", `{"op":"log"}`: "want a list"} {
		if err := command([]string{program}, false, io.Discard, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", program, err, want)
		}
	}
}
