package loop

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// maxFrames bounds the trace of a runaway recursion.
const maxFrames = 100

// trace is a stack and its text. Finding the lines costs ten times the walk, and a fault tends to come again.
type trace struct {
	callers []uintptr
	text    []byte
}

// panicStack describes the stack from the call of panic outwards. It is for the function that recovers.
func (c *Core) panicStack() []byte {
	var room [maxFrames]uintptr
	callers := room[:runtime.Callers(3, room[:])]
	i := slices.IndexFunc(c.traces[:], func(t trace) bool { return slices.Equal(t.callers, callers) })
	if i < 0 {
		kept := slices.Clone(callers)
		copy(c.traces[1:], c.traces[:])
		c.traces[0], i = trace{kept, describe(kept)}, 0
	}
	return slices.Clone(c.traces[i].text)
}

func describe(callers []uintptr) (text []byte) {
	frames, unwinding := runtime.CallersFrames(callers), true
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); unwinding && frame.Function == "runtime.gopanic" {
			text, unwinding = append(text[:0], "panicked in\n"...), false // so far it was only the recovery
		} else if strings.HasSuffix(frame.Function, "reactor.(*Loop).iterate") {
			return text // the rest is the same for every callback
		} else {
			text = fmt.Appendf(text, "%s\n\t%s:%d\n", frame.Function, frame.File, frame.Line)
		}
	}
	if len(callers) == maxFrames {
		text = append(text, "...\n"...)
	}
	return text
}
