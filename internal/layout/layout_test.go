// Package layout_test holds the rules about which package may import which.
package layout_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/gyre/gyre/"

// rows lists packages from the bottom up. A package imports only from rows below its own, and from its own subtree.
// Whatever else is under internal is a leaf.
var rows = [][]string{
	{"pool"},
	{"internal/driver"},
	{"internal/loop"},
	{"internal/link", "reactor"},
	{"internal/offload"},
	{"requests"},
	{"handles", "internal/looptest"},
	{"internal/flow"},
	{"net", "fs", "actor", "requests/zlib", "requests/crypto"},
	{"httpd"},
	{"sim"},
	{"bench"},
	{"cmd", "examples"},
}

// place returns a package's row and the top of its subtree.
func place(t *testing.T, pkg string) (row int, top string) {
	for row, tops := range slices.Backward(rows) {
		if i := slices.IndexFunc(tops, func(top string) bool { return strings.HasPrefix(pkg+"/", top+"/") }); i >= 0 {
			return row, tops[i]
		}
	}
	if !strings.HasPrefix(pkg, "internal/") {
		t.Errorf("%s has no row", pkg)
	}
	return -1, "internal"
}

func TestPackagesImportOnlyDownwards(t *testing.T) {
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	listing, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, module+"...").Output()
	if err != nil || !strings.Contains(string(listing), module+"reactor ") {
		t.Fatalf("go list printed %q: %v", listing, err)
	}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], module)
		row, top := place(t, pkg)
		for _, imported := range fields[1:] {
			imported, ours := strings.CutPrefix(imported, module)
			if !ours {
				continue
			}
			importedRow, importedTop := place(t, imported)
			if importedRow >= row && importedTop != top {
				t.Errorf("%s imports %s, which is not below it", pkg, imported)
			}
			if publicOnly := top == "httpd" || top == "examples"; publicOnly && strings.HasPrefix(imported, "internal/") {
				t.Errorf("%s must use the public API alone, but imports %s", pkg, imported)
			}
		}
	}
}
