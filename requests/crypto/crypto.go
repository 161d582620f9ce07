// Package crypto derives keys, hashes data and draws random bytes on the shared
// pool, with Go's own implementations. Up to 1 KiB of randomness and the hash of up to
// 4 KiB are quicker to make on the loop, and are; their callbacks still come later.
//
// Call each function on the loop that is passed in. Inputs are copied, so the
// caller may reuse them at once, and results are the callback's to keep.
package crypto

import (
	"bytes"
	"cmp"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/rand"
	"fmt"
	"hash"

	"golang.org/x/crypto/scrypt"

	"github.com/gyre/gyre/internal/offload"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// maxLength is the most bytes of key or randomness that one request gives.
const maxLength = 1 << 30

// Up to these sizes the work takes a few microseconds, which is less than waking a worker costs the loop.
const (
	fewRandomBytes = 1 << 10
	shortMessage   = 4 << 10
)

var how = offload.How{Kind: pool.Crypto}

// produce runs a job that makes length bytes.
func produce(l *reactor.Loop, length int, run func() ([]byte, error), done func([]byte, error)) requests.Request {
	if length < 0 || length > maxLength {
		return offload.Fail(l, fmt.Errorf("crypto: length %d is not between 0 and %d", length, maxLength), done)
	}
	return offload.Run(l, how, run, done)
}

// PBKDF2 derives a key of keyLength bytes as in RFC 8018, with HMAC over a hash
// such as sha256.New.
func PBKDF2(l *reactor.Loop, h func() hash.Hash, password, salt []byte, iterations, keyLength int, done func([]byte, error)) requests.Request {
	if iterations < 1 { // Go would quietly run one
		return offload.Fail(l, fmt.Errorf("crypto: PBKDF2 needs at least 1 iteration, not %d", iterations), done)
	}
	secret, salt := string(password), bytes.Clone(salt)
	return produce(l, keyLength, func() ([]byte, error) { return pbkdf2.Key(h, secret, salt, iterations, keyLength) }, done)
}

// ScryptCost sets the effort of Scrypt. Zero fields take the defaults, of which N, R
// and P are Node's.
type ScryptCost struct {
	N         int   // a power of two; 16,384 by default
	R         int   // the block size; 8 by default
	P         int   // parallelisation; 1 by default
	MaxMemory int64 // bytes past which the cost is refused; 256 MiB by default
}

// Scrypt derives a key of keyLength bytes as in RFC 7914. It needs about 128·R·(N+P)
// bytes while it runs.
func Scrypt(l *reactor.Loop, password, salt []byte, cost ScryptCost, keyLength int, done func([]byte, error)) requests.Request {
	n, r, p, limit := cmp.Or(cost.N, 16384), cmp.Or(cost.R, 8), cmp.Or(cost.P, 1), cmp.Or(cost.MaxMemory, 256<<20)
	if n < 0 || r < 0 || p < 0 || keyLength == 0 {
		return offload.Fail(l, fmt.Errorf("crypto: scrypt needs positive N, R, P and key length, not %d, %d, %d and %d", n, r, p, keyLength), done)
	}
	// Running out of memory is fatal in Go, so it is checked here, in floats that cannot overflow.
	if need := 128 * float64(r) * (float64(n) + float64(p) + 2); need > float64(limit) {
		return offload.Fail(l, fmt.Errorf("crypto: scrypt needs %.0f bytes, and MaxMemory is %d", need, limit), done)
	}
	password, salt = bytes.Clone(password), bytes.Clone(salt)
	return produce(l, keyLength, func() ([]byte, error) { return scrypt.Key(password, salt, n, r, p, keyLength) }, done)
}

// RandomBytes gives n bytes, at most 1 GiB, from the system's secure generator.
func RandomBytes(l *reactor.Loop, n int, done func([]byte, error)) requests.Request {
	if n >= 0 && n <= fewRandomBytes {
		return offload.Here(l, func() ([]byte, error) { return random(n) }, done)
	}
	return produce(l, n, func() ([]byte, error) { return random(n) }, done)
}

func random(n int) ([]byte, error) {
	b := make([]byte, n)
	_, err := rand.Read(b)
	return b, err
}

// Hash gives the digest of data under a hash such as sha256.New.
func Hash(l *reactor.Loop, h func() hash.Hash, data []byte, done func([]byte, error)) requests.Request {
	if len(data) <= shortMessage {
		return offload.Here(l, func() ([]byte, error) { return digest(h, data) }, done)
	}
	return offload.Run(l, how, offload.OnCopy(func(data []byte) ([]byte, error) { return digest(h, data) }, data), done)
}

func digest(h func() hash.Hash, data []byte) ([]byte, error) {
	state := h()
	_, err := state.Write(data)
	return state.Sum(nil), err
}

// HMAC gives the authentication code of data, as in RFC 2104.
func HMAC(l *reactor.Loop, h func() hash.Hash, key, data []byte, done func([]byte, error)) requests.Request {
	key = bytes.Clone(key)
	return Hash(l, func() hash.Hash { return hmac.New(h, key) }, data, done)
}
