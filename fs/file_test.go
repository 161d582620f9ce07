package fs_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/requests"
)

func (t rig) open(name string, flag int) *fs.File {
	t.Helper()
	return must(t, func(done func(*fs.File, error)) { fs.OpenFile(t.l, name, flag, 0o600, done) })
}

func (t rig) create(name string) *fs.File {
	t.Helper()
	return must(t, func(done func(*fs.File, error)) { fs.Create(t.l, name, done) })
}

func (t rig) poolSize(n int) {
	p, err := pool.Shared()
	t.Must(err)
	before := p.Size()
	t.Must(p.SetSize(n))
	t.Cleanup(func() { t.Must(p.SetSize(before)) })
}

func TestFileOperations(t *testing.T) {
	each(t, func(t rig) {
		f, when := t.create("f"), time.Unix(1_600_000_000, 123_456_000)
		f.Writev([][]byte{[]byte("one "), nil, []byte("two ")}, nil)
		f.WritevAt([][]byte{[]byte("O"), []byte("N")}, 0, nil)
		f.Write([]byte("three!!"), nil)
		f.Truncate(13, nil)
		f.Datasync(nil)
		f.Sync(nil)
		f.Chmod(0o666, nil)
		f.Chtimes(time.Time{}, when, nil)
		if info := must(t, func(done func(fs.FileInfo, error)) { f.Stat(done) }); info.Size() != 13 || !info.ModTime().Equal(when) || info.Mode() != 0o666 {
			t.Error(info.Size(), info.ModTime(), info.Mode())
		}
		a, b := make([]byte, 3), make([]byte, 20)
		f.SetPosition(4, io.SeekStart, nil)
		if n := must(t, func(done func(int, error)) { f.Readv([][]byte{a, b}, done) }); n != 9 || string(a)+string(b[:6]) != "two three" {
			t.Errorf("%d %q %q", n, a, b)
		}
		_, err := get(t, func(done func(int, error)) { f.Read(a, done) })
		t.WantError(err, io.EOF)
		if n, err := get(t, func(done func(int, error)) { f.ReadvAt([][]byte{a, b}, 0, done) }); n != 13 || !errors.Is(err, io.EOF) || string(a) != "ONe" {
			t.Errorf("%d %v %q", n, err, a)
		}
		t.do(func(done func(error)) { f.Close(done) })
		_, err = get(t, func(done func(int, error)) { f.Write(a, done) })
		t.WantError(err, fs.ErrClosed)
		t.WantError(t.try(func(done func(error)) { f.Close(done) }), fs.ErrClosed)
	})
}

// Random operations, all asked for at once, must act as if made one by one.
func TestFileKeepsOrderAtAnyPoolSize(t *testing.T) {
	each(t, func(t rig) {
		for _, size := range []int{1, 4, 32} {
			t.poolSize(size)
			f, r, calls := t.create("f"), rand.New(rand.NewPCG(uint64(size), 1)), 0
			f.Write([]byte("start"), nil)
			model := []byte("start")
			const operations = 400
			for i := range operations {
				at, text := r.IntN(len(model)), fmt.Sprint(i)
				switch r.IntN(4) {
				case 0:
					if !f.Write([]byte(text), func(int, error) { calls++ }).Cancel() {
						model = append(model, text...)
					}
				case 1:
					f.Write([]byte(text), func(_ int, err error) { calls++; t.WantError(err, nil) })
					model = append(model, text...)
				case 2:
					model[at] = byte(i)
					f.WriteAt(model[at:at+1], int64(at), func(int, error) { calls++ })
				default:
					want, got := string(model[at:]), make([]byte, len(model)-at)
					f.ReadAt(got, int64(at), func(_ int, err error) {
						if calls++; err != nil || string(got) != want {
							t.Errorf("size %d, operation %d read the wrong bytes (%v)", size, i, err)
						}
					})
				}
			}
			f.Close(func(err error) {
				if err != nil || calls != operations {
					t.Errorf("closed after %d operations: %v", calls, err)
				}
			})
			t.Must(t.l.Run())
			t.holds("f", string(model))
		}
	})
}

func TestFileQueueIsBounded(t *testing.T) {
	each(t, func(t rig) {
		f := t.create("f")
		var cancelled, refused int
		count := func(_ int, err error) {
			if errors.Is(err, pool.ErrQueueFull) {
				refused++
			} else if errors.Is(err, context.Canceled) {
				cancelled++
			}
		}
		t.inScope(func() {
			for range 1 + pool.DefaultQueueLimit + 5 {
				f.Read(nil, count)
			}
		})()
		t.Must(t.l.Run())
		if cancelled != 1+pool.DefaultQueueLimit+5 {
			t.Errorf("%d cancelled", cancelled)
		}
		f.Read(nil, nil)
		for range pool.DefaultQueueLimit {
			defer f.Read(nil, nil).Cancel()
		}
		f.Read(nil, count)
		t.Must(t.l.RunOnce())
		if refused != 1 {
			t.Errorf("%d refused", refused)
		}
	})
}

