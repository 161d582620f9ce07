package main

import (
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/cmdtest"
)

// Each contender checks its own result, so a clean exit shows that all did the work.
func TestActorContendersFinish(t *testing.T) {
	args := strings.Fields("ring-full actor-stream-256b fan-in ask-many ask-promise ask-goroutine topic lookup restart actor-timers spawn idle-actor --count 500 --rounds 1 --duration 10ms")
	stdout, stderr, status := cmdtest.Run(t, cmdtest.Command(t, args...))
	if status != 0 || strings.Count(stdout, "protoactor") < 12 {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
}
