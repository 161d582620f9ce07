//go:build !openbsd

package main

import (
	"strings"
	"testing"

	"github.com/gyre/gyre/internal/cmdtest"
)

func TestWebRivalsAnswerCorrectly(t *testing.T) {
	args := strings.Fields("http-browser http-pipeline download-64kib upload-64kib http-backend https-memory-16kib websocket" +
		" http-routes http-query http-form http-drain http-stream http-events websocket-broadcast" +
		" --only fasthttp,nbio --connections 4 --rounds 1 --duration 50ms")
	if _, stderr, status := cmdtest.Run(t, cmdtest.Command(t, args...)); status != 0 || strings.Count(stderr, "round 1 of 1") != 19 {
		t.Errorf("status %d:\n%s", status, stderr)
	}
}
