package chance

import (
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// KeptLines is how many of its latest entries a trace can show. Its digest covers them all.
const KeptLines = 1 << 14

// Trace is the record of a run. Entries are put into words only when asked for.
type Trace struct {
	kept   []entry // a ring
	count  int
	digest uint64
}

type entry struct {
	at           time.Duration
	what         string
	socket, size int32
	sum          uint32
}

// Note adds a line of text.
func (t *Trace) Note(at time.Duration, text string) { t.Record(at, 0, text, nil) }

// Record adds what a socket did, and with which bytes.
func (t *Trace) Record(at time.Duration, socket int, what string, b []byte) {
	e := entry{at, what, int32(socket), int32(len(b)), crc32.ChecksumIEEE(b)}
	for _, word := range [...]uint64{uint64(at), uint64(socket), uint64(e.size), uint64(e.sum)} {
		t.mix(word)
	}
	for i := range len(what) {
		t.mix(uint64(what[i]))
	}
	if len(t.kept) < KeptLines {
		t.kept = append(t.kept, e)
	} else {
		t.kept[t.count%KeptLines] = e
	}
	t.count++
}

func (t *Trace) mix(word uint64) {
	t.digest = (t.digest ^ word) * 0x9e3779b97f4a7c15
	t.digest ^= t.digest >> 29
}

// Tail returns up to so many of the latest entries, and then a line with the digest.
func (t *Trace) Tail(lines int) string {
	var text strings.Builder
	for i := t.count - min(lines, len(t.kept)); i < t.count; i++ {
		e := t.kept[i%KeptLines]
		fmt.Fprintf(&text, "%.6f ", e.at.Seconds())
		if e.socket != 0 {
			fmt.Fprintf(&text, "socket %d ", e.socket)
		}
		text.WriteString(e.what)
		if e.size > 0 {
			fmt.Fprintf(&text, " %d bytes, crc %08x", e.size, e.sum)
		}
		text.WriteByte('\n')
	}
	fmt.Fprintf(&text, "%d events, digest %016x\n", t.count, t.digest)
	return text.String()
}
