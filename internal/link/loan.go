package link

import (
	"io"
	"time"
)

// Borrower takes a stream's socket for goroutines, which then reach it without the loop.
type Borrower interface {
	// Granted answers Lend, with nil if the stream needs its socket after all. Input may come until then.
	Granted(Loan)
	// Recall asks for Return. It may come more than once, and from inside a callback.
	Recall()
}

// Loan is a borrowed socket. Read and Write block, and each takes one goroutine at a time. Any may set deadlines.
// The stream's transform is not called meanwhile.
type Loan interface {
	io.ReadWriter
	SetReadDeadline(time.Time) error
	SetWriteDeadline(time.Time) error
	// InputEnded says that the borrower has met the end of input, after which silence is not idleness.
	InputEnded()
	// Return gives the socket back. It is called on the loop, as a Task is, when no Read or Write is under way.
	Return()
}
