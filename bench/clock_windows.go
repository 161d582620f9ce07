package bench

import (
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	kernel32           = windows.NewLazySystemDLL("kernel32.dll")
	performanceCounter = kernel32.NewProc("QueryPerformanceCounter")
	nanosecondsPerTick = float64(time.Second) / float64(readCounter(kernel32.NewProc("QueryPerformanceFrequency")))
)

// now reads the performance counter: Go's own clock moves in steps far longer than a request.
func now() time.Duration {
	return time.Duration(float64(readCounter(performanceCounter)) * nanosecondsPerTick)
}

func readCounter(proc *windows.LazyProc) (value int64) {
	_, _, _ = proc.Call(uintptr(unsafe.Pointer(&value))) // documented never to fail
	return value
}
