//go:build !linux

package sys

// A Semaphore wakes a goroutine from a loop.
type Semaphore struct{ tokens chan struct{} }

// NewSemaphore returns one that is never given more than limit tokens ahead.
func NewSemaphore(limit int) *Semaphore { return &Semaphore{make(chan struct{}, limit)} }

// Give adds a token.
func (s *Semaphore) Give() { s.tokens <- struct{}{} }

// Take waits for a token.
func (s *Semaphore) Take() { <-s.tokens }
