package net

import "github.com/gyre/gyre/reactor"

// LimitHandshakes lowers maxServing for one loop, on which it must be called.
func LimitHandshakes(l *reactor.Loop, limit int) { tlsHubs.Get(l).servingLimit = limit }

// Handshakes counts a loop's handshakes with clients that have a goroutine. It must be called on the loop.
func Handshakes(l *reactor.Loop) int { return tlsHubs.Get(l).serving.Len() }

// ResidentSessions counts a loop's sessions with a large buffer in use. It must be called on the loop.
func ResidentSessions(l *reactor.Loop) int { return tlsHubs.Get(l).idle.line.Len() }

var (
	ErrCrowdedOut    = errCrowdedOut
	ParseProxyHeader = parseProxyHeader
)
