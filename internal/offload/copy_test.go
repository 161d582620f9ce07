package offload

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestGrowKeepsTheBytesAndGivesTheRoom(t *testing.T) {
	r, pattern := rand.New(rand.NewPCG(1, 2)), bytes.Repeat([]byte("abcdefg"), 1<<13)
	for range 2000 {
		Recycle(make([]byte, 1, 1+r.IntN(1<<r.IntN(16))))
		have, more := r.IntN(1<<r.IntN(15)), r.IntN(1<<r.IntN(16))
		b := Grow(bytes.Clone(pattern[:have]), more)
		if !bytes.Equal(b, pattern[:have]) || cap(b) < have+more || cap(b) > 4*(have+more)+16 {
			t.Fatalf("%d bytes and room for %d gave length %d and capacity %d", have, more, len(b), cap(b))
		}
	}
	if above, _ := classOf(mostReused + 1); above > len(spareBuffers) {
		t.Error("too few classes:", above)
	}
}
