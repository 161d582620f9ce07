package looptest

import "os"

// OpenDescriptors counts those of the whole process.
func OpenDescriptors() int {
	entries, _ := os.ReadDir("/dev/fd")
	return len(entries)
}
