package manual

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	codeSpan  = regexp.MustCompile("`[^`]*`")
	link      = regexp.MustCompile(`(?:\]\(|^\[[^\]]+\]: +|\b(?:src|href|srcset)=")([^\s)"]+)`)
	linkTail  = regexp.MustCompile(`\]\([^)]*\)`)
	heading   = regexp.MustCompile(`^#+ +(.*)`)
	notInSlug = regexp.MustCompile(`[^\pL\pN _-]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, p := range readManual(t) {
		for _, fault := range brokenLinks(t, p) {
			t.Error("\n" + fault)
		}
	}
}

func TestREADMELeadsToEveryPage(t *testing.T) {
	pages := readManual(t)
	readme := strings.Join(pages[0].prose, "\n")
	for _, p := range pages[1:] {
		if !strings.Contains(readme, "]("+p.name+")") {
			t.Errorf("README.md's table of pages lacks %s", p.name)
		}
	}
}

func TestBrokenLinksAreReported(t *testing.T) {
	p := parsePage("docs/page.md", "# `net.Conn`, and TLS\n[a](#netconn-and-tls) [b](../README.md#gyre) `f[T](x)` [c](https://go.dev)\n"+
		"[d](#tls)\n[e](../README.md#nothing)\n![f](nothing.svg)")
	want := []string{
		"docs/page.md:3: no heading for #tls", "docs/page.md:4: no heading for ../README.md#nothing", "docs/page.md:5: no file for nothing.svg",
	}
	if got := brokenLinks(t, p); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func brokenLinks(t *testing.T, p page) (faults []string) {
	for i, line := range p.prose {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			name, target := path.Join(path.Dir(p.name), file), p
			if strings.Contains(file, ":") || leftOutOfZip(name) {
				continue
			}
			if _, err := os.Stat(filepath.Join(root, name)); err != nil {
				faults = append(faults, fmt.Sprintf("%s:%d: no file for %s", p.name, i+1, match[1]))
				continue
			}
			if anchor != "" && file != "" {
				target = readPage(t, name)
			}
			if anchor != "" && !slices.Contains(target.anchors(), anchor) {
				faults = append(faults, fmt.Sprintf("%s:%d: no heading for %s", p.name, i+1, match[1]))
			}
		}
	}
	return faults
}

// anchors returns the names that GitHub gives the page's headings.
func (p page) anchors() (anchors []string) {
	seen := map[string]int{}
	for _, line := range p.prose {
		if match := heading.FindStringSubmatch(line); match != nil {
			title := strings.ToLower(strings.TrimSpace(linkTail.ReplaceAllString(match[1], "")))
			slug := strings.ReplaceAll(notInSlug.ReplaceAllString(title, ""), " ", "-")
			if seen[slug]++; seen[slug] > 1 {
				slug = fmt.Sprintf("%s-%d", slug, seen[slug]-1)
			}
			anchors = append(anchors, slug)
		}
	}
	return anchors
}
