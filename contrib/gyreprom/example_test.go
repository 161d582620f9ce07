package gyreprom_test

import (
	"context"
	"fmt"
	"log"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gyre/gyre/contrib/gyreprom"
	"github.com/gyre/gyre/reactor"
)

func ExampleNewCollector() {
	err := reactor.Options{Loops: 2}.Run(context.Background(), func(g *reactor.Group) error {
		defer g.Shutdown()
		registry := prometheus.NewRegistry()
		registry.MustRegister(gyreprom.NewCollector(g))
		families, err := registry.Gather()
		for _, family := range families {
			if family.GetName() == "gyre_connections" {
				for _, m := range family.GetMetric() {
					fmt.Println("loop", m.GetLabel()[0].GetValue(), "has", m.GetGauge().GetValue())
				}
			}
		}
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
	// Output:
	// loop 0 has 0
	// loop 1 has 0
}
