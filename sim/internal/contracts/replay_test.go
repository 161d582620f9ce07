package contracts

import (
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/sim"
)

const (
	replayedSeeds = 80
	childVariable = "GYRE_TEST_PRINT_DIGESTS"
)

func digests(t *testing.T) (list []string) {
	t.Setenv("GYRE_SIM_SEED", "")
	t.Setenv("GYRE_SIM_SEEDS", "")
	sim.Config{Seeds: replayedSeeds}.Run(t, func(t *testing.T, w *sim.World) {
		runProgram(t, w)
		trace := strings.TrimSpace(w.Trace())
		list = append(list, trace[strings.LastIndexByte(trace, '\n')+1:])
	})
	return list
}

func TestSameSeedGivesSameTrace(t *testing.T) {
	first := digests(t)
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(first)))); distinct < replayedSeeds*9/10 {
		t.Errorf("%d seeds gave only %d traces", replayedSeeds, distinct)
	}
	runtime.GC() // which empties every sync.Pool
	runtime.GC()
	for i, second := range digests(t) {
		if second != first[i] {
			t.Fatalf("seed %d gave %q and then %q", i+1, first[i], second)
		}
	}
}

func TestSameSeedGivesSameTraceInAnotherProcess(t *testing.T) {
	ours := digests(t)
	if os.Getenv(childVariable) != "" {
		t.Log(strings.Join(ours, ";"))
		return
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), childVariable+"=1", "GOMAXPROCS=1", "GOGC=25", "TZ=Asia/Tokyo")
	out, err := child.Output()
	if err != nil && child.ProcessState == nil {
		t.Skip("this system cannot start the test again: ", err)
	}
	for i := range ours {
		if err != nil || !strings.Contains(string(out), strings.Join(ours[:i+1], ";")) {
			t.Fatalf("seed %d did not give %q in another process (%v)", i+1, ours[i], err)
		}
	}
}
