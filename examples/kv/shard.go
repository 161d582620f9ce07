package main

import (
	"math"
	"strconv"
	"time"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/handles"
)

type operation uint8

const (
	get operation = iota
	set
	del
	incr
	expire
)

// step is one operation on one key. A client sends it to a shard, which fills in the answer and sends it back.
type step struct {
	operation operation
	key       string
	value     []byte // never changed once stored, so that loops can share it
	seconds   int64
	client    actor.Ref[*step]
	answer    answer

	// The rest is the client's alone.
	next    *step
	ready   bool
	partial bool // its number is added to the next step's
}

type entry struct {
	value  []byte
	expiry handles.Timeout
}

type shard struct {
	*actor.Context[*step]
	entries map[string]entry
}

func startShard(c *actor.Context[*step]) actor.Handler[*step] {
	sh := shard{c, map[string]entry{}}
	return func(s *step) {
		s.answer = sh.perform(s)
		_ = s.client.Tell(c.Loop(), s) // it fails only if the client has gone
	}
}

func (sh shard) perform(s *step) answer {
	e, found := sh.entries[s.key]
	switch {
	case s.operation == set:
		e.expiry.Stop()
		sh.entries[s.key] = entry{value: s.value}
		return okay
	case s.operation == incr:
		n, valid := parseInteger(e.value)
		if found && !valid {
			return notAnInteger
		} else if n == math.MaxInt64 {
			return failure("increment would overflow")
		}
		e.value = strconv.AppendInt(nil, n+1, 10)
		sh.entries[s.key] = e
		return integer(n + 1)
	case s.operation == get && found:
		return bulk(e.value)
	case s.operation == get:
		return null
	case !found:
		return integer(0)
	}
	e.expiry.Stop()
	if key := s.key; s.operation == expire && s.seconds > 0 {
		// The timer belongs to this actor, so its callback may touch the map.
		lifetime := time.Duration(min(s.seconds, int64(math.MaxInt64/time.Second))) * time.Second
		e.expiry = handles.SetTimeout(sh.Loop(), lifetime, func() { delete(sh.entries, key) })
		sh.entries[key] = e
	} else {
		delete(sh.entries, key)
	}
	return integer(1)
}
