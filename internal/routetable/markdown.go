// Package routetable writes routes as tables for people, and reads the Markdown
// one back.
package routetable

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
)

// The Markdown table is also the routes snapshot that users commit, so a change
// to it needs a new format number and a reader for the old one.
const (
	markdownMarker = "<!-- mcpfamily routes, format 1 -->"
	markdownHead   = "| Route | Kind | Role | Authorizer | Target | Logical ID | Unresolved |\n" +
		"|---|---|---|---|---|---|---|\n"
	markdownCells = 7
)

// Markdown returns one table an API. Columns are not padded, so that a change
// to one route is a change to one line.
func Markdown(apis []*apimodel.API) string {
	var out strings.Builder
	out.WriteString(markdownMarker + "\n")
	for _, api := range apis {
		fmt.Fprintf(&out, "\n## %s\n\n%s", code(api.Name()), markdownHead)
		for _, r := range api.Routes {
			cells := [markdownCells]string{
				code(r.Key), string(r.Kind), string(r.Role), code(r.Guard()), code(r.Target), code(r.LogicalID), code(r.Unresolved),
			}
			for _, cell := range cells {
				out.WriteString("| " + cell + " ")
			}
			out.WriteString("|\n")
		}
	}
	return out.String()
}

var markdownEscapes = strings.NewReplacer("`", `\x60`, "|", `\x7c`)

// code puts text in a code span, where Markdown and HTML mean nothing, and
// escapes the characters that could end the span or the cell.
func code(text string) string {
	if text == "" {
		return ""
	}
	quoted := strconv.Quote(text)
	return "`" + markdownEscapes.Replace(quoted[1:len(quoted)-1]) + "`"
}

func uncode(cell string) (string, error) {
	return strconv.Unquote(`"` + strings.Trim(strings.TrimSpace(cell), "`") + `"`)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// ParseMarkdown reads what Markdown wrote, also after a formatter has padded it
// or someone has added prose. A route's scopes come back as part of its authorizer.
func ParseMarkdown(text string) ([]*apimodel.API, error) {
	if !strings.Contains(text, markdownMarker) {
		return nil, fmt.Errorf("it lacks the line %s; if a newer mcpfamily wrote it, upgrade", markdownMarker)
	}
	var p markdownParser
	number := 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		number++
		if err := p.parseLine(strings.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("line %d is damaged: %w", number, err)
		}
		if err := p.budget.Err(); err != nil {
			return nil, err
		}
	}
	for _, api := range p.apis {
		api.Classify()
	}
	return p.apis, nil
}

type markdownParser struct {
	apis   []*apimodel.API
	budget apimodel.Budget
}

func (p *markdownParser) parseLine(line string) error {
	if heading, ok := strings.CutPrefix(line, "## `"); ok {
		name, err := uncode(heading)
		api := &apimodel.API{ID: name, Protocol: apimodel.HTTP, Placeholder: strings.HasSuffix(name, apimodel.PlaceholderID)}
		p.budget.CountAPI(api)
		p.apis = append(p.apis, api)
		return err
	}
	if isRow := strings.HasPrefix(line, "|") && strings.Contains(line, "`"); !isRow || len(p.apis) == 0 {
		return nil
	}
	route, err := parseRow(line)
	if err == nil {
		p.budget.Add(p.apis[len(p.apis)-1], route)
	}
	return err
}

func parseRow(line string) (route *apimodel.Route, err error) {
	line = strings.TrimSuffix(line[1:], "|")
	if count := 1 + strings.Count(line, "|"); count != markdownCells {
		return nil, fmt.Errorf("it has %d cells, not %d", count, markdownCells)
	}
	cells := strings.Split(line, "|")
	for i := range cells {
		if cells[i], err = uncode(cells[i]); err != nil {
			return nil, fmt.Errorf("cell %d: %w", i+1, err)
		}
	}
	route = &apimodel.Route{Key: cells[0], Target: cells[4], LogicalID: cells[5], Unresolved: cells[6]}
	route.Placeholder = strings.HasPrefix(route.Key, apimodel.PlaceholderKeyStart)
	route.KeyUnresolved = route.Placeholder || strings.Contains(route.Key, "${")
	switch guard := cells[3]; guard {
	case apimodel.NoGuard:
	case apimodel.UnknownGuard:
		route.GuardUnresolved = true
	default:
		route.Authorizer = guard
	}
	return route, nil
}
