package pool

import (
	"fmt"
	"time"

	"github.com/gyre/gyre/internal/panics"
)

// A Kind sorts jobs in the statistics.
type Kind uint8

// The kinds of job.
const (
	Work     Kind = iota // a function of the program's own
	File                 // a file operation
	Lookup               // a name look-up; these take at most half the workers, rounded up
	Crypto               // key derivation, hashing and random bytes
	Compress             // compression and its reverse
	kinds
)

var kindNames = [kinds]string{"work", "file", "lookup", "crypto", "compress"}

// String returns the kind's name in lower case.
func (k Kind) String() string {
	if k >= kinds {
		return fmt.Sprintf("Kind(%d)", uint8(k))
	}
	return kindNames[k]
}

// MarshalText gives the kind's name, for JSON.
func (k Kind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// UnmarshalText reads what MarshalText wrote.
func (k *Kind) UnmarshalText(text []byte) error {
	for i, name := range kindNames {
		if name == string(text) {
			*k = Kind(i)
			return nil
		}
	}
	return fmt.Errorf("pool: unknown kind of job %q", text)
}

// A Task is what a job does.
type Task interface {
	// Run does the work on a worker, and may block.
	Run()
	// Finish reports the job's end: nil after Run returned, a *PanicError after it
	// panicked, or context.Canceled if it never ran. It must not block or panic.
	// The job may be submitted again from here on.
	Finish(err error)
}

// A Waker is whoever sleeps until jobs finish. Wakers must be comparable.
type Waker interface {
	// Wake must not block or panic. It may be called when there is nothing new.
	Wake()
}

// A Job is a task's place in the queue. Embed it beside the task's arguments and
// results, and submitting allocates nothing.
type Job struct {
	Task Task
	Kind Kind
	// Essential exempts the job from the queue's limit. It is for work that must not
	// be refused and is bounded by other means, such as closing a file.
	Essential bool
	// Unhurried says that the submitter has many jobs in flight. A worker that sleeps after this one may then take
	// some 50 µs longer to wake, and so finds a batch.
	Unhurried bool
	// Waker, if set, is woken after Finish. While quick jobs follow each other, one
	// Wake serves several of them, and comes within about a millisecond.
	Waker Waker

	next, prev *Job
	queue      *queue // where it waits, if it does
	order      uint64
	since      time.Duration // when it was submitted
}

// finish reports the job's end, and wakes at once.
func (j *Job) finish(err error) {
	waker := j.Waker // j is its owner's again after Finish
	j.Task.Finish(err)
	if waker != nil {
		waker.Wake()
	}
}

// A PanicError is the result of a job that panicked or called runtime.Goexit: the panic's Value, and the
// worker's Stack at that moment. It is the same type as reactor.PanicError.
type PanicError = panics.Error
