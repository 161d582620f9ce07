// Package monitor serves a group's health as JSON, and as a live page that needs no outside assets.
//
//	m := monitor.New(g)
//	router.Handle("GET /metrics/loop", m.Metrics)
//	router.Handle("GET /status", monitor.Page("/metrics/loop"))
//
// The handlers check no credentials: on a public address, put them behind middleware that does.
package monitor

import (
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gyre/gyre/handles"
	"github.com/gyre/gyre/httpd"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
)

const (
	tick = time.Second
	// ticksPerReset is how often the older of a loop's two histograms starts again.
	ticksPerReset = 5
)

// A Monitor keeps recent figures for each loop of a group. Reading them changes nothing, so any number of
// readers may share one. Any goroutine may call its methods, even while a loop is stuck.
type Monitor struct {
	group   *reactor.Group
	watches []*watch
}

// A watch has two histograms that are reset in turn, so that one always covers at least a whole period.
type watch struct {
	loop   *reactor.Loop
	delays [2]*reactor.DelayMonitor
	window atomic.Pointer[window]
}

// A window says where a loop's recent figures start.
type window struct {
	ticks        int
	at           time.Time
	older, newer reactor.Stats
}

// New starts watching g until it shuts down, which wakes each loop a hundred times a second. Any goroutine may call it.
func New(g *reactor.Group) *Monitor {
	m := &Monitor{group: g}
	for _, l := range g.Loops() {
		w := &watch{loop: l, delays: [2]*reactor.DelayMonitor{l.MonitorDelay(0), l.MonitorDelay(0)}}
		stats := l.Stats()
		w.window.Store(&window{at: time.Now(), older: stats, newer: stats})
		m.watches = append(m.watches, w)
	}
	// A loop refuses only if it has closed, or is so far behind that reporting it as stuck is right.
	_ = g.Each(func(l *reactor.Loop) { handles.SetInterval(l, tick, m.watches[l.Index()].slide).Unref() })
	return m
}

func (w *watch) slide() {
	last := w.window.Load()
	next := &window{ticks: last.ticks + 1, at: time.Now(), older: last.newer, newer: w.loop.Stats()}
	w.window.Store(next)
	if next.ticks%ticksPerReset == 0 {
		w.olderDelays(last).Reset()
	}
}

func (w *watch) olderDelays(at *window) *reactor.DelayMonitor {
	return w.delays[at.ticks/ticksPerReset%2]
}

// A Report is what [Monitor.Metrics] sends.
type Report struct {
	Backend string       `json:"backend"`
	Loops   []LoopReport `json:"loops"`
	// Pool is [pool.Shared], and Waiting is [pool.Waiting].
	Pool    PoolReport `json:"pool"`
	Waiting PoolReport `json:"waiting"`
}

// A LoopReport describes one loop. Its counters are those of [reactor.Stats].
type LoopReport struct {
	Index int `json:"index"`
	// Utilization is the busy share, from 0 to 1, of the last one to two seconds.
	Utilization float64 `json:"utilization"`
	// Delay is how late a timer ran in the last five to ten seconds. Its Max includes a stall that has not ended.
	Delay         Delay `json:"delay"`
	Connections   int64 `json:"connections"`
	BufferedBytes int64 `json:"bufferedBytes"`
	BytesRead     int64 `json:"bytesRead"`
	BytesWritten  int64 `json:"bytesWritten"`
	Stalls        int64 `json:"stalls"`
	Panics        int64 `json:"panics"`
}

// Delay summarises how long events had to wait for a loop.
type Delay struct {
	P50 time.Duration `json:"p50Ns"`
	P99 time.Duration `json:"p99Ns"`
	Max time.Duration `json:"maxNs"`
}

// A PoolReport is a pool's figures for each kind of job, with the sums that most readers want.
type PoolReport struct {
	Queued    int    `json:"queued"`
	Running   int    `json:"running"`
	Completed uint64 `json:"completed"`
	Refused   uint64 `json:"refused"`
	pool.Stats
}

// Report returns the current figures. It fails only if the shared pool's size is set wrongly.
func (m *Monitor) Report() (Report, error) {
	shared, err := pool.Shared()
	if err != nil {
		return Report{}, err
	}
	report := Report{Backend: m.group.Plan().Backend, Pool: describePool(shared), Waiting: describePool(pool.Waiting())}
	for _, w := range m.watches {
		report.Loops = append(report.Loops, w.describe())
	}
	return report, nil
}

func (w *watch) describe() LoopReport {
	window := w.window.Load()
	stats, delays := w.loop.Stats(), w.olderDelays(window)
	overdue := time.Since(window.at) - tick
	return LoopReport{
		Index:         w.loop.Index(),
		Utilization:   stats.Since(window.older).Utilization(),
		Delay:         Delay{delays.Percentile(50), delays.Percentile(99), max(delays.Max(), overdue)},
		Connections:   stats.Connections,
		BufferedBytes: stats.BufferedBytes,
		BytesRead:     stats.BytesRead,
		BytesWritten:  stats.BytesWritten,
		Stalls:        stats.Stalls,
		Panics:        stats.Panics,
	}
}

func describePool(p *pool.Pool) PoolReport {
	stats := p.Stats()
	total := stats.Total()
	return PoolReport{total.Queued, total.Running, total.Completed, total.Refused, stats}
}

// Metrics is the handler that answers with a [Report] in JSON.
func (m *Monitor) Metrics(w httpd.Response, _ httpd.Request) {
	w.SetHeader("Cache-Control", "no-store")
	if report, err := m.Report(); err != nil {
		w.Text(http.StatusInternalServerError, err.Error()+"\n")
	} else {
		w.JSON(http.StatusOK, report)
	}
}
