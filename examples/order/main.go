// Order runs a scheduling program on a loop and prints the labels that it logged, as a JSON array.
// The order is the one that Node gives. README.md describes the programs.
//
//	go run ./examples/order -trace '[{"op":"immediate","do":[{"op":"log","label":"b"}]},{"op":"log","label":"a"}]'
package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/gyre/gyre/reactor"
)

func main() {
	trace := flag.Bool("trace", false, "show the iteration and phase of each label, on standard error")
	flag.Parse()
	if err := command(flag.Args(), *trace, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "order:", err)
		os.Exit(1)
	}
}

func command(args []string, trace bool, stdout, stderr io.Writer) error {
	if len(args) != 1 {
		return errors.New("usage: order [-trace] 'PROGRAM AS JSON'")
	}
	program, err := parse(args[0])
	if err != nil {
		return err
	}
	entries, err := run(reactor.Options{StallThreshold: -1}, spin, program) // programs block on purpose
	if err != nil {
		return err
	}
	if trace {
		for _, e := range entries {
			fmt.Fprintf(stderr, "iteration %-3d %-8s %q\n", e.iteration, e.phase, e.label)
		}
	}
	out := json.NewEncoder(stdout)
	out.SetEscapeHTML(false)
	return out.Encode(labels(entries))
}

// parse takes a list of operations, or a whole test case with its program inside.
func parse(text string) ([]operation, error) {
	var testCase struct{ Program []operation }
	var err error
	if strings.HasPrefix(strings.TrimSpace(text), "{") {
		if err = json.Unmarshal([]byte(text), &testCase); err == nil && testCase.Program == nil {
			err = errors.New(`want a list of operations, or an object with one under "program"`)
		}
	} else {
		err = json.Unmarshal([]byte(text), &testCase.Program)
	}
	if err != nil {
		return nil, fmt.Errorf("the program cannot be read: %w", err)
	}
	return testCase.Program, nil
}

func labels(entries []entry) []string {
	list := make([]string, len(entries))
	for i, e := range entries {
		list[i] = e.label
	}
	return list
}
