package bench

import (
	"io"

	"github.com/gyre/gyre/net"
)

// A protocol prepares the load process to talk to one server. What it returns makes the
// conversation for each new connection, which has a number of its own, and is called on every loop.
type protocol func(target) (func(connection int) conversation, error)

// A target is the server under load.
type target struct {
	Params
	address string // host:port
	url     string // the contender's, if it has one
}

// A conversation is the client's side of one connection. Replies come in the order of requests.
type conversation interface {
	// send writes the next n requests, where n is at most Params.Pipeline.
	send(w io.Writer, n int) error
	// receive checks the front of b, and returns how many bytes it used and how many replies
	// they completed. The bytes that it leaves come again, in front of the next.
	receive(b []byte) (used, replies int, err error)
}

// A greeter is a conversation that starts with a handshake, such as TLS or an upgrade.
type greeter interface {
	// greet may set the stream's OnData until it calls ready, which it does once, on the stream's loop.
	greet(s *net.Stream, ready func(error))
}

// greeted puts a handshake in front of a protocol's conversations.
func greeted(plain protocol, greet func(s *net.Stream, ready func(error))) protocol {
	return func(t target) (func(int) conversation, error) {
		converse, err := plain(t)
		return func(connection int) conversation { return greetedConversation{converse(connection), greet} }, err
	}
}

type greetedConversation struct {
	conversation
	start func(*net.Stream, func(error))
}

func (c greetedConversation) greet(s *net.Stream, ready func(error)) { c.start(s, ready) }

// A mortal conversation is one that a user's server may end, as HTTP servers do after so many requests.
type mortal interface {
	// finished reports whether the latest reply was the connection's last.
	finished() bool
	// end notes that the server has closed, and reports whether that completes a reply.
	end() bool
}
