package gyreprom_test

import (
	"context"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/gyre/gyre/actor"
	"github.com/gyre/gyre/contrib/gyreprom"
	"github.com/gyre/gyre/internal/looptest"
	"github.com/gyre/gyre/net"
	"github.com/gyre/gyre/pool"
	"github.com/gyre/gyre/reactor"
	"github.com/gyre/gyre/requests"
)

// scrape sums each metric over its series, but for those of the process's own pools.
func scrape(t *looptest.Env, c prometheus.Collector) map[string]float64 {
	registry := prometheus.NewPedanticRegistry()
	t.Must(registry.Register(c))
	families, err := registry.Gather()
	t.Must(err)
	sums := map[string]float64{}
	for _, family := range families {
		for _, m := range family.Metric {
			if labels := m.String(); !strings.Contains(labels, `"shared"`) && !strings.Contains(labels, `"waiting"`) {
				sums[family.GetName()] += m.GetCounter().GetValue() + m.GetGauge().GetValue()
			}
		}
	}
	return sums
}

func TestFiguresFollowTheGroupEvenWhileALoopIsStuck(t *testing.T) {
	looptest.Each(t, func(t *looptest.Env) {
		own, err := pool.New(pool.Options{Size: 3})
		t.Must(err)
		defer own.Close()
		var listener *net.Listener
		began := time.Now()
		g := t.Start(func(g *reactor.Group) (err error) {
			requests.WorkOn(t.Context(), g.Loops()[0], own, func(context.Context) (int, error) { return 0, nil }, func(int, error) {})
			actor.CountDeadLetters(g, 1)
			listener, err = net.Listen(g, "tcp", "127.0.0.1:0", actor.PerConnection(func(_ *actor.Context[int], s *net.Stream) actor.Handler[int] {
				s.OnLine(net.Lines{}, func([]byte) { s.WriteString("ok") })
				return nil
			}))
			return err
		})
		c := gyreprom.Options{Pools: map[string]*pool.Pool{"own": own}, Delay: g.MonitorDelay(0)}.NewCollector(g.Group)
		conn := t.Dial(listener.Addr())
		t.Send(conn, "hello\n")
		t.Expect(conn, "ok")
		t.Eventually("the counts", func() bool {
			s := g.Stats()
			return s.BytesWritten == 2 && s.DeadLetters == 1 && own.Stats().Total().Completed == 1
		})
		stuck, release := make(chan bool), make(chan bool)
		defer close(release)
		t.Must(g.Loops()[1].Post(func() { stuck <- true; <-release }))
		<-stuck

		got := scrape(t, c)
		for name, want := range map[string]float64{
			"info": 1, "connections": 1, "connections_opened_total": 1, "connection_read_bytes_total": 6, "connection_written_bytes_total": 2,
			"actors": 1, "actor_dead_letters_total": 1, "pool_max_workers": 3, "pool_jobs_completed_total": 1,
		} {
			if got["gyre_"+name] != want {
				t.Errorf("%s is %v, want %v", name, got["gyre_"+name], want)
			}
		}
		if lived := got["gyre_loop_busy_seconds_total"] + got["gyre_loop_idle_seconds_total"]; lived <= 0 || lived > 4*time.Since(began).Seconds() {
			t.Errorf("two loops have lived %v s in %v", lived, time.Since(began))
		}
		if problems, err := testutil.CollectAndLint(c); err != nil || len(problems) > 0 {
			t.Errorf("the linter says %v, %v", problems, err)
		}
	})
}

func TestEveryFigureIsExportedAndDocumented(t *testing.T) {
	manual, err := os.ReadFile("../../docs/prometheus.md")
	if err != nil {
		t.Skip(err) // the module was fetched alone
	}
	looptest.Each(t, func(t *looptest.Env) {
		c := gyreprom.Options{Pools: map[string]*pool.Pool{"a": pool.Waiting()}}.NewCollector(t.Loop())
		got := scrape(t, c)
		for name := range got {
			if !strings.Contains(string(manual), "| `"+name+"` |") {
				t.Errorf("%s is not in the manual", name)
			}
		}
		delete(got, "gyre_info")
		delete(got, "gyre_loop_resources")
		const notFigures = 2 // Kinds and Kind
		want := reflect.TypeFor[reactor.Stats]().NumField() + reflect.TypeFor[pool.Stats]().NumField() + reflect.TypeFor[pool.KindStats]().NumField() - notFigures
		if len(got) != want {
			t.Errorf("%d metrics for %d figures", len(got), want)
		}
	})
}
