package bench

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/gyre/gyre/fs"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

const (
	offloadCores    = pool.DefaultSize + 1 // for the workers and the loop
	fixtureVariable = "GYRE_BENCH_FILE"
	batchBytes      = 32 << 20 // about the most that a batch of quick jobs handles
)

// offloadSuite times requests. Count is how many are in flight, or for promises and slices how many there are.
var offloadSuite = gather("offload", workJobs, fileJobs, fileStreamJobs, cryptoJobs, zlibJobs, promiseWork, watchWork, busyEcho)

func gather(name string, parts ...suite) suite {
	all := suite{name: name}
	for _, part := range parts {
		all.scenarios = append(all.scenarios, part.scenarios...)
		all.contenders = append(all.contenders, part.contenders...)
	}
	return all
}

// A handOff is work that is done for a loop. It is timed on Gyre and on Node, with four workers each, as a plain Go call on as many
// goroutines as there are requests in flight ("direct"), and on a new goroutine with a channel for the result ("goroutine").
type handOff[T any] struct {
	slow    bool                 // however small its input
	loops   int                  // that share the requests; zero means one
	prepare func(*fixture) error // may be nil
	gyre    func(*reactor.Loop, *fixture, func(T, error))
	direct  func(*fixture) (T, error)
	node    string // starts one request; empty if Node has none
}

// A variant is a scenario of a job.
type variant struct {
	name, about    string
	inFlight, size int
}

// A fixture is what a job works on.
type fixture struct {
	name       string // a file of Size bytes of text
	output     string // a file that is empty at the start of each batch
	size       int
	data       []byte   // only if prepare loads it: a larger heap would make collections rarer
	file       *os.File // likewise
	loopFile   *fs.File
	open       func(*reactor.Loop, func(*fs.File, error)) // gives loopFile
	operations int                                        // in one batch
}

func (f *fixture) load() (err error) {
	f.data, err = os.ReadFile(f.name)
	return err
}

func (j handOff[T]) in(variants ...variant) (s suite) {
	work := variants[0].name
	for _, v := range variants {
		s.scenarios = append(s.scenarios, scenario{name: v.name, about: v.about, work: work,
			params: Params{Count: v.inFlight, Size: v.size, Cores: offloadCores}})
	}
	s.contenders = []Contender{{Work: work, Name: "gyre", onGyre: true, Run: j.withFixture(j.onGyre)}}
	if j.node != "" {
		s.contenders = append(s.contenders, Contender{Work: work, Name: "node", Run: j.withFixture(j.onNode)})
	}
	s.contenders = append(s.contenders,
		Contender{Work: work, Name: "direct", Run: j.withFixture(j.directly)},
		Contender{Work: work, Name: "goroutine", Run: j.withFixture(j.onGoroutines)})
	return s
}

func (j handOff[T]) withFixture(run func(*Trial, *fixture) error) func(*Trial) error {
	return func(t *Trial) error {
		dir, err := os.MkdirTemp("", "gyre-bench")
		if err != nil {
			return err
		}
		defer os.RemoveAll(dir)
		f := &fixture{name: filepath.Join(dir, "file"), output: filepath.Join(dir, "output"), size: t.Size, operations: 4 * t.Count}
		if !j.slow { // so that filling and emptying the pipeline counts for little
			full := min(max(5000, 300*t.Count), min(batchBytes/max(t.Size, 1), 10_000)*min(t.Count, 20))
			f.operations = max(f.operations, int(float64(full)*min(t.Duration.Seconds(), 1))) // a short round must stay short
		}
		err = errors.Join(os.WriteFile(f.name, sampleText(t.Size), 0o600), os.WriteFile(f.output, nil, 0o600),
			os.Setenv(fixtureVariable, f.name), fourWorkers())
		if err == nil && j.prepare != nil {
			err = j.prepare(f)
		}
		if err != nil {
			return err
		}
		defer f.file.Close()
		return run(t, f)
	}
}

