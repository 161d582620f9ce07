package link

// Door is the way into package handles, for loops L, streams S and options O. It passes through here so that it is
// no part of that package's API.
type Door[L, S, O any] struct {
	// NewOpener returns an Opener for a loop. Released, if not nil, runs as each of its streams has closed.
	NewOpener func(l L, options O, released func()) Opener[S]
	// Plumbing returns the inside of a stream.
	Plumbing func(S) Plumbing
}

// door can have no closer type, since package handles imports this one.
var door any

// Install is called by package handles as it is initialised.
func (d Door[L, S, O]) Install() { door = d }

// Enter returns what was installed.
func Enter[L, S, O any]() Door[L, S, O] { return door.(Door[L, S, O]) }
