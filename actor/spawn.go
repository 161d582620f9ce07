package actor

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/loop"
	"github.com/gyre/gyre/reactor"
)

const defaultMailbox = 4096

// Overflow says what becomes of a message that finds the mailbox full. [Ref.Feed] and [Ref.SendWait] wait instead.
type Overflow uint8

// The policies.
const (
	Refuse Overflow = iota // the sender gets ErrMailboxFull
	Drop                   // it is a dead letter, and only an ask gets an error
)

// Parent is the *[Context] of an actor of any message type.
type Parent interface {
	Loop() *reactor.Loop
	asParent() *process
}

// asParent returns nil once the incarnation has begun to end.
func (c *Context[M]) asParent() *process {
	if c.current() && c.cell.phase == running {
		return &c.cell.process
	}
	return nil
}

// Options configure an actor. The zero value is the default.
type Options[M any] struct {
	// Name registers the actor in its group, for [Lookup], until it is told to stop or stops for good.
	Name string
	// Mailbox is how many messages may wait. Room is not set aside. The default is 4,096.
	Mailbox  int
	Overflow Overflow
	// OnDeadLetter gets, on the actor's loop, each message that was accepted and will never be handled.
	OnDeadLetter func(M)
	// Parent supervises the actor, from any loop of the group, and stops it before it stops or restarts itself.
	// With a parent, spawning must be done on the parent's loop. With none, the actor is top-level.
	Parent  Parent
	Restart Restart
	// Supervisor limits and delays the restarts of a top-level actor, which stops for good when it is exceeded.
	// A child follows its parent's [Context.Supervise] instead.
	Supervisor Supervisor
}

// Spawn is Options[M]{}.Spawn.
func Spawn[M any](on reactor.Host, start Start[M]) (Ref[M], error) {
	return Options[M]{}.Spawn(on, start)
}

// SpawnChild spawns a child on its parent's loop.
func SpawnChild[M any](parent Parent, start Start[M]) (Ref[M], error) {
	return Options[M]{Parent: parent}.Spawn(parent.Loop(), start)
}

// Spawn makes an actor on a loop, or on each of a group's loops in turn. Start runs later, on that loop,
// and messages sent meanwhile wait for it. A name that is taken fails with [ErrNameTaken], and nothing starts.
func (o Options[M]) Spawn(on reactor.Host, start Start[M]) (Ref[M], error) {
	return o.spawn(on, start, failIfTaken)
}

// GetOrSpawn returns the live actor with the Name, or else spawns it. Of callers that race, one spawns.
func (o Options[M]) GetOrSpawn(on reactor.Host, start Start[M]) (Ref[M], error) {
	if ref, err := Lookup[M](on, o.Name); err == nil {
		return ref, nil
	}
	return o.spawn(on, start, shareIfTaken)
}

// Replace spawns an actor that takes over the Name in one step, and stops the actor that had it, gracefully.
func (o Options[M]) Replace(on reactor.Host, start Start[M]) (Ref[M], error) {
	return o.spawn(on, start, replaceIfTaken)
}

func (o *Options[M]) check(start Start[M], taken ifTaken) error {
	switch s := o.Supervisor; {
	case start == nil:
		return errors.New("gyre: an actor needs a start function")
	case o.Mailbox < 0 || o.Mailbox > math.MaxInt32:
		return fmt.Errorf("gyre: a mailbox of %d messages: want 1 to %d", o.Mailbox, math.MaxInt32)
	case o.Name == "" && taken != failIfTaken:
		return errors.New("gyre: GetOrSpawn and Replace need a name")
	case o.Parent != nil && s != Supervisor{}:
		return errors.New("gyre: a child takes no Supervisor option; its parent calls Supervise")
	}
	return nil
}

