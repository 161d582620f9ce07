package bench

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/gyre/gyre/internal/cli"
	"github.com/gyre/gyre/internal/procinfo"
	"github.com/gyre/gyre/reactor"
)

const (
	// spareDescriptors is what a process needs besides its connections.
	spareDescriptors = 100
	maxBytesInFlight = 2 << 30
)

// A harness runs races.
type harness struct {
	args       []string
	races      []race
	cpus       []cpu
	backend    string // what Gyre runs on unless --backend says otherwise
	profileDir string
	progress   io.Writer
}

// newHarness refuses, before anything is measured, what this machine cannot run.
func newHarness(args []string, opts *options, races []race, progress io.Writer) (*harness, error) {
	cpus, err := usableCPUs()
	if err != nil {
		return nil, err
	}
	if opts.Cores > len(cpus) {
		return nil, cli.Usagef("--cores %d: this process may use only %d", opts.Cores, len(cpus))
	}
	for _, backend := range opts.backends {
		if _, err := (reactor.Options{Backend: backend}).Plan(); err != nil {
			return nil, err
		}
	}
	chosen, err := reactor.Options{}.Plan()
	if err != nil {
		return nil, err
	}
	for i := range races {
		r := &races[i]
		r.params.Cores = min(r.params.Cores, len(cpus))
		if err := r.fit(procinfo.DescriptorLimit()); err != nil {
			return nil, fmt.Errorf("%s: %w", r.name, err)
		}
	}
	if opts.profileDir != "" {
		if err := os.MkdirAll(opts.profileDir, 0o777); err != nil {
			return nil, err
		}
	}
	return &harness{args, races, cpus, chosen.Backend, opts.profileDir, &lockedWriter{w: progress}}, nil
}

// fit lowers a default number of connections to what the limit allows, and refuses what is left over.
func (r *race) fit(descriptorLimit int) error {
	if room := descriptorLimit - spareDescriptors; r.mayShrink && room > 0 && r.params.Connections > room {
		r.notices = append(r.notices, fmt.Sprintf("The descriptor limit of %d allows only %d of the usual %d connections: raise it (ulimit -n).",
			descriptorLimit, room, r.params.Connections))
		r.params.Connections = room
	}
	p := r.params
	perConnection := int64(p.Size) * int64(p.Pipeline)
	switch {
	case descriptorLimit > 0 && p.Connections+spareDescriptors > descriptorLimit:
		return fmt.Errorf("%d connections need %d descriptors and the limit is %d: raise it (ulimit -n) or lower --connections",
			p.Connections, p.Connections+spareDescriptors, descriptorLimit)
	case perConnection > maxSize:
		return cli.Usagef("--size times --pipeline is over %d MiB", maxSize>>20)
	case perConnection*int64(p.Connections) > maxBytesInFlight:
		return cli.Usagef("--size times --pipeline times --connections is over %d GiB", maxBytesInFlight>>30)
	case r.memory && p.Connections < 2:
		return cli.Usagef("a slope needs at least 2 connections")
	}
	return nil
}

// race runs every round of one race. A contender that fails drops out, and the others go on.
func (h *harness) race(index int) *scenarioResult {
	r := &h.races[index]
	result := newScenarioResult(r)
	if r.protocol != nil {
		serverCPUs, loadCPUs := divideCores(h.cpus, r.params.Cores)
		result.Placement = describeCores(serverCPUs, loadCPUs)
		if r.contenders[0].address != "" {
			result.Placement = "load on " + plural(len(loadCPUs), "core")
		} else if slices.Contains(serverCPUs, loadCPUs[0]) {
			result.Notices = append(result.Notices, "No core was left for the load, so it shared the server's: compare CPU/req only.")
			if r.headline == "" && !r.memory && r.params.Rate == 0 {
				r.headline, result.Headline = cpuPerRequest, cpuPerRequest
			}
		}
	}
	if err := h.calibrate(index); err != nil {
		result.Error = err.Error()
		return result
	}
	result.Params = r.params
	for round := range r.rounds {
		for turn := range r.contenders {
			// Each round starts with another contender, so that none always follows the same one.
			who := (turn + round) % len(r.contenders)
			row := result.Contenders[who]
			if row.Error != "" || row.Skipped != "" {
				continue
			}
			figures, err := h.round(index, who)
			var outcome string
			switch {
			case errors.As(err, new(skipped)):
				row.Skipped, outcome = err.Error(), "skipped"
			case err != nil:
				row.Error, row.Figures, outcome = err.Error(), nil, "failed"
			default:
				row.add(figures)
				f := headlineOf(figures, r.headline)
				outcome = f.Name + " " + formatValue(f.Value, f.Unit)
			}
			fmt.Fprintf(h.progress, "[%d/%d] %s, round %d of %d, %s: %s\n", index+1, len(h.races), r.name, round+1, r.rounds, row.Name, outcome)
		}
	}
	fmt.Fprintln(h.progress)
	result.conclude()
	return result
}

// calibrate fixes the rate of a race that takes it from one contender's maximum.
func (h *harness) calibrate(index int) error {
	r := &h.races[index]
	if r.rateOf == "" || r.params.Rate != 0 {
		return nil
	}
	who := slices.IndexFunc(r.contenders, func(c Contender) bool { return c.Name == r.rateOf })
	if who < 0 {
		return fmt.Errorf("the rate comes from %s: include it, or give --rate", r.rateOf)
	}
	figures, err := h.round(index, who)
	if err != nil {
		return fmt.Errorf("finding the maximum of %s: %w", r.rateOf, err)
	}
	r.params.Rate = max(1, int(r.rateShare*headlineOf(figures, throughput).Value))
	return nil
}

// round measures one contender once, in new processes.
func (h *harness) round(index, who int) ([]figure, error) {
	r := &h.races[index]
	c := r.contenders[who]
	contenderCPUs, loadCPUs := divideCores(h.cpus, r.params.Cores)
	j := job{Args: h.args, Race: index, Contender: who, Params: r.params}
	s := session{scenario: r.scenario}
	address := c.address
	if address == "" {
		if h.profileDir != "" {
			j.ProfilePath = filepath.Join(h.profileDir, url.QueryEscape(r.name+"."+c.label())+".prof")
		}
		contender, err := startProcess(j, contenderCPUs, c.backend, h.progress)
		if err != nil {
			return nil, err
		}
		defer contender.stop()
		// Work in process overruns its duration by a warm-up and a last batch, of any length.
		first, err := contender.await(5*answerTimeout + 2*r.params.Duration)
		if err != nil || r.protocol == nil {
			return first.Figures, err
		}
		s.server, address = contender, first.Address
	}

	j.LoadOn = address
	var err error
	if s.load, err = startProcess(j, loadCPUs, "", h.progress); err != nil {
		return nil, err
	}
	defer s.load.stop()
	return s.measure()
}

// A lockedWriter lets the harness and its children's readers share a writer.
type lockedWriter struct {
	mu sync.Mutex
	w  io.Writer
}

func (l *lockedWriter) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.w.Write(b)
}