func TestSendfile(t *testing.T) {
	each(t, func(t rig) {
		data := string(looptest.Noise(2, 1<<20))
		t.put("src", []byte(data))
		for _, flag := range []int{os.O_TRUNC, os.O_TRUNC | os.O_APPEND} {
			src, dst := t.open("src", os.O_RDONLY), t.open("dst", os.O_RDWR|os.O_CREATE|flag)
			var sent []int64
			count := func(n int64, err error) { sent = append(sent, n); t.WantError(err, nil) }
			dst.Write([]byte("<"), nil)
			dst.Sendfile(src, 10, 100, count)
			dst.Sendfile(src, 1000, -1, count)
			dst.Sendfile(src, 2<<20, 5, count)
			dst.Sendfile(dst, 0, -1, count)
			src.Close(nil)
			t.do(func(done func(error)) { dst.Close(done) })
			want := "<" + data[10:110] + data[1000:]
			t.holds("dst", want+want)
			if fmt.Sprint(sent) != fmt.Sprint([]int{100, len(data) - 1000, 0, len(want)}) {
				t.Error(sent)
			}
		}
	})
}

func TestReadDirInBatches(t *testing.T) {
	each(t, func(t rig) {
		for i := range 25 {
			t.put(fmt.Sprint(i), nil)
		}
		dir, seen := t.open(".", os.O_RDONLY), map[string]bool{}
		for _, want := range []int{10, 10, 5, 0} {
			batch, err := get(t, func(done func([]fs.DirEntry, error)) { dir.ReadDir(10, done) })
			if len(batch) != want || errors.Is(err, io.EOF) != (want == 0) {
				t.Error(batch, err)
			}
			for _, entry := range batch {
				seen[entry.Name()] = true
			}
		}
		if len(seen) != 25 {
			t.Error(seen)
		}
	})
}

func TestFileClosesWithItsScopeAfterItsWrites(t *testing.T) {
	each(t, func(t rig) {
		var f *fs.File
		var end func()
		end = t.inScope(func() {
			fs.Create(t.l, "f", func(opened *fs.File, _ error) {
				f = opened
				for range 200 {
					f.Write([]byte("ab"), nil)
				}
				end()
			})
		})
		t.Must(t.l.Run())
		t.holds("f", strings.Repeat("ab", 200))
		t.WantError(t.try(func(done func(error)) { f.Sync(done) }), fs.ErrClosed)
	})
}

func TestWritesOutlastTheDrain(t *testing.T) {
	each(t, func(t rig) {
		t.Options.DrainTimeout = time.Nanosecond
		t.l = t.Loop()
		f := t.create("f")
		for range 2000 {
			f.Write([]byte("ab"), nil)
		}
		t.Must(t.l.Close())
		t.holds("f", strings.Repeat("ab", 2000))
	})
}

func TestQueuedWritesShareJobsAndStillCancelOneByOne(t *testing.T) {
	each(t, func(t rig) {
		p, err := pool.Shared()
		t.Must(err)
		const writes = 1000
		f, r, before := t.create("f"), rand.New(rand.NewPCG(1, 2)), p.Stats().Total().Completed
		var pending [writes]requests.Request
		var withdrawn [writes]bool
		calls := 0
		for i := range pending {
			pending[i] = f.Write(fmt.Appendln(nil, i), func(_ int, err error) {
				if calls++; withdrawn[i] != errors.Is(err, context.Canceled) {
					t.Errorf("write %d: %v", i, err)
				}
				if later := i + 1 + r.IntN(100); later < writes && i%3 == 0 && pending[later].Cancel() {
					withdrawn[later] = true
				}
			})
		}
		f.Close(nil)
		t.Must(t.l.Run())
		var want []byte
		for i, gone := range withdrawn {
			if !gone {
				want = fmt.Appendln(want, i)
			}
		}
		t.holds("f", string(want))
		if jobs := p.Stats().Total().Completed - before; calls != writes || jobs > writes/10 {
			t.Errorf("%d callbacks from %d jobs", calls, jobs)
		}
	})
}

func TestReadAtSeesTheWritesBeforeIt(t *testing.T) {
	each(t, func(t rig) {
		t.put("f", []byte("old"))
		f, b := t.open("f", os.O_RDWR), make([]byte, 3)
		read := func(offset int64) string {
			n, err := get(t, func(done func(int, error)) { f.ReadAt(b, offset, done) })
			return fmt.Sprint(string(b[:n]), " ", err)
		}
		first := read(0)
		f.Sync(nil)
		f.WriteAt([]byte("new"), 0, nil)
		if got := fmt.Sprint(first, ", ", read(0), ", ", read(1), ", ", read(0)); got != "old <nil>, new <nil>, ew EOF, new <nil>" {
			t.Error(got)
		}
		f.Close(nil)
		_, err := get(t, func(done func(int, error)) { f.ReadAt(b, 0, done) })
		t.WantError(err, fs.ErrClosed)
	})
}

func TestReadFileShowsNoMemoryBeyondTheFile(t *testing.T) {
	each(t, func(t rig) {
		t.put("f", make([]byte, 100_001))
		if data := must(t, func(done func([]byte, error)) { fs.ReadFile(t.l, "f", done) }); len(data) != 100_001 || cap(data) != len(data) {
			t.Error(len(data), cap(data))
		}
	})
}
