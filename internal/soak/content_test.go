package soak_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/gyre/gyre/internal/looptest"
)

// period is a prime, so that no buffer's size hides a gap or a repeat.
const period = 1048573

// noise is two periods of an endless text, which lets any span of up to one be a plain slice.
var noise = slices.Repeat(looptest.Noise(1, period), 2)

// content returns the text at an offset, for at most a period. It must not be changed.
func content(offset, size int) []byte { return noise[offset%period:][:size:size] }

// sizeUpTo returns from 1 to 1<<bits, with each magnitude as likely as the next.
func sizeUpTo(random *rand.Rand, bits int) int { return 1 + random.IntN(1<<random.IntN(bits+1)) }

func someContent(random *rand.Rand, bits int) []byte {
	return content(random.IntN(period), sizeUpTo(random, bits))
}

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func compare(got, want []byte) error {
	if bytes.Equal(got, want) {
		return nil
	}
	at := 0
	for at < min(len(got), len(want)) && got[at] == want[at] {
		at++
	}
	return fmt.Errorf("got %d bytes and want %d, which differ from byte %d: %.16x, want %.16x", len(got), len(want), at, got[at:], want[at:])
}

// expect reads exactly the given bytes.
func expect(r io.Reader, want []byte) error {
	scratch := make([]byte, min(len(want), 16<<10))
	for at := 0; at < len(want); at += len(scratch) {
		scratch = scratch[:min(len(scratch), len(want)-at)]
		_, err := io.ReadFull(r, scratch)
		if err == nil {
			err = compare(scratch, want[at:][:len(scratch)])
		}
		if err != nil {
			return fmt.Errorf("after %d of %d bytes: %w", at, len(want), err)
		}
	}
	return nil
}

// expectEnd reads the given bytes and then an orderly end.
func expectEnd(r io.Reader, want []byte) error {
	if err := expect(r, want); err != nil {
		return err
	}
	if rest, err := io.ReadAll(r); err != nil || len(rest) > 0 {
		return fmt.Errorf("want the end, but got %d more bytes and the error %v", len(rest), err) //nolint:errorlint // may be nil
	}
	return nil
}

// writeSplit writes b in pieces of random sizes.
func writeSplit(w io.Writer, random *rand.Rand, b []byte) error {
	for len(b) > 0 {
		n, err := w.Write(b[:min(len(b), sizeUpTo(random, 17))])
		if b = b[n:]; err != nil {
			return err
		}
	}
	return nil
}
