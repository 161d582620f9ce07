package loop

// RequestOwner is what a Request is embedded in.
type RequestOwner interface {
	// End asks for the work to be cancelled. The request must still complete.
	Owner
	// Run is the completion's arrival on the loop. It calls Finish.
	Task
}

// Request is a one-shot operation whose work goes on away from the loop. It keeps the loop alive and open
// from Begin to Finish, so its completion is never refused.
type Request struct {
	handle Handle
	parcel Parcel
}

// Begin starts a request in the current scope.
func (r *Request) Begin(c *Core, kind Kind, owner RequestOwner) {
	r.handle.Init(c.Scope(), kind, owner)
	r.handle.Start()
	// An immediate queued by the same callback runs in the next check phase to begin, and must come first.
	r.parcel = Parcel{Task: owner, check: c.Checks + 1}
}

// Complete hands the request back, for the loop's poll phase. Any goroutine may call it, once.
func (r *Request) Complete() { r.handle.scope.core.Deliver(&r.parcel) }

// Push is Complete without the wake-up, for a worker that calls [Core.Wake] once after a batch.
// It is given the Core because the scope lies in a cache line that the loop keeps writing.
func (r *Request) Push(c *Core) { c.push(&r.parcel) }

// Scope returns the scope that the request began in. If it has ended, the callback gets its Cause and no result.
func (r *Request) Scope() *Scope { return r.handle.scope }

// Finished reports whether Finish has been called.
func (r *Request) Finished() bool { return !r.handle.active }

// Finish ends the request and runs its callback. See [Core.Call].
func (r *Request) Finish(callback func()) {
	r.handle.Stop()
	r.handle.Call(callback)
}
