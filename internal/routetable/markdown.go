// Package routetable writes routes as tables for people, and reads the Markdown
// one back.
package routetable

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
)

// The Markdown table is also the routes snapshot that users commit, so a change
// to it needs a new format number and a reader for the old one.
const (
	markdownMarker = "<!-- mcpfamily routes, format 1 -->"
	markdownHead   = "| Route | Kind | Role | Authorizer | Target | Logical ID | Unresolved |\n|---|---|---|---|---|---|---|\n"
	markdownCells  = 7
)

// Markdown returns one table an API. Columns are not padded, so that a change
// to one route is a change to one line.
func Markdown(apis []*apimodel.API) string {
	var out strings.Builder
	out.WriteString(markdownMarker + "\n")
	for _, api := range apis {
		fmt.Fprintf(&out, "\n## %s\n\n%s", code(api.Name()), markdownHead)
		for _, r := range api.Routes {
			for _, cell := range [markdownCells]string{code(r.Key), string(r.Kind), string(r.Role), code(r.Guard()), code(r.Target), code(r.LogicalID), code(r.Unresolved)} {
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

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// ParseMarkdown reads what Markdown wrote, also after a formatter has padded it
// or someone has added prose. A route's scopes come back as part of its authorizer.
func ParseMarkdown(text string) ([]*apimodel.API, error) {
	if !strings.Contains(text, markdownMarker) {
		return nil, fmt.Errorf("it lacks the line %s; if a newer mcpfamily wrote it, upgrade", markdownMarker)
	}
	var apis []*apimodel.API
	for i, line := range lineEnd.Split(text, -1) {
		line = strings.TrimSpace(line)
		var err error
		if name, ok := strings.CutPrefix(line, "## `"); ok {
			name, err = uncode(name)
			apis = append(apis, &apimodel.API{ID: name})
		} else if len(apis) > 0 && strings.HasPrefix(line, "|") && strings.Contains(line, "`") {
			err = parseRow(apis[len(apis)-1], line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d is damaged: %w", i+1, err)
		}
	}
	for _, api := range apis {
		api.Classify()
	}
	return apis, nil
}

func parseRow(api *apimodel.API, line string) (err error) {
	cells := strings.Split(strings.TrimSuffix(line[1:], "|"), "|")
	if len(cells) != markdownCells {
		return fmt.Errorf("it has %d cells, not %d", len(cells), markdownCells)
	}
	for i := range cells {
		if cells[i], err = uncode(cells[i]); err != nil {
			return fmt.Errorf("cell %d: %w", i+1, err)
		}
	}
	api.Routes = append(api.Routes, &apimodel.Route{Key: cells[0], Authorizer: cells[3], Target: cells[4], LogicalID: cells[5], Unresolved: cells[6]})
	return nil
}
