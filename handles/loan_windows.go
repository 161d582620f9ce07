package handles

import "github.com/gyre/gyre/internal/link"

// Lend refuses, because a socket stays with its completion port.
func (p *plumbing) Lend(link.Borrower) bool { return false }

func (s *Stream) heldByLoan() bool { return false }
func (s *Stream) reviewLoan()      {}
