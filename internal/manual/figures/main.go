// Command figures redraws docs/figures.svg and rewrites the README's table of figures, both from docs/benchmarks.md.
// Run it from the repository's root:
//
//	go run ./internal/manual/figures
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
)

// A headline is one row of docs/benchmarks.md, and the rivals to show from it.
type headline struct {
	scenario, title string
	rivals          []string
	charted         bool
}

var headlines = []headline{
	{"http", "HTTP, 256 connections", []string{"fasthttp", "net/http"}, true},
	{"http-pipeline", "HTTP, 16 pipelined", []string{"fasthttp", "net/http"}, false},
	{"https", "HTTPS, keep-alive", []string{"fasthttp", "net/http"}, false},
	{"mounted", "An `http.Handler`, mounted", []string{"net/http"}, false},
	{"echo", "TCP echo, 256 connections", []string{"gnet", "Go's net"}, true},
	{"http-memory", "Memory for an idle HTTP connection", []string{"fasthttp", "net/http"}, true},
	{"ring", "One message in a ring of actors", []string{"channels", "Proto.Actor"}, true},
}

const tableHead = "| Work | Gyre | Beside |\n|---|---|---|\n"

func main() {
	log.SetFlags(0)
	files, err := generate(".")
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(name, []byte(text), 0o644))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func read(root, name string) (string, error) {
	b, err := os.ReadFile(filepath.Join(root, name))
	return strings.ReplaceAll(string(b), "\r\n", "\n"), err
}

// generate returns what each file should hold, by its name under root.
func generate(root string) (map[string]string, error) {
	page, err := read(root, "docs/benchmarks.md")
	if err != nil {
		return nil, err
	}
	table := tableHead
	var panels []panel
	for _, h := range headlines {
		figures, err := findFigures(page, h.scenario, h.rivals)
		if err != nil {
			return nil, fmt.Errorf("docs/benchmarks.md: %w", err)
		}
		var beside []string
		for _, f := range figures[1:] {
			beside = append(beside, f.String())
		}
		table += fmt.Sprintf("| %s | %s | %s |\n", h.title, figures[0].text, strings.Join(beside, ", "))
		if h.charted {
			panels = append(panels, panel{h.title, figures})
		}
	}
	readme, err := read(root, "README.md")
	if err != nil {
		return nil, err
	}
	before, rest, found := strings.Cut(readme, tableHead)
	if !found {
		return nil, fmt.Errorf("README.md has no table that starts with %q", tableHead)
	}
	_, after, _ := strings.Cut(rest, "\n\n")
	return map[string]string{"README.md": before + table + "\n" + after, "docs/figures.svg": draw(panels)}, nil
}
