package main

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/cmdtest"
)

func TestMain(m *testing.M) { cmdtest.Main(m, main) }

// gyre runs the command with the words of line, of which those like NAME=value are its environment.
func gyre(t *testing.T, line string) (stdout, stderr string, status int) {
	t.Helper()
	cmd := cmdtest.Command(t)
	for word := range strings.FieldsSeq(line) {
		if strings.Contains(word, "=") {
			cmd.Env = append(cmd.Env, word)
		} else {
			cmd.Args = append(cmd.Args, word)
		}
	}
	return cmdtest.Run(t, cmd)
}

func TestMistakesGetOneLineThatNamesTheCause(t *testing.T) {
	taken := cmdtest.Serve(t, cmdtest.Command(t, "echo", "--addr", "127.0.0.1:0"))
	for line, cause := range map[string]string{
		"":                                "no command",
		"ecko":                            `"ecko"`,
		"echo --port 1":                   "-port",
		"echo --addr":                     "-addr",
		"echo --addr 127.0.0.1":           "127.0.0.1",
		"echo --addr 127.0.0.1:70000":     "70000",
		"echo --addr " + taken:            taken,
		"echo stray":                      `"stray"`,
		"echo --loops 0":                  "-loops",
		"echo --loops many":               "-loops",
		"echo --backend select":           "select",
		"GYRE_LOOPS=-1 echo":              "GYRE_LOOPS",
		"GYRE_BACKEND=select info":        "GYRE_BACKEND",
		"UV_THREADPOOL_SIZE=four info":    "UV_THREADPOOL_SIZE",
		"bench nothing":                   `"nothing"`,
		"bench --backend select":          "select",
		"bench echo --only nobody":        `"nobody"`,
		"bench echo --size 1GiB":          "-size",
		"bench echo --duration 5":         "-duration",
		"bench echo --cores 99999":        "--cores",
		"bench echo --json --rounds 1":    "-json",
		"bench echo --html no/such/place": "place",
	} {
		_, stderr, status := gyre(t, line)
		if status == 0 || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, cause) {
			t.Errorf("gyre %s: status %d and %q; want a failure and one line with %s", line, status, stderr, cause)
		}
	}
}

func TestHelp(t *testing.T) {
	overview, _, _ := gyre(t, "--help")
	for _, c := range commands {
		stdout, stderr, status := gyre(t, "help "+c.name)
		if !strings.Contains(overview, c.about) || !strings.HasPrefix(stdout, "Usage: gyre "+c.name) || stderr != "" || status != 0 {
			t.Errorf("help for %s: status %d, %q, %q", c.name, status, stdout, stderr)
		}
	}
}

func TestInfo(t *testing.T) {
	stdout, stderr, status := gyre(t, "GYRE_LOOPS=3 UV_THREADPOOL_SIZE=7 info")
	for _, want := range []string{`version: +\S`, `back end: +\w+ \(.+\)`, `loops: +3\b`, `descriptor limit: +(\d+|none)`, `pool size: +7\n`} {
		if status != 0 || !regexp.MustCompile(want).MatchString(stdout) {
			t.Errorf("status %d, and no %s in:\n%s%s", status, want, stdout, stderr)
		}
	}
}

func TestEcho(t *testing.T) {
	address := cmdtest.Serve(t, cmdtest.Command(t, "echo", "--addr", "127.0.0.1:0", "--loops", "2"))
	for _, size := range []int{1, 4 << 20} {
		cmdtest.CheckEcho(t, address, size)
	}
}

func TestBenchKeepsStandardOutputForJSON(t *testing.T) {
	stdout, stderr, status := gyre(t, "bench --rounds 1 ECHO --connections 4 --duration 300ms --json -")
	var report struct {
		Scenarios []struct{ Contenders []struct{ Name string } }
	}
	if err := json.Unmarshal([]byte(stdout), &report); err != nil || status != 0 {
		t.Fatalf("status %d, %v:\n%s%s", status, err, stdout, stderr)
	}
	if got := report.Scenarios[0].Contenders; len(got) != 2 || got[0].Name != "gyre" || got[1].Name != "net" {
		t.Errorf("contenders: %v", got)
	}
	if !strings.Contains(stderr, "round 1 of 1") || !strings.Contains(stderr, "CPU/req") {
		t.Errorf("no progress or no table in:\n%s", stderr)
	}
}
