package loop

// Kind says what a handle or request is.
type Kind uint8

// The kinds. Shutdown waits for those from KindListener on, and not for those before it.
const (
	KindIdle Kind = iota
	KindPrepare
	KindCheck
	KindTimer
	KindImmediate
	KindWatcher
	KindAsync
	KindSignal
	KindPoll
	KindUDP
	KindListener
	KindStream
	KindActor
	KindProcess
	KindClosing
	KindConnect
	KindWrite
	KindWork
	KindFile
	KindLookup
	Kinds
)

func (k Kind) String() string {
	return [Kinds]string{"idle", "prepare", "check", "timer", "immediate", "watcher", "async", "signal", "poll", "udp", "listener", "stream",
		"actor", "process", "closing", "connect", "write", "work", "file", "lookup"}[k]
}

// Hold keeps the loop alive, n times over, for something that has no Handle. A negative n lets go.
func (c *Core) Hold(kind Kind, n int) {
	c.reference(kind, n)
	c.awaitAtShutdown(kind, n)
}

func (c *Core) reference(kind Kind, n int) {
	c.holds += n
	c.Metrics.Holds[kind].Add(int64(n))
}

func (c *Core) awaitAtShutdown(kind Kind, n int) {
	if kind >= KindListener {
		c.undrained += n
	}
}

// Owner is what a Handle is embedded in.
type Owner interface {
	// End says that the handle's scope has ended or its loop is closing. It may come more than once,
	// and from inside a callback, so it must call none.
	End(cause error)
}

// Handle ties its owner to a scope and to the loop's liveness. It must not be copied.
//
// An enlisted handle is ended with its scope. An active one is enlisted, and keeps the loop alive unless unreferenced.
type Handle struct {
	prev, next *Handle
	scope      *Scope
	owner      Owner
	kind       Kind
	enlisted   bool
	active     bool
	unref      bool
	closed     bool
	watched    bool // has an entry in Core.onClose
}

// Init readies a zero Handle, in scope s.
func (h *Handle) Init(s *Scope, kind Kind, owner Owner) {
	h.scope, h.kind, h.owner = s, kind, owner
}

// CheckOwner is [Core.CheckOwner].
func (h *Handle) CheckOwner() { h.scope.core.CheckOwner() }

// Core returns the handle's loop, having checked that the caller is on it.
func (h *Handle) Core() *Core {
	h.CheckOwner()
	return h.scope.core
}

// Scope returns the scope that the handle's callbacks run in.
func (h *Handle) Scope() *Scope { return h.scope }

// Call runs one of the handle's callbacks. See [Core.Call].
func (h *Handle) Call(fn func()) { h.scope.core.Call(h.scope, fn) }

// Active reports whether the handle is started.
func (h *Handle) Active() bool { return h.active }

// Referenced reports whether the handle keeps the loop alive while it is active.
func (h *Handle) Referenced() bool { return !h.unref }

// Closed reports whether Close was called or the scope has ended.
func (h *Handle) Closed() bool { return h.closed || h.scope.Ended() }

// Start makes the handle active.
func (h *Handle) Start() {
	if !h.active {
		h.active = true
		h.count(1)
		h.Enlist()
	}
}

// Stop makes the handle inactive, and lets its owner be collected unless a close callback waits.
func (h *Handle) Stop() {
	if h.active {
		h.active = false
		h.count(-1)
	}
	if !h.watched {
		h.delist()
	}
}

func (h *Handle) count(n int) {
	h.scope.core.awaitAtShutdown(h.kind, n)
	if !h.unref {
		h.scope.core.reference(h.kind, n)
	}
}

// SetReferenced is ref and unref.
func (h *Handle) SetReferenced(on bool) {
	h.CheckOwner()
	if h.active {
		h.count(-1)
		defer h.count(1)
	}
	h.unref = !on
}

// MoveTo puts the handle in another scope of the same loop.
func (h *Handle) MoveTo(s *Scope) {
	enlisted := h.enlisted
	h.delist()
	h.scope = s
	if enlisted {
		h.Enlist()
	}
}

// Enlist has the handle ended with its scope, until Stop. If the scope has ended already, that happens in the next pending phase.
func (h *Handle) Enlist() {
	if h.enlisted {
		return
	}
	s, c := h.scope, h.scope.core
	h.enlisted = true
	if h.next = s.first; h.next == nil || s.ended() {
		h.next = c.handles
	}
	if h.next != nil {
		h.prev, h.next.prev = h.next.prev, h
	}
	if h.prev != nil {
		h.prev.next = h
	} else {
		c.handles = h
	}
	if !s.ended() {
		s.first = h
	}
	if s.Ended() {
		c.Defer((*lateHandle)(h))
	}
}

func (h *Handle) delist() {
	if !h.enlisted {
		return
	}
	s := h.scope
	if s.first == h {
		if s.first = h.next; h.next != nil && h.next.scope != s {
			s.first = nil
		}
	}
	if h.next != nil {
		h.next.prev = h.prev
	}
	if h.prev != nil {
		h.prev.next = h.next
	} else {
		s.core.handles = h.next
	}
	h.prev, h.next, h.enlisted = nil, nil, false
}

// lateHandle is a handle that was started in an ended scope.
type lateHandle Handle

func (h *lateHandle) Run() {
	if h.enlisted && h.scope.Ended() {
		h.owner.End(h.scope.Cause())
	}
}

// Cause returns the error for something that an ended scope started.
func (s *Scope) Cause() error {
	if s.core.tearingDown {
		return ErrLoopClosed
	}
	return ErrScopeEnded
}

func (c *Core) endHandles(cause error, match func(*Handle) bool) {
	var handles []*Handle
	for h := c.handles; h != nil; h = h.next {
		if match(h) {
			handles = append(handles, h)
		}
	}
	end(handles, cause)
}

// end takes a copy of the list, because ending one handle may stop others.
func end(handles []*Handle, cause error) {
	for _, h := range handles {
		if h.enlisted {
			h.owner.End(cause)
		}
	}
}

// OnClose adds a callback for Close to run. Few handles have one, so the loop keeps them rather than each handle.
func (h *Handle) OnClose(fn func()) {
	c := h.Core()
	earlier, _ := c.onClose.Get(h)
	c.onClose.Set(h, append(earlier, fn))
	if h.watched {
		return
	}
	h.watched = true
	if h.closed {
		c.Closing.Push((*closingHandle)(h))
	} else {
		h.Enlist()
	}
}

// Close stops the handle for good, and runs its close callbacks in the close phase.
func (h *Handle) Close() {
	h.CheckOwner()
	if h.closed {
		return
	}
	h.closed = true
	h.Stop()
	if h.watched {
		h.delist()
		h.scope.core.Closing.Push((*closingHandle)(h))
	}
}

type closingHandle Handle

func (h *closingHandle) Run() {
	c := h.scope.core
	callbacks, _ := c.onClose.Get((*Handle)(h))
	c.onClose.Delete((*Handle)(h))
	h.watched = false
	for _, fn := range callbacks {
		c.Call(h.scope, fn)
	}
}
