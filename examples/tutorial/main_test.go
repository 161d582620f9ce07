package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/cmdtest"
)

func TestMain(m *testing.M) { cmdtest.Main(m, main) }

// linesOf returns the lines, less indentation, of what the pattern's group matches in a file.
func linesOf(t *testing.T, file, pattern string) (lines []string) {
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(strings.ReplaceAll(string(text), "\r", ""), -1) {
		for line := range strings.Lines(match[1]) {
			if line = strings.TrimSpace(line); line != "" {
				lines = append(lines, line)
			}
		}
	}
	if lines == nil {
		t.Fatalf("%s has nothing that matches %s", file, pattern)
	}
	return lines
}

const tutorial = "../../docs/tutorial.md"

func TestTutorialAddsUpToThisProgram(t *testing.T) {
	left := linesOf(t, "main.go", `(?s)(package main\n.*)`)
	for _, line := range linesOf(t, tutorial, "(?s)```go\n(.*?)```") {
		if i := slices.Index(left, line); i >= 0 {
			left = slices.Delete(left, i, i+1)
		} else {
			t.Errorf("main.go lacks the tutorial's %s", line)
		}
	}
	for _, line := range left {
		if isImport := strings.HasPrefix(line, `"`); !isImport {
			t.Errorf("the tutorial lacks main.go's %s", line)
		}
	}
}

func TestServerAnswersAsTheTutorialShows(t *testing.T) {
	address := cmdtest.Serve(t, cmdtest.Command(t, "--addr", "127.0.0.1:0"))
	check := func(sent, want string) {
		c := cmdtest.Dial(t, address)
		fmt.Fprint(c, sent)
		if err := c.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		if got, err := io.ReadAll(c); string(got) != want || err != nil {
			t.Errorf("sent %q and got %q (%v), want %q", sent, got, err, want)
		}
	}
	shown := func(mark string) string { return strings.Join(linesOf(t, tutorial, "(?m)^"+mark+" (.*)"), "\n") + "\n" }
	check(shown("→"), shown("←"))
	check(" ADD  -4 \r\nadd x\nsleep 1h\n", "1\nerror: want a number\nerror: want a delay of up to 3s\n")
}
