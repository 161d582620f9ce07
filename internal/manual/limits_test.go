package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	settingRow    = regexp.MustCompile("^\\|[^|]+\\| ([^|]+) \\| `(\\w+\\.\\w+\\.\\w+)` \\|")
	statedDefault = regexp.MustCompile(`The default is [0-9][0-9,]* ?(?:[KMG]iB|m?s\b|minutes)|The default is [0-9]+,[0-9]`)
)

// An option's doc comment and its row in the table must agree, and an option with a size or a time must have a row.
func TestTableOfLimitsAgreesWithTheOptions(t *testing.T) {
	docs := map[string]string{}
	for _, imported := range append(knownPackages, module+"contrib/gyrenats") {
		if dir, ours := strings.CutPrefix(imported, module); ours && dir != "sim" {
			readFieldDocs(t, dir, docs)
		}
	}
	for i, line := range readPage(t, "docs/production.md").prose {
		row := settingRow.FindStringSubmatch(line)
		if row == nil || strings.HasPrefix(row[2], "gyrenats.") && leftOutOfZip("contrib") {
			continue
		}
		value, setting := row[1], row[2]
		doc, exists := docs[setting]
		agrees := regexp.MustCompile(` ` + regexp.QuoteMeta(value) + `([.,;] |[.,;]?$)`).MatchString(doc)
		if value == "none" {
			agrees = !statedDefault.MatchString(doc)
		}
		if !exists || !agrees {
			t.Errorf("\ndocs/production.md:%d: the default of %s is given as %s, but its doc comment is %q", i+1, setting, value, doc)
		}
		delete(docs, setting)
	}
	for setting, doc := range docs {
		if statedDefault.MatchString(doc) {
			t.Errorf("docs/production.md needs a row for `%s`: %s", setting, doc)
		}
	}
}

// readFieldDocs adds the doc comments of a package's exported fields, by names such as "net.DialOptions.Timeout".
func readFieldDocs(t *testing.T, dir string, docs map[string]string) {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil && !leftOutOfZip(dir) {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(root, dir, entry.Name()), nil, parser.ParseComments|parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		ast.FileExports(file)
		for node := range ast.Preorder(file) {
			spec, ok := node.(*ast.TypeSpec)
			if !ok {
				continue
			}
			if fields, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range fields.Fields.List {
					for _, name := range field.Names {
						docs[path.Base(dir)+"."+spec.Name.Name+"."+name.Name] = strings.Join(strings.Fields(field.Doc.Text()), " ")
					}
				}
			}
		}
	}
}
