package reactor

import (
	"os"
	"runtime"
	"sync"
)

const (
	// maxWorkerProcs is the most Ps set aside for a pool that is larger than the machine. Such a pool mostly waits, which takes none.
	maxWorkerProcs = 16
	// slackProcs are for threads that the kernel has descheduled while they held a P and looked for work.
	slackProcs = 4
)

// procs is the process's GOMAXPROCS, which groups raise while they run: a loop keeps a P for as long
// as it is busy, and with none to spare every other goroutine would wait for a preemption.
var procs struct {
	sync.Mutex
	groups int
	before int  // what it was when the first of them began
	raised int  // what it was set to, or zero if the user had fixed it
	pooled bool // that includes the pool's workers
}

// baseProcs returns GOMAXPROCS as it would be with no group running.
func baseProcs() int {
	procs.Lock()
	defer procs.Unlock()
	if procs.groups > 0 {
		return procs.before
	}
	return runtime.GOMAXPROCS(0)
}

func reserveProcs(loops int) (release func()) {
	procs.Lock()
	defer procs.Unlock()
	if procs.groups++; procs.groups == 1 {
		procs.before, procs.raised, procs.pooled = runtime.GOMAXPROCS(0), 0, false
		if !procsFixedByUser(procs.before) {
			procs.raised = loops + procs.before
			runtime.GOMAXPROCS(procs.raised)
		}
	}
	return func() {
		procs.Lock()
		defer procs.Unlock()
		if procs.groups--; procs.groups == 0 && procs.raised == runtime.GOMAXPROCS(0) {
			runtime.SetDefaultGOMAXPROCS() // which also resumes Go's tracking of the CPU quota
		}
	}
}

// reserveWorkerProcs keeps busy workers from taking the P of a loop that sleeps. It waits for the pool's first use,
// because the collector spins on idle Ps, which costs a saturated core up to a quarter of its time.
func reserveWorkerProcs(workers int) {
	procs.Lock()
	defer procs.Unlock()
	if workers > 0 && procs.groups > 0 && !procs.pooled && procs.raised == runtime.GOMAXPROCS(0) {
		procs.pooled = true
		procs.raised += max(min(workers, maxWorkerProcs)-procs.before, 0) + slackProcs
		runtime.GOMAXPROCS(procs.raised)
	}
}

func procsFixedByUser(current int) bool {
	if os.Getenv("GOMAXPROCS") != "" {
		return true
	}
	// The runtime does not say whether the program chose the value, but it can be asked for its own.
	runtime.SetDefaultGOMAXPROCS()
	if runtime.GOMAXPROCS(0) == current {
		return false
	}
	runtime.GOMAXPROCS(current)
	return true
}
