package contracts

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var plant = flag.Bool("plant", false, "build the product with each planted bug, and check that the random programs catch it")

// A bug replaces the one place where a file of the product has some text.
type bug struct {
	name, file, text, replacement string
	// symptom matches the complaint that it must cause.
	symptom string
}

var bugs = []bug{
	{"a short send is taken for a whole one", "handles/stream_output.go",
		"\ts.dequeue(n)\n", "\ts.dequeue(s.output.Head().Len())\n", "wrong bytes|lost at close|passes for whole|never came back|were answered"},
	{"input that arrives after a pause is dropped", "handles/stream_input.go",
		"\ts.origin.core.Metrics.BytesRead.Add(int64(len(b)))\n", "\tif !s.is(receiving) {\n\t\treturn\n\t}\n", "wrong bytes|lost at close|were answered|never finished"},
	{"a pause does not stop the driver", "handles/stream_input.go",
		"d.Cancel(&s.socket)", "d.Receive(&s.socket)", "unbounded"},
	{"Close does not linger", "handles/stream_close.go",
		"\t\ts.beginClose(nil)\n\t\ts.linger()\n", "\t\ts.finish(nil)\n", "lost at close|orderly conversation|were answered|never came back"},
	{"a dial forgets that it is decided", "net/dial.go",
		"\td.decided = true\n\td.handle.Core().StopTimer(&d.timer)\n", "", "a dial completed twice|cancelled after|Cancel said"},
	{"a failed dial reports inside the call", "net/dial.go",
		"d.handle.Core().Defer(loop.TaskFunc(func() {", "loop.Task.Run(loop.TaskFunc(func() {", "ran inline"},
	{"a connection over the limit keeps its descriptor", "net/accept.go",
		"\ta.network.Close(fd)\n", "", "left open"},
	{"a socket that cannot be attached is not closed", "handles/opener.go",
		"\t\to.network.Close(fd)\n", "", "left open|never finished"},
	{"the end of a scope spares its handles", "internal/loop/scope.go",
		"\tend(members, cause)\n", "", "outlived|after Close, a panic|never finished"},
}

func (b bug) apply(t *testing.T) (path, source string) {
	path, err := filepath.Abs(filepath.Join("..", "..", "..", b.file))
	if err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	source = strings.ReplaceAll(string(text), "\r\n", "\n")
	if count := strings.Count(source, b.text); count != 1 {
		t.Fatalf("%s has %q %d times, so the bug must be planted anew", b.file, b.text, count)
	}
	return path, strings.Replace(source, b.text, b.replacement, 1)
}

// TestPlantedBugs shows that TestContracts can fail. Each bug costs a build, so without -plant it only checks that they apply.
func TestPlantedBugs(t *testing.T) {
	for _, b := range bugs {
		t.Run(b.name, func(t *testing.T) {
			path, source := b.apply(t)
			if !*plant {
				return
			}
			dir := t.TempDir()
			changed, overlay := filepath.Join(dir, "changed.go"), filepath.Join(dir, "overlay.json")
			index, _ := json.Marshal(map[string]map[string]string{"Replace": {path: changed}}) // strings cannot fail
			for name, content := range map[string][]byte{changed: []byte(source), overlay: index} {
				if err := os.WriteFile(name, content, 0o600); err != nil {
					t.Fatal(err)
				}
			}
			test := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-run", "^TestContracts$", ".")
			test.Env = append(os.Environ(), "GYRE_SIM_SEED=", "GYRE_SIM_SEEDS=")
			out, _ := test.CombinedOutput() // it should fail
			complaint := regexp.MustCompile(`.*(` + b.symptom + `).*`).Find(out)
			seed := regexp.MustCompile(`seed \d+ failed`).Find(out)
			if complaint == nil || seed == nil {
				t.Fatalf("it was not caught as %q:\n%s", b.symptom, out)
			}
			t.Logf("%s: %s", seed, strings.TrimSpace(string(complaint)))
		})
	}
}
