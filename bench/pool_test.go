package bench

import "testing"

func TestPoolScenariosRun(t *testing.T) {
	for _, line := range []string{
		"stat readfile-4kib pbkdf2 gzip --count 2 --size 2KiB --duration 10ms",
		"append readat readstream-4kib writestream-lines gzip-flushed gunzip-stream promise-all watch-start --only gyre --count 2 --size 2KiB --duration 10ms",
		"echo-busy --connections 2",
	} {
		rep, stderr := runBench(t, line, 0)
		for _, s := range rep.Scenarios {
			for _, c := range s.Contenders {
				if c.Skipped == "" && c.median(s.Headline) <= 0 {
					t.Errorf("%s has no %s for %s:\n%s", s.Name, s.Headline, c.Name, stderr)
				}
			}
		}
	}
}

func TestPoolSweepShowsTheWaitOfASmallPool(t *testing.T) {
	rep, _ := runBench(t, "pool-wait --only size-1 --count 16 --duration 50ms", 0)
	// Sixteen jobs of at least 2 ms share one worker.
	if c := rep.Scenarios[0].Contenders[0]; c.median(jobRate) > 500 || c.median("queue wait") < 10e6 {
		t.Errorf("%+v", c.Figures)
	}
}

func TestScenariosAndContendersAreNamedOnce(t *testing.T) {
	seen := map[[2]string]bool{}
	note := func(name [2]string) {
		if seen[name] {
			t.Errorf("%q is there twice", name)
		}
		seen[name] = true
	}
	for _, family := range suites {
		for _, s := range family.scenarios {
			note([2]string{s.name})
		}
		for _, c := range family.contenders {
			note([2]string{c.Work, c.Name})
		}
	}
}
