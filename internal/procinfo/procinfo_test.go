package procinfo

import (
	"bytes"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func read(t *testing.T) Usage {
	t.Helper()
	u, err := Read()
	if err != nil {
		t.Fatal(err)
	}
	return u
}

func TestResidentFollowsTouchedMemory(t *testing.T) {
	const size = 32 << 20
	debug.FreeOSMemory() // or the block might lie in pages that are resident already
	before := read(t)
	block := bytes.Repeat([]byte{1}, size)
	grown := read(t).ResidentBytes - before.ResidentBytes
	runtime.KeepAlive(block)
	// The race detector's shadow memory multiplies the growth.
	if grown < size/2 || grown > size*16 {
		t.Errorf("touching %d bytes grew the resident size by %d", size, grown)
	}
}

func TestCPUGrowsNoFasterThanTheCores(t *testing.T) {
	const burn = 100 * time.Millisecond
	start, before := time.Now(), read(t)
	for read(t).CPU-before.CPU < burn {
		if time.Since(start) > time.Minute {
			t.Fatal("CPU time stands still")
		}
	}
	if elapsed := time.Since(start); elapsed*time.Duration(runtime.NumCPU()) < burn/2 {
		t.Errorf("used %v of CPU in %v", burn, elapsed)
	}
}
