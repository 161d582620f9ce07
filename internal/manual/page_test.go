package manual

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const root = "../.."

// A page is one Markdown file, split into prose and code.
type page struct {
	name   string   // from the root, with slashes
	prose  []string // each line of the file; those of code blocks are empty
	blocks []block  // the Go ones
}

type block struct {
	line   int // of the first line of code
	code   string
	hidden string // the declarations of a <!-- go: ... --> on the line above the fence
}

func parsePage(name, text string) page {
	p := page{name: name}
	var fence, language, above string
	var b block
	for i, line := range strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n") {
		trimmed, prose := strings.TrimSpace(line), ""
		switch {
		case fence == "" && (strings.HasPrefix(trimmed, "```") || strings.HasPrefix(trimmed, "~~~")):
			info := strings.TrimLeft(trimmed, trimmed[:1])
			fence = strings.TrimSuffix(trimmed, info)
			language, _, _ = strings.Cut(strings.ToLower(strings.TrimSpace(info)), " ")
			b = block{line: i + 2}
			if hidden, ok := strings.CutPrefix(above, "<!-- go:"); ok {
				b.hidden = strings.TrimSuffix(hidden, "-->")
			}
		case fence == "":
			prose = line
		case trimmed == fence:
			if fence = ""; language == "go" || language == "golang" {
				p.blocks = append(p.blocks, b)
			}
		default:
			b.code += line + "\n"
		}
		p.prose, above = append(p.prose, prose), trimmed
	}
	if fence != "" { // it runs to the end of the page, prose and all, and so fails to compile
		p.blocks = append(p.blocks, b)
	}
	return p
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(root, name))
	if err != nil {
		t.Fatal(err)
	}
	return parsePage(name, string(text))
}

func readManual(t *testing.T) []page {
	t.Helper()
	docs, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	if len(docs) == 0 {
		t.Fatalf("no pages under docs: %v", err)
	}
	pages := []page{readPage(t, "README.md"), readPage(t, "CONTRIBUTING.md")}
	for _, file := range docs {
		pages = append(pages, readPage(t, "docs/"+filepath.Base(file)))
	}
	return pages
}

// leftOutOfZip reports whether name lies in a nested module that is absent, as each is from the root module's zip.
func leftOutOfZip(name string) bool {
	for _, nested := range []string{"contrib", "bench/rivals"} {
		if strings.HasPrefix(name+"/", nested+"/") {
			_, err := os.Stat(filepath.Join(root, nested))
			return err != nil
		}
	}
	return false
}
