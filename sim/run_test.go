package sim_test

import (
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/sim"
)

func TestEnvironmentChoosesSeeds(t *testing.T) {
	for _, c := range []struct {
		seed, seeds string
		want        []uint64
	}{{"", "", []uint64{1, 2, 3}}, {" 40\n", "", []uint64{40}}, {"", "2", []uint64{1, 2}}, {"7", "2", []uint64{7, 8}}} {
		t.Setenv("GYRE_SIM_SEED", c.seed)
		t.Setenv("GYRE_SIM_SEEDS", c.seeds)
		var got []uint64
		sim.Config{Seeds: 3}.Run(t, func(_ *testing.T, w *sim.World) { got = append(got, w.Seed()) })
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v: ran %v", c, got)
		}
	}
}

const failureVariable = "GYRE_TEST_FAILURE"

// failures go wrong in each way that a test can, from inside a running group.
var failures = map[string]struct {
	setup func(*testing.T, *reactor.Group)
	want  string
}{
	"fatal":   {func(t *testing.T, _ *reactor.Group) { t.Fatal("a callback gave up") }, "a callback gave up"},
	"stuck":   {func(*testing.T, *reactor.Group) {}, "stuck at"},
	"endless": {func(_ *testing.T, g *reactor.Group) { handles.SetInterval(g.Loops()[0], time.Hour, func() {}) }, "still running after 24h"},
	"panic":   {func(*testing.T, *reactor.Group) { panic("a callback broke") }, "panic: .*a callback broke"},
	"cleanup": {nil, "still running after 24h"},
	"leak":    {nil, `left open: socket 1 on \[::\]:80`},
}

func failAtSeed3(t *testing.T, w *sim.World) {
	switch setup := failures[os.Getenv(failureVariable)].setup; {
	case w.Seed() < 3:
	case os.Getenv(failureVariable) == "cleanup":
		l, _ := w.Options().NewLoop()
		t.Cleanup(func() { _ = l.Close() })
		handles.SetInterval(l, time.Hour, func() {})
		_ = l.Run()
	case setup == nil:
		l, _ := w.Options().NewLoop()
		_, _ = net.Listen(l, "tcp", ":80", nil)
	default:
		w.Logf("a note")
		panic(w.Options().Run(t.Context(), func(g *reactor.Group) error {
			setup(t, g)
			return nil
		}))
	}
}

func TestFailureNamesItsSeed(t *testing.T) {
	if os.Getenv(failureVariable) != "" {
		sim.SetPatience(time.Millisecond)
		t.Run("it's", func(t *testing.T) { sim.Run(t, failAtSeed3) })
		return
	}
	fail := func(kind, seed string, want ...string) {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), failureVariable+"="+kind, "GYRE_SIM_SEED="+seed, "GYRE_SIM_SEEDS=")
		out, err := child.CombinedOutput()
		if child.ProcessState == nil {
			t.Skip("this system cannot start the test again: ", err)
		}
		if strings.Contains(string(out), "repanicked") {
			t.Errorf("%s: the failure ended the other tests too:\n%s", kind, out)
		}
		for _, pattern := range want {
			if err == nil || !regexp.MustCompile(pattern).Match(out) || strings.Contains(string(out), "seed=4") {
				t.Errorf("%s: want a failure with %q, got %v:\n%s", kind, pattern, err, out)
			}
		}
	}
	for kind, f := range failures {
		fail(kind, "", f.want, regexp.QuoteMeta(`GYRE_SIM_SEED=3 go test -run '^TestFailureNamesItsSeed$/^it\x27s$'`))
	}
	fail("fatal", "77", "seed 77 failed", "a note")
	fail("fatal", "soon", `GYRE_SIM_SEED="soon": want a whole number`)
}
