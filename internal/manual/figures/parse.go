package main

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A figure is one contender's result.
type figure struct {
	who   string
	text  string  // as the page has it
	value float64 // in units of one a second, bytes or nanoseconds; for a ratio, the rate that it implies
}

func (f figure) isRatio() bool { return strings.HasSuffix(f.text, "×") }

func (f figure) isRate() bool { return strings.HasSuffix(f.text, "/s") }

func (f figure) String() string {
	if f.isRatio() {
		return f.text + " " + f.who
	}
	return f.who + " " + f.text
}

// A unit is comparable with those of the same kind.
var units = map[string]struct {
	kind  string
	scale float64
}{
	"/s": {"rate", 1}, "M/s": {"rate", 1e6}, "×": {"ratio", 1},
	"B": {"size", 1}, "KiB": {"size", 1 << 10}, "MiB": {"size", 1 << 20},
	"ns": {"time", 1}, "µs": {"time", 1e3}, "ms": {"time", 1e6},
}

const quantity = `(([0-9][0-9,.]*) ?(M?/s|×|B|[KM]iB|[nµm]s))`

// findFigures returns Gyre's figure, which is in the third column of the scenario's first row, and then each rival's.
// That is either in a column with the rival's name, or anywhere in the row as "1.5× rival" or "rival 16 KiB".
func findFigures(page, scenario string, rivals []string) ([]figure, error) {
	head, row := findRow(page, scenario)
	if row == nil {
		return nil, fmt.Errorf("no row has `%s` in its second column", scenario)
	}
	var figures []figure
	var gyreKind string
	for _, who := range append([]string{"Gyre"}, rivals...) {
		name := regexp.QuoteMeta(who)
		text, pattern := strings.Join(row[2:], "|"), `(?:^|[|,;] ?)(?:`+name+` `+quantity+`|`+quantity+` `+name+`)`
		column := slices.IndexFunc(head, func(title string) bool { return strings.EqualFold(strings.TrimPrefix(title, "Beside "), who) })
		if who == "Gyre" {
			column = 2
		}
		if column >= 0 {
			text, pattern = row[column], "^"+quantity
		}
		match := slices.DeleteFunc(regexp.MustCompile(pattern).FindStringSubmatch(text), func(s string) bool { return s == "" })
		if match == nil {
			return nil, fmt.Errorf("the row of `%s` has no figure for %s", scenario, who)
		}
		number, err := strconv.ParseFloat(strings.ReplaceAll(match[2], ",", ""), 64)
		unit := units[match[3]]
		f := figure{who, match[1], number * unit.scale}
		if who == "Gyre" {
			gyreKind = unit.kind
		} else if f.isRatio() && gyreKind == "rate" {
			f.value, unit.kind = figures[0].value/number, "rate"
		}
		if err != nil || number == 0 || unit.kind != gyreKind || unit.kind == "ratio" {
			return nil, fmt.Errorf("in the row of `%s`, %q cannot be compared", scenario, f)
		}
		figures = append(figures, f)
	}
	return figures, nil
}

// findRow returns the cells of a scenario's row and of its table's head, without their emphasis.
func findRow(page, scenario string) (head, row []string) {
	for line := range strings.Lines(strings.ReplaceAll(page, "**", "")) {
		cells := strings.Split(strings.Trim(line, "|\n"), "|")
		for i := range cells {
			cells[i] = strings.TrimSpace(cells[i])
		}
		switch {
		case !strings.HasPrefix(line, "|"):
			head = nil
		case head == nil:
			head = cells
		case len(cells) == len(head) && len(cells) > 2 && cells[1] == "`"+scenario+"`":
			return head, cells
		}
	}
	return nil, nil
}
