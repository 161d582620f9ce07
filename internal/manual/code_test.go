package manual

import (
	"bytes"
	"errors"
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/scanner"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func TestCodeCompiles(t *testing.T) {
	byModule := map[string][]page{}
	for _, p := range readManual(t) {
		dir := "."
		if slices.ContainsFunc(p.imports(), func(s string) bool { return strings.HasPrefix(s, module+"contrib/") }) {
			dir = "contrib"
		}
		byModule[dir] = append(byModule[dir], p)
	}
	for name, dir := range map[string]string{"root": ".", "contrib": "contrib"} {
		t.Run(name, func(t *testing.T) {
			if leftOutOfZip(dir) {
				t.Skip("it is a module of its own")
			}
			t.Parallel()
			faults, blocks := compile(t, dir, byModule[dir]...)
			if blocks == 0 {
				t.Error("found no Go code")
			}
			for _, fault := range faults {
				t.Error("\n" + fault)
			}
		})
	}
}

func TestFaultyCodeIsReportedAtItsLine(t *testing.T) {
	text := strings.ReplaceAll(`# Page
~go
type point struct{ x int }

unused := point{y: 1}
c.Wirte(data)
~
<!-- go: var n int -->
~go
return c.Write(n)
~
~go
package main

func main() { unused := l }
~
- In a list:
  ~Go
  if {
  ~
~go
l.NextTick(func() { fmt.Println(name) })
return
~`, "~", "```")
	faults, _ := compile(t, ".", parsePage("page.md", text))
	var lines []string
	for _, fault := range faults {
		lines = append(lines, strings.Split(fault, ":")[1])
	}
	if want := []string{"5", "6", "10", "15", "19"}; !slices.Equal(slices.Compact(lines), want) {
		t.Errorf("want faults at lines %v, got\n%s", want, strings.Join(faults, "\n"))
	}
}

// goTool returns the output of the go command in a directory of the repository, or skips the test where there is none.
func goTool(t *testing.T, dir string, args ...string) []byte {
	t.Helper()
	if _, err := exec.LookPath("go"); err != nil {
		t.Skip(err)
	}
	if os.Getenv("GOARCH") != "" {
		if host, _ := exec.Command("go", "env", "GOHOSTARCH").Output(); strings.TrimSpace(string(host)) != runtime.GOARCH {
			t.Skip("the manual is the same for every processor")
		}
	}
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Dir, cmd.Stderr = filepath.Join(root, dir), &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", args[0], err, &stderr)
	}
	return out
}

// compile type-checks the pages' blocks against the compiled packages of the module in dir.
func compile(t *testing.T, dir string, pages ...page) (faults []string, blocks int) {
	args := []string{"list", "-e", "-export", "-f", "{{.ImportPath}}\t{{.Export}}\t{{.Dir}}\t{{printf `%q` (print .Error .DepsErrors)}}"}
	for _, p := range pages {
		args = append(args, p.imports()...)
	}
	listed := map[string][]string{}
	for line := range strings.Lines(string(goTool(t, dir, args...))) {
		fields := strings.Split(line, "\t")
		listed[fields[0]] = fields
		if strings.HasPrefix(fields[0], module) {
			_, _ = os.ReadDir(fields[2]) // so that go test's cached result goes stale with the package
		}
	}
	files := token.NewFileSet()
	packages := importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		if fields := listed[path]; fields == nil {
			return nil, errors.New("imports must come first")
		} else if fields[1] == "" {
			return nil, errors.New(fields[3])
		}
		return os.Open(listed[path][1])
	})
	for _, p := range pages {
		for _, b := range p.blocks {
			faults = append(faults, b.check(p.name, files, packages)...)
			blocks++
		}
	}
	return faults, blocks
}

var word = regexp.MustCompile(`\w+`)

// imports returns the packages that the page's blocks import, or may use without importing. Only those are built.
func (p page) imports() (paths []string) {
	for _, b := range p.blocks {
		names := word.FindAllString(b.code+b.hidden, -1)
		for _, name := range names {
			names = append(names, word.FindAllString(knownVariables[name], -1)...)
		}
		file, _ := parser.ParseFile(token.NewFileSet(), "", b.source(p.name, names), parser.ImportsOnly)
		for _, spec := range file.Imports {
			paths = append(paths, strings.Trim(spec.Path.Value, "\"`"))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// check compiles a block again and again, adding the known names that it lacks, until none would help.
func (b block) check(page string, files *token.FileSet, packages types.Importer) (faults []string) {
	var names []string
	for before := -1; before < len(names); {
		before, faults = len(names), nil
		file, err := parser.ParseFile(files, "", b.source(page, names), parser.SkipObjectResolution)
		if list := (scanner.ErrorList{}); errors.As(err, &list) {
			return []string{list[0].Error()}
		}
		config := types.Config{Importer: packages, Error: func(err error) {
			var fault types.Error
			if errors.As(err, &fault) && !b.whole() {
				if strings.HasPrefix(fault.Msg, "declared and not used") {
					return
				}
				if name, ok := strings.CutPrefix(fault.Msg, "undefined: "); ok && !slices.Contains(names, name) {
					names = append(names, name)
				}
			}
			faults = append(faults, err.Error())
		}}
		_, _ = config.Check("block", files, []*ast.File{file}, nil) // config.Error has seen them all
	}
	return faults
}

func (b block) whole() bool {
	_, err := parser.ParseFile(token.NewFileSet(), "", b.code, parser.PackageClauseOnly)
	return err == nil
}

// source makes a Go file of a block, with the page's line numbers and those of names that are known.
func (b block) source(page string, names []string) string {
	at := func(line int) string { return fmt.Sprintf("\n//line %s:%d\n", page, line) }
	if b.whole() {
		return at(b.line) + b.code
	}
	var imports, variables string
	for _, name := range names {
		if kind, ok := knownVariables[name]; ok {
			variables += fmt.Sprintf("var %s %s;", name, kind)
		} else if i := slices.IndexFunc(knownPackages, func(p string) bool { return path.Base(p) == name }); i >= 0 {
			imports += fmt.Sprintf("import %q;", knownPackages[i])
		}
	}
	lines := strings.SplitAfter(b.code, "\n")
	n := len(lines) // the most lines that are declarations
	for ; n > 0; n-- {
		if _, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+strings.Join(lines[:n], ""), 0); err == nil {
			break
		}
	}
	return "package p" + at(b.line) + imports + at(b.line) + strings.Join(lines[:n], "") +
		at(b.line-2) + variables + b.hidden +
		"\nfunc _() (_ error) {" + at(b.line+n) + strings.Join(lines[n:], "") + "return }"
}
