package crypto_test

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests/crypto"
)

func TestVectors(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, pending := t.Loop(), 0
		want := func(source, digits string) func([]byte, error) {
			pending++
			return func(got []byte, err error) {
				if pending--; err != nil || hex.EncodeToString(got) != digits {
					t.Errorf("%s: got %x, %v", source, got, err)
				}
			}
		}
		var lent [][]byte
		b := func(text string) []byte {
			lent = append(lent, []byte(text))
			return lent[len(lent)-1]
		}
		crypto.PBKDF2(l, sha1.New, b("password"), b("salt"), 4096, 20, want("RFC 6070", "4b007901b765489abead49d926f721d065a429c1"))
		crypto.PBKDF2(l, sha256.New, b("passwd"), b("salt"), 1, 64, want("RFC 7914, section 11",
			"55ac046e56e3089fec1691c22544b605f94185216dde0465e68b9d57c20dacbc49ca9cccf179b645991664b39d77ef317c71b845b1e30bd509112041d3a19783"))
		crypto.PBKDF2(l, sha512.New, b("pässword"), b("salt"), 1000, 40, want("Node's pbkdf2",
			"ea16ba2819d400ff127f7b10dc214fd22835c1c5a4c420b5571c8348c78832b118e4b89e6e9854d0"))
		crypto.Scrypt(l, b("password"), b("NaCl"), crypto.ScryptCost{N: 1024, R: 8, P: 16}, 64, want("RFC 7914, section 12",
			"fdbabe1c9d3472007856e7190d01e9fe7c6ad7cbc8237830e77376634b3731622eaf30d92e22a3886ff109279d9830dac727afb94a83ee6d8360cbdfa2cc0640"))
		crypto.Scrypt(l, b("password"), b("salt"), crypto.ScryptCost{}, 32, want("Node's scrypt",
			"745731af4484f323968969eda289aeee005b5903ac561e64a5aca121797bf773"))
		crypto.Hash(l, sha256.New, b("abc"), want("FIPS 180", "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"))
		for range 8 {
			crypto.Hash(l, sha256.New, b(strings.Repeat("a", 1e6)), want("FIPS 180, a million bytes",
				"cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0"))
		}
		crypto.HMAC(l, sha256.New, b("Jefe"), b("what do ya want for nothing?"), want("RFC 4231",
			"5bdcc146bf60754e6a042426089575c75a003f089d2739839dec58b964ec3843"))
		for _, input := range lent {
			clear(input)
		}
		t.Must(l.Run())
		if pending != 0 {
			t.Errorf("%d callbacks are missing", pending)
		}
	})
}

func TestRandomBytes(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		var got [2][]byte
		for i := range got {
			crypto.RandomBytes(l, 32, func(b []byte, _ error) { got[i] = b })
		}
		t.Must(l.Run())
		if len(got[0]) != 32 || bytes.Equal(got[0], got[1]) {
			t.Errorf("%x", got)
		}
	})
}

func TestBadParametersAreRefused(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, refusals := t.Loop(), 0
		refused := func(b []byte, err error) {
			if b == nil && err != nil {
				refusals++
			}
		}
		crypto.PBKDF2(l, sha256.New, nil, nil, 0, 32, refused)
		crypto.PBKDF2(l, sha256.New, nil, nil, 1, 0, refused)
		crypto.PBKDF2(l, sha256.New, nil, nil, 1, math.MaxInt, refused)
		crypto.RandomBytes(l, -1, refused)
		crypto.Hash(l, nil, nil, refused)
		costs := []crypto.ScryptCost{{N: 1000}, {N: 1 << 30}, {R: math.MaxInt}, {P: 1 << 25}, {P: -1}, {MaxMemory: 1 << 20}}
		for _, cost := range costs {
			crypto.Scrypt(l, nil, nil, cost, 32, refused)
		}
		t.Must(l.Run())
		if refusals != 5+len(costs) {
			t.Errorf("%d refusals", refusals)
		}
	})
}

func TestHashesAgreeOnTheLoopOnThePoolAndInPieces(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l := t.Loop()
		for _, size := range []int{0, 4096, 4097, 1 << 20} {
			data, calls := bytes.Repeat([]byte("abcdefg"), size)[:size], 0
			want := sha256.Sum256(data)
			check := func(sum []byte, err error) {
				if calls++; err != nil || !bytes.Equal(sum, want[:]) {
					t.Errorf("%d bytes: %x, %v", size, sum, err)
				}
			}
			crypto.Hash(l, sha256.New, data, check)
			if calls != 0 {
				t.Error("the callback ran inside the call")
			}
			h := crypto.NewHasher(l, sha256.New, check)
			for piece := range slices.Chunk(data, 100_000) {
				_, err := h.Write(piece)
				t.Must(err)
				t.Must(l.RunOnce())
			}
			h.Close()
			if t.Must(l.Run()); calls != 2 {
				t.Errorf("%d callbacks", calls)
			}
		}
	})
}

func TestHashFailuresGiveNoDigest(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		l, trace := t.Loop(), t.Trace()
		note := func(sum []byte, err error) {
			_, panicked := errors.AsType[*reactor.PanicError](err)
			trace.Add(fmt.Sprint(len(sum), panicked, errors.Is(err, handles.ErrAborted)))
		}
		broken := func() hash.Hash { panic("boom") }
		crypto.Hash(l, broken, nil, note)
		crypto.NewHasher(l, broken, note)
		t.Must(l.Run())
		crypto.NewHasher(l, sha256.New, note).Abort()
		t.Must(l.Run())
		trace.Want("0 true false 0 true false 0 false true")
	})
}
