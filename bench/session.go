package bench

import (
	"fmt"
	"maps"
	"slices"
	"time"
)

// The names of the figures that the harness itself reads.
const (
	throughput    = "requests"
	cpuPerRequest = "CPU/req"
	medianLatency = "p50"
	tailLatency   = "p99"
	serverBusy    = "server busy"
	clientBusy    = "client busy"
	sendLag       = "send lag p99"
	handshakeRate = "handshakes"
	timePerOp     = "time/op"
)

const (
	warmUpShare    = 5 // the warm-up lasts this fraction of a round
	settleTime     = 50 * time.Millisecond
	longestSilence = 5 * time.Second
	idleTime       = 200 * time.Millisecond
	// The memory slope starts at this fraction of the connections: 2,000 of 18,000.
	slopeStartShare = 9
	// Memory is read once a burst of traffic adds less than steadyGrowthBytes, or after maxBursts.
	steadyGrowthBytes = 64 << 10
	maxBursts         = 12
)

// A session is one round of a server under load. After a step fails, the rest do nothing.
type session struct {
	scenario
	server *process // nil if the server is not the harness's own
	load   *process
	err    error
}

func (s *session) order(o order) loadReading {
	var a answer
	if s.err == nil {
		a, s.err = s.load.ask(o)
	}
	return a.Load
}

func (s *session) readServer() serverReading {
	if s.err != nil || s.server == nil {
		return serverReading{}
	}
	a, err := s.server.ask(order{Verb: verbRead})
	if err != nil {
		s.err = fmt.Errorf("server: %w", err)
	}
	return a.Server
}

func (s *session) wait(d time.Duration) {
	if s.err == nil {
		time.Sleep(d)
	}
}

func (s *session) measure() ([]figure, error) {
	_, s.err = s.load.await(answerTimeout)
	if s.memory {
		return s.measureMemory()
	}
	return s.measureSpeed()
}

func (s *session) measureSpeed() ([]figure, error) {
	s.order(order{verbConnect, s.params.Connections})
	s.order(order{Verb: verbStart})
	s.wait(s.params.Duration / warmUpShare)
	before, after, load := s.observe()
	s.order(order{Verb: verbStop})
	if s.err != nil {
		return nil, s.err
	}

	figures := []figure{{throughput, "/s", load.Rate}}
	latency := []figure{{medianLatency, "ns", load.P50}, {tailLatency, "ns", load.P99}, {"p99.9", "ns", load.P999}}
	if s.server == nil {
		figures = append(figures, latency...)
	} else {
		// The two processes are read moments apart, so each figure is a rate on its own process's clock.
		window := after.Uptime - before.Uptime
		requests, cpu := load.Rate*window.Seconds(), float64(after.CPU-before.CPU)
		figures = append(append(figures, figure{cpuPerRequest, "ns", cpu / requests}), latency...)
		figures = append(figures,
			figure{"allocs/req", "", float64(after.Allocations-before.Allocations) / requests},
			figure{serverBusy, "%", 100 * cpu / float64(window) / float64(s.params.Cores)})
		for _, name := range slices.Sorted(maps.Keys(after.Counters)) {
			figures = append(figures, figure{name, "", (after.Counters[name] - before.Counters[name]) / requests})
		}
	}
	if s.storm > 0 {
		figures = append(figures, figure{handshakeRate, "/s", load.StormRate})
	}
	if s.params.Rate == 0 {
		figures = append(figures, figure{clientBusy, "%", 100 * load.Utilisation})
	} else {
		figures = append(figures, figure{sendLag, "ns", load.LagP99})
	}
	if s.idle && s.server != nil {
		figures = append(figures, s.measureIdle())
	}
	return figures, s.err
}

// observe watches the traffic for a round, or for longer if a round is too short to hold a reply.
func (s *session) observe() (before, after serverReading, load loadReading) {
	for length := s.params.Duration; s.err == nil && load.Rate == 0; length *= 2 {
		before = s.readServer()
		s.order(order{Verb: verbRead})
		s.wait(length)
		load = s.order(order{Verb: verbRead})
		after = s.readServer()
		if s.err == nil && load.Rate == 0 && length >= longestSilence {
			s.err = fmt.Errorf("no reply came in %v", length)
		}
	}
	return before, after, load
}

func (s *session) measureIdle() figure {
	s.wait(settleTime)
	before := s.readServer()
	s.wait(idleTime)
	after := s.readServer()
	return figure{"idle CPU", "%", 100 * float64(after.CPU-before.CPU) / float64(after.Uptime-before.Uptime)}
}

// measureMemory takes the slope between two numbers of connections, which leaves out what a
// server needs in any case. No collection is forced: garbage occupies memory too.
func (s *session) measureMemory() ([]figure, error) {
	residentAfterTraffic := func(connections int) (atOnce, rested float64) {
		s.order(order{verbConnect, connections})
		// Fixed buffers become resident only as traffic touches them, and would pass for slope.
		var last, resident int64
		for range maxBursts {
			s.order(order{Verb: verbStart})
			s.wait(s.params.Duration / 4)
			s.order(order{Verb: verbStop})
			s.wait(settleTime)
			if last, resident = resident, s.readServer().ResidentBytes; resident-last < steadyGrowthBytes {
				break
			}
		}
		s.wait(s.rest)
		return float64(resident), float64(s.readServer().ResidentBytes)
	}
	many := s.params.Connections
	few := max(1, many/slopeStartShare)
	low, restedLow := residentAfterTraffic(few)
	high, restedHigh := residentAfterTraffic(many)
	slope := (high - low) / float64(many-few)
	figures := []figure{{"memory/conn", "B", slope}}
	if s.rest > 0 {
		figures = append(figures, figure{"when idle", "B", (restedHigh - restedLow) / float64(many-few)})
	}
	return append(figures,
		figure{"fixed", "B", low - slope*float64(few)},
		figure{"resident at " + formatCount(few), "B", low},
		figure{"resident at " + formatCount(many), "B", high},
	), s.err
}
