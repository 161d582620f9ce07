package main

import (
	"fmt"
	"html"
	"strings"
)

// A panel compares contenders on one piece of work. Its bars start at zero, and Gyre's is the first.
type panel struct {
	title   string
	figures []figure
}

const (
	margin, panelWidth, panelHeight = 24, 400, 150
	nameWidth, longestBar, barStep  = 92, 200, 28
)

// The chart brings its own background, so it can be read even where the page's theme is not the system's.
const style = `<style>
text { font: 14px system-ui, -apple-system, "Segoe UI", Helvetica, Arial, sans-serif; fill: #1f2328 }
.title { font-size: 15px; font-weight: 600 } .note { font-size: 12px; fill: #59636e }
.card { fill: #ffffff; stroke: #d1d9e0 } .gyre { fill: #0969da } .rival { fill: #8c959f }
@media (prefers-color-scheme: dark) {
text { fill: #e6edf3 } .note { fill: #9198a1 }
.card { fill: #0d1117; stroke: #3d444d } .gyre { fill: #4493f8 } .rival { fill: #6e7681 }
}
</style>
`

func draw(panels []panel) string {
	var svg strings.Builder
	width, height := margin+2*panelWidth, margin/2+(len(panels)+1)/2*panelHeight
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">`+"\n", width, height)
	svg.WriteString("<title>Gyre beside its rivals</title>\n" + style)
	fmt.Fprintf(&svg, `<rect class="card" x="0.5" y="0.5" width="%d" height="%d" rx="8"/>`+"\n", width-1, height-1)
	for i, p := range panels {
		p.draw(&svg, margin+i%2*panelWidth, margin+i/2*panelHeight)
	}
	return svg.String() + "</svg>\n"
}

func (p panel) draw(svg *strings.Builder, x, y int) {
	text := func(class string, x, y int, s string) {
		fmt.Fprintf(svg, `<text class="%s" x="%d" y="%d">%s</text>`+"\n", class, x, y, html.EscapeString(s))
	}
	gyre, note, largest := p.figures[0], "shorter is better", 0.0
	if gyre.isRate() {
		note = "longer is better"
	}
	text("title", x, y+10, p.title)
	text("note", x, y+28, note)
	for _, f := range p.figures {
		largest = max(largest, f.value)
	}
	for i, f := range p.figures {
		class, label, top := "rival", f.text, y+38+i*barStep
		if i == 0 {
			class = "gyre"
		}
		if f.isRatio() { // only the ratio was published, so no rate is made up from it
			label = fmt.Sprintf("%.0f%% of Gyre", 100*f.value/gyre.value)
		}
		length := f.value / largest * longestBar
		text("name", x, top+15, f.who)
		fmt.Fprintf(svg, `<rect class="%s" x="%d" y="%d" width="%.1f" height="20"/>`+"\n", class, x+nameWidth, top, length)
		text("value", x+nameWidth+int(length)+8, top+15, label)
	}
}
