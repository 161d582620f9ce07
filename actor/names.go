package actor

import (
	"fmt"
	"reflect"

	"github.com/gyre/gyre/reactor"
)

type ifTaken uint8

const (
	failIfTaken ifTaken = iota
	shareIfTaken
	replaceIfTaken
)

// Lookup returns the live actor with a name, in a group or in a loop's group. It fails with [ErrNotFound] or [ErrWrongType].
func Lookup[M any](in reactor.Host, name string) (Ref[M], error) {
	if holder, ok := sharedOf(loopOf(in)).names.Load(name); ok && !holder.(*process).is(stopping) {
		return refTo[M](holder.(*process), name)
	}
	return Ref[M]{}, fmt.Errorf("%w %q", ErrNotFound, name)
}

func refTo[M any](p *process, name string) (Ref[M], error) {
	if a, ok := p.typed.(*cell[M]); ok {
		return Ref[M]{a}, nil
	}
	return Ref[M]{}, fmt.Errorf("%w: the actor %q does not take %v", ErrWrongType, name, reflect.TypeFor[M]())
}

// register gives the actor a name, or returns the actor that keeps it.
func (p *process) register(name string, taken ifTaken) (holder *process) {
	p.warm().name = name
	names, key := &sharedOf(p.loop).names, any(name)
	for {
		found, held := names.LoadOrStore(key, p)
		if !held {
			return nil
		}
		if holder = found.(*process); taken != replaceIfTaken && !holder.is(stopping) {
			return holder
		}
		if names.CompareAndSwap(key, holder, p) {
			holder.signal(nil, stopping)
			return nil
		}
	}
}

// unregister leaves a successor's entry alone.
func (p *process) unregister() {
	if p.cold != nil && p.cold.name != "" {
		sharedOf(p.loop).names.CompareAndDelete(p.cold.name, p)
	}
}