func sampleText(size int) (text []byte) {
	const longest = 64 << 20 // past this it repeats, which is quicker to make
	for r := rand.New(rand.NewPCG(1, 2)); len(text) < min(size, longest); {
		text = fmt.Appendf(text, `{"id":%d,"user":"u%d","ok":%v}`+"\n", len(text), r.IntN(5000), r.IntN(9) > 0)
	}
	for len(text) < size {
		text = append(text, text[:min(len(text), size-len(text))]...)
	}
	return text[:size]
}

func fourWorkers() error { return os.Setenv(pool.SizeVariable, "4") }

func (f *fixture) repeat(t *Trial, operations int, batch func() error) error {
	return t.Repeat(operations, func() error { return errors.Join(os.Truncate(f.output, 0), batch()) })
}

func (j handOff[T]) onGyre(t *Trial, f *fixture) error {
	return inGroupOf(max(j.loops, 1), func(loops []*reactor.Loop) error {
		if f.open != nil {
			if err := keepInFlight(loops[0], 1, once, func(done func(*fs.File, error)) {
				f.open(loops[0], func(file *fs.File, err error) { f.loopFile = file; done(file, err) })
			}); err != nil {
				return err
			}
		}
		width, each := max(t.Count/len(loops), 1), f.operations/len(loops)
		return f.repeat(t, each*len(loops), func() error {
			results := make(chan error, len(loops))
			for _, l := range loops {
				left := each - width
				go func() {
					results <- keepInFlight(l, width, func() bool { left--; return left >= 0 }, func(done func(T, error)) { j.gyre(l, f, done) })
				}()
			}
			var err error
			for range loops {
				err = errors.Join(err, <-results)
			}
			return err
		})
	})
}

func (j handOff[T]) directly(t *Trial, f *fixture) error {
	each := f.operations / t.Count
	return f.repeat(t, each*t.Count, func() error {
		return inGoroutines(t.Count, each, func() error {
			_, err := j.direct(f)
			return err
		})
	})
}

func (j handOff[T]) onGoroutines(t *Trial, f *fixture) error {
	type result struct {
		value T
		err   error
	}
	owners := max(j.loops, 1)
	width, each := max(t.Count/owners, 1), f.operations/owners
	return f.repeat(t, each*owners, func() error {
		return inGoroutines(owners, 1, func() (failure error) {
			results := make(chan result, width)
			run := func() {
				value, err := j.direct(f)
				results <- result{value, err}
			}
			for i := range each + width {
				if i >= width {
					if r := <-results; r.err != nil {
						failure = r.err
					}
				}
				if i < each {
					go run()
				}
			}
			return failure
		})
	})
}

// inGoroutines has width goroutines each do a job so many times, or until it fails.
func inGoroutines(width, times int, job func() error) error {
	var wg sync.WaitGroup
	errs := make([]error, width)
	for i := range errs {
		wg.Go(func() {
			for n := 0; n < times && errs[i] == nil; n++ {
				if err := job(); err != nil {
					errs[i] = err
				}
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func (j handOff[T]) onNode(t *Trial, f *fixture) error {
	return runNode(fmt.Sprintf(nodeInFlight, fixtureVariable, f.operations, j.node))(t)
}

const nodeInFlight = `
const fs = require("fs"), zlib = require("zlib"), crypto = require("crypto"), dns = require("dns"), stream = require("stream");
const name = process.env.%s, output = require("path").join(name, "..", "output"), operations = %d;
const data = fs.statSync(name).isFile() && fs.readFileSync(name), room = Buffer.alloc(params.size_bytes || 0);
const input = data && fs.openSync(name), log = fs.openSync(output, "a");
function feed(to, size, each) {
  let at = 0;
  const more = () => {
    while (at < data.length) {
      const room = to.write(data.subarray(at, at += size));
      if (each) return each(more);
      if (!room) return;
    }
    to.end();
  };
  if (!each) to.on("drain", more);
  more();
  return to;
}
let left, live, finish;
const start = () => { %s };
function done(error) {
  if (error) throw error;
  if (left-- > 0) start(); else if (--live === 0) finish();
}
repeat(operations, () => new Promise(resolve => {
  fs.truncateSync(output);
  live = params.count, left = operations - live, finish = resolve;
  for (let i = 0; i < params.count; i++) start();
}));`