func (o *Options[M]) spawn(on reactor.Host, start Start[M], taken ifTaken) (Ref[M], error) {
	if err := o.check(start, taken); err != nil {
		return Ref[M]{}, err
	}
	a := o.newCell(place(on))
	a.start = start
	var from *reactor.Loop
	if o.Parent != nil {
		if a.parent, from = o.Parent.asParent(), o.Parent.Loop(); a.parent == nil {
			return Ref[M]{}, ErrStopped
		}
		if from.Group() != a.loop.Group() {
			return Ref[M]{}, errors.New("gyre: a child must be in its parent's group")
		}
	}
	if o.Name != "" {
		if holder := a.register(o.Name, taken); holder != nil && taken == shareIfTaken {
			return refTo[M](holder, o.Name)
		} else if holder != nil {
			return Ref[M]{}, fmt.Errorf("%w: %q", ErrNameTaken, o.Name)
		}
	}
	if !post(from, a.loop, (*birth)(&a.process)) {
		a.state.Or(stopping)
		a.unregister()
		return Ref[M]{}, loop.ErrLoopClosed
	}
	if a.parent != nil {
		a.parent.supervision().children.add(&a.process)
	}
	return Ref[M]{a}, nil
}

func (o *Options[M]) newCell(l *reactor.Loop) *cell[M] {
	a := new(cell[M])
	a.loop, a.typed = l, a
	a.limit, a.overflow, a.restart = int32(cmp.Or(o.Mailbox, defaultMailbox)), o.Overflow, o.Restart
	if o.OnDeadLetter != nil {
		a.warm().onDeadLetter = o.OnDeadLetter
	}
	if o.Supervisor != (Supervisor{}) {
		a.warm().restarts = &intensity{policy: o.Supervisor}
	}
	return a
}

// PerConnection is Options[M]{}.PerConnection.
func PerConnection[M any](start func(*Context[M], *handles.Stream) Handler[M]) func(*handles.Stream) {
	return Options[M]{}.PerConnection(start)
}

// PerConnection returns a callback for net.Listen that gives each connection an actor, on the connection's loop.
// The stream calls back as the actor, and when either ends so does the other. The actor is always [Temporary].
func (o Options[M]) PerConnection(start func(*Context[M], *handles.Stream) Handler[M]) func(*handles.Stream) {
	o.Restart = Temporary
	return func(s *handles.Stream) {
		_, err := o.Spawn(s.Loop(), func(c *Context[M]) Handler[M] {
			s.Claim()
			s.OnClose(func(error) { c.Stop() })
			return start(c, s)
		})
		if err != nil {
			loop.Of(s.Loop()).LogFault("a connection's actor could not be spawned", err)
			s.Abort()
		}
	}
}

// LoopFor returns the loop that a key belongs to, to spawn on. It depends only on the key and the number of loops.
func LoopFor(g *reactor.Group, key string) *reactor.Loop {
	return g.Loop(shard(key, g.Plan().Loops))
}

// shard is FNV-1a, mixed so that its high bits are as good as its low ones. It has no seed, so simulations repeat.
func shard(key string, count int) int {
	hash := uint64(14695981039346656037)
	for i := range len(key) {
		hash = (hash ^ uint64(key[i])) * 1099511628211
	}
	hash = (hash ^ hash>>32) * 0x9e3779b97f4a7c15
	return int(hash >> 32 * uint64(count) >> 32)
}

func place(on reactor.Host) *reactor.Loop {
	g, ok := on.(*reactor.Group)
	if !ok {
		return on.(*reactor.Loop)
	}
	return g.Loop(int((sharedOf(g.Loop(0)).turn.Add(1) - 1) % uint64(g.Plan().Loops)))
}

// loopOf returns the host if it is a loop, or else its first.
func loopOf(on reactor.Host) *reactor.Loop {
	if g, ok := on.(*reactor.Group); ok {
		return g.Loop(0)
	}
	return on.(*reactor.Loop)
}

// shared is what a group's actors have in common.
type shared struct {
	names sync.Map // a *process for each name
	_     cacheLine
	turn  atomic.Uint64 // for spreading
	lost  atomic.Int64  // dead letters from off the loops, on their way to the metrics
}

func sharedOf(l *reactor.Loop) *shared {
	place := &loop.Of(l).Actors
	if place.Load() == nil {
		place.CompareAndSwap(nil, new(shared))
	}
	return place.Load().(*shared)
}
