//go:build !linux

package sys

// DiscardsPages says whether DiscardPages does anything.
const DiscardsPages = false

// DiscardPages does nothing off Linux.
func DiscardPages([]byte) {}
