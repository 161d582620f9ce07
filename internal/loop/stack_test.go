package loop

import (
	"strings"
	"testing"
)

func failHere()  { panic("here") }
func failThere() { panic("there") }

func TestPanicStackStartsAtEachPanic(t *testing.T) {
	var c Core
	stackOf := func(fail func()) (stack []byte) {
		defer func() {
			_ = recover()
			stack = c.panicStack()
		}()
		fail()
		return nil
	}
	for i, name := range []string{"failHere", "failHere", "failThere", "failHere"} {
		stack := stackOf(map[string]func(){"failHere": failHere, "failThere": failThere}[name])
		if lines := strings.Split(string(stack), "\n"); !strings.HasSuffix(lines[1], name) || !strings.Contains(lines[2], "stack_test.go:") {
			t.Errorf("panic %d, in %s, has the stack\n%s", i, name, stack)
		}
		clear(stack) // it is the caller's own
	}
}
