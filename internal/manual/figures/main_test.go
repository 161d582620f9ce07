package main

import (
	"slices"
	"testing"
)

func TestChartAndREADMEAreFresh(t *testing.T) {
	const root = "../../.."
	files, err := generate(root)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range files {
		if got, err := read(root, name); got != want {
			t.Errorf("%s does not match docs/benchmarks.md (%v): go run ./internal/manual/figures", name, err)
		}
	}
}

func TestFiguresAreReadFromTheirRow(t *testing.T) {
	const page = "| Work | Scenario | Gyre | Beside net/http | Others |\n|---|---|---|---|---|\n" +
		"| 64 B | `web-10k` | 1/s | 1× | 1× net |\n" +
		"| 64 B | `web` | 2.5 M/s | **0.5×** | 0.9 of the floor; 2× gnet, 1.25× net |\n\n" +
		"| Memory | Scenario | Gyre | Others |\n|---|---|---|---|\n" +
		"| idle | `memory` | 1,000 B | gnet 3 ms, net 1.5 KiB, 2× nbio |\n"
	for _, c := range []struct {
		scenario string
		rivals   []string
		want     []figure // nil for an error
	}{
		{"web", []string{"net/http", "net"}, []figure{{"Gyre", "2.5 M/s", 2.5e6}, {"net/http", "0.5×", 5e6}, {"net", "1.25×", 2e6}}},
		{"memory", []string{"net"}, []figure{{"Gyre", "1,000 B", 1000}, {"net", "1.5 KiB", 1536}}},
		{"memory", []string{"gnet"}, nil},
		{"memory", []string{"nbio"}, nil},
		{"memory", []string{"fasthttp"}, nil},
		{"absent", nil, nil},
	} {
		if got, err := findFigures(page, c.scenario, c.rivals); !slices.Equal(got, c.want) || (err != nil) != (c.want == nil) {
			t.Errorf("%s beside %v: got %v and %v, want %v", c.scenario, c.rivals, got, err, c.want)
		}
	}
}
