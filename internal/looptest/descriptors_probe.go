//go:build !linux

package looptest

// OpenDescriptors tries each number on a system that does not list them. Low ones are reused, so a long gap is the end.
func OpenDescriptors() (count int) {
	for i, gap := 0, 0; gap < 128; i, gap = i+1, gap+1 {
		open, counts := probeDescriptor(i)
		if open {
			gap = 0
		}
		if counts {
			count++
		}
	}
	return count
}
