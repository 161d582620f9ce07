package bench

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/gyre/gyre/internal/cli"
)

// suites is everything built in, in the order of the report.
var suites = []suite{
	httpSuite,
	echoSuite,
	framingSuite,
	tlsSuite,
	proxySuite,
	connSuite,
	referenceSuite,
	localSuite,
	childSuite,
	udpSuite,
	timerSuite,
	chainSuite,
	actorSuite,
	poolSuite,
	offloadSuite,
}

// defaultScenarios are the tour, which runs when none is named. Together they take well under a minute.
var defaultScenarios = []string{"http", "http-pipeline", "http-memory", "echo", "roundtrip"}

// A suite is a family of scenarios with their built-in contenders, Gyre's first.
type suite struct {
	name       string // selects all its scenarios
	scenarios  []scenario
	contenders []Contender

	// flags, if set, declares flags. The function that it returns is called once they are
	// parsed, in child processes too. If that yields scenarios, they replace the default ones.
	flags func(*flag.FlagSet) func() (suite, error)
}

// A scenario is one comparison.
type scenario struct {
	name     string
	about    string
	work     string // selects the contenders
	params   Params // defaults, which flags override
	rounds   int    // default; 0 means defaultRounds
	headline string // the figure that ranks the contenders; "" means the first

	// The rest is for servers.
	protocol  protocol
	reconnect bool          // each request has a connection of its own
	storm     int           // TLS handshakes kept under way beside the requests
	memory    bool          // measure memory per connection rather than speed
	rest      time.Duration // of silence, after which memory is read again
	idle      bool          // also measure the server's CPU once the traffic has stopped

	// Unless --rate is given, fix the rate at rateShare of the most that contender rateOf serves.
	rateOf    string
	rateShare float64
}

// Params are the settings of one scenario. Those that it has no use for are zero.
type Params struct {
	Connections int           `json:"connections,omitempty"`
	Size        int           `json:"size_bytes,omitempty"` // of one message
	Pipeline    int           `json:"pipeline,omitempty"`   // requests in flight on a connection
	Rate        int           `json:"rate,omitempty"`       // requests a second; 0 is as fast as they are answered
	Count       int           `json:"count,omitempty"`      // of timers, actors or the like
	Cores       int           `json:"cores"`                // that the contender runs on
	Duration    time.Duration `json:"duration_ns"`          // of one round
}

const (
	defaultRounds   = 3
	defaultDuration = time.Second
	tourDuration    = 600 * time.Millisecond
)

// A race is a scenario with its settings and contenders decided.
type race struct {
	scenario
	contenders []Contender
	mayShrink  bool // the user asked for no particular number of connections
	notices    []string
}

// plan turns the command line into races. Child processes call it too, and get the same answer.
func plan(opts *options, rivals []Contender) ([]race, error) {
	chosen, err := choose(opts)
	if err != nil {
		return nil, err
	}
	var races []race
	unmatched := slices.Clone(opts.only)
	for _, s := range chosen {
		if opts.tour {
			s.params.Duration = tourDuration
			if s.memory {
				s.rounds = 2 // opening the connections takes longer than the round
			}
		}
		r := race{scenario: opts.apply(s), mayShrink: opts.Connections == 0}
		for _, c := range contendersFor(s, opts, rivals) {
			matches := func(name string) bool { return strings.EqualFold(name, c.Name) }
			if len(opts.only) == 0 || slices.ContainsFunc(opts.only, matches) {
				r.contenders = append(r.contenders, c.perBackend(opts.backends)...)
			}
			unmatched = slices.DeleteFunc(unmatched, matches)
		}
		if len(r.contenders) > 0 {
			races = append(races, r)
		}
	}
	if len(unmatched) > 0 {
		return nil, cli.Usagef("--only: no contender %q in these scenarios; see --list", unmatched[0])
	}
	return races, nil
}

func choose(opts *options) ([]scenario, error) {
	var chosen []scenario
	for _, s := range opts.fromFlags {
		chosen = append(chosen, s.scenarios...)
	}
	names := opts.scenarios
	if opts.tour {
		names = defaultScenarios
	}
	for _, name := range names {
		found := false
		for _, family := range suites {
			for _, s := range family.scenarios {
				if !slices.Contains([]string{s.name, family.name, "all"}, fold(name)) {
					continue
				}
				found = true
				if !slices.ContainsFunc(chosen, func(other scenario) bool { return other.name == s.name }) {
					chosen = append(chosen, s)
				}
			}
		}
		if !found {
			return nil, cli.Usagef("unknown scenario %q; see --list", name)
		}
	}
	return chosen, nil
}

func contendersFor(s scenario, opts *options, rivals []Contender) []Contender {
	var all []Contender
	for _, family := range slices.Concat(suites, opts.fromFlags) {
		all = append(all, family.contenders...)
	}
	return slices.DeleteFunc(append(all, rivals...), func(c Contender) bool { return c.Work != s.work })
}

func (c Contender) perBackend(backends []string) []Contender {
	if !c.onGyre || len(backends) == 0 {
		return []Contender{c}
	}
	copies := make([]Contender, len(backends))
	for i, backend := range backends {
		copies[i] = c
		copies[i].backend = backend
	}
	return copies
}

func (c Contender) label() string {
	if c.backend == "" {
		return c.Name
	}
	return c.Name + "/" + c.backend
}

// apply lays the flags over a scenario's defaults, leaving out those that it has no use for.
func (o *options) apply(s scenario) scenario {
	p := &s.params
	if s.protocol != nil {
		p.Connections = cmp.Or(o.Connections, p.Connections, 1)
		p.Pipeline = cmp.Or(o.Pipeline, p.Pipeline, 1)
		if s.reconnect {
			p.Pipeline = 1
		}
		if !s.reconnect && !s.memory {
			p.Rate = cmp.Or(o.Rate, p.Rate)
		}
	}
	if p.Size != 0 {
		p.Size = cmp.Or(o.Size, p.Size)
	}
	if p.Count != 0 {
		p.Count = cmp.Or(o.Count, p.Count)
	}
	p.Cores = cmp.Or(o.Cores, p.Cores, 1)
	p.Duration = cmp.Or(o.Duration, p.Duration, defaultDuration)
	s.rounds = cmp.Or(o.rounds, s.rounds, defaultRounds)
	return s
}

func listScenarios(out io.Writer, opts *options, rivals []Contender) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, family := range suites {
		fmt.Fprintf(w, "%s:\n", family.name)
		for _, s := range family.scenarios {
			var names []string
			for _, c := range contendersFor(s, opts, rivals) {
				names = append(names, c.Name)
			}
			fmt.Fprintf(w, "  %s\t%s\t%s\n", s.name, s.about, strings.Join(names, ", "))
		}
	}
	fmt.Fprintf(w, "\nName scenarios, families or \"all\". The default is: %s\n", strings.Join(defaultScenarios, " "))
	return w.Flush()
}
