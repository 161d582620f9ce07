package buffer

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestChainKeepsBytesInOrder(t *testing.T) {
	for seed := range uint64(30) {
		random, noise := rand.New(rand.NewPCG(seed, 0)), rand.NewChaCha8([32]byte{byte(seed)})
		var pool Pool
		var chain Chain
		var model, pinned []byte
		for range 300 {
			switch head := chain.Head(); {
			case head == nil || random.IntN(2) == 0:
				b := make([]byte, random.IntN(1<<random.IntN(20)))
				_, _ = noise.Read(b)
				chain.Append(&pool, b, false)
				model = append(model, b...)
			case !head.Pinned:
				head.Pinned, pinned = true, head.Bytes()
			default:
				if &pinned[0] != &head.Bytes()[0] || !bytes.HasPrefix(model, pinned) {
					t.Fatalf("seed %d: a pinned chunk moved or changed", seed)
				}
				n := min(len(pinned), 1+random.IntN(2*len(pinned)))
				head.Pinned, model = false, model[n:]
				if head.Consume(n); head.Len() == 0 {
					pool.Put(chain.Pop())
				}
			}
			if chain.Cap() != pool.Lent() || pool.Lent() > 4*len(model)+3*MaxChunk {
				t.Fatalf("seed %d: %d bytes take %d, and the pool has lent %d", seed, len(model), chain.Cap(), pool.Lent())
			}
		}
		chain.Discard(&pool)
		if pool.Put(chain.Pop()); pool.Lent() != 0 || pool.cached > cacheBytes {
			t.Fatalf("seed %d: %d bytes are still lent, and %d cached", seed, pool.Lent(), pool.cached)
		}
	}
}

func TestSmallWritesStayInOnePiece(t *testing.T) {
	var pool Pool
	var chain Chain
	for _, where := range []string{"in an empty chain", "behind a send in flight"} {
		for range MaxChunk / 64 {
			chain.Append(&pool, make([]byte, 64), true)
		}
		if chain.Head().Pinned {
			pool.Put(chain.Pop())
		}
		head := chain.Head()
		if head.Len() != MaxChunk || head.Marked != MaxChunk {
			t.Errorf("%s, the head has %d bytes, %d marked", where, head.Len(), head.Marked)
		}
		head.Pinned = true
	}
}

func TestSlidingWindowSeldomMoves(t *testing.T) {
	var pool Pool
	c, moves := pool.Append(nil, make([]byte, 1<<16-1)), 0
	for range 1 << 18 {
		before := &c.Bytes()[0]
		if c = pool.Append(c, []byte{1}); &c.Bytes()[0] != before {
			moves++
		}
		c.Consume(1)
	}
	if moves > 8 {
		t.Errorf("the window moved %d times", moves)
	}
	c.Consume(c.Len() - 1)
	if c = pool.Trim(c); !bytes.Equal(c.Bytes(), []byte{1}) || pool.Lent() > 4096 {
		t.Errorf("after trimming, %v holds %d bytes", c.Bytes(), pool.Lent())
	}
}
