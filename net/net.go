// Package net opens TCP and local connections and UDP sockets on loops, with TLS, name look-ups and an adapter to net.Conn.
//
// Unless a doc says "any goroutine", a function that takes a loop may be called only from that loop's callbacks,
// or before the loop runs.
package net

import (
	"cmp"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/link"
	"github.com/gyre/gyre/reactor"
)

var door = link.Enter[*reactor.Loop, *Stream, StreamOptions]()

// Stream is a connection. Its methods, and the errors that can close it, are documented at [handles.Stream]:
// OnData, OnLine and OnFrame read; Write and Reserve write; Close, CloseWrite and Abort end it, and OnClose says why.
type Stream = handles.Stream

// StreamOptions are the limits of a connection. The fields are documented at [handles.StreamOptions].
type StreamOptions = handles.StreamOptions

// Reference lets any goroutine write to or close a connection. Its methods are documented at [handles.Reference].
type Reference = handles.Reference

// Reply is a place in a connection's output, to be filled later. Its methods are documented at [handles.Reply].
type Reply = handles.Reply

// Lines describes input made of lines, for [handles.Stream.OnLine].
type Lines = handles.Lines

// Frames describes messages with a length prefix, for [handles.Stream.OnFrame].
type Frames = handles.Frames

// ErrClosed refuses the use of a connection that has closed. It is the standard library's.
var ErrClosed = handles.ErrClosed

// TCPOptions are the settings of a connection's socket. The zero value is the default.
type TCPOptions struct {
	// Nagle lets the kernel hold back small segments. It is off by default, since a loop merges its own writes.
	Nagle bool
	// KeepAlive is the silence before and between keep-alive probes. The default is 15 s; negative is none.
	KeepAlive time.Duration
}

func (o TCPOptions) keepAlive() time.Duration { return cmp.Or(o.KeepAlive, 15*time.Second) }
