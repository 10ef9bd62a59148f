package mcproutes

import "fmt"

// Route is one method on one path pattern.
type Route struct {
	Method string
	Path   string       // with {variables}, as API Gateway takes it
	Kind   EndpointKind // empty for root discovery and the callback
	Role   Role
	// Pattern is the MCP pattern that Path is derived from. It is empty for
	// root discovery and the callback.
	Pattern string
}

// Key returns the route's API Gateway route key, such as "POST /mcp".
func (r Route) Key() string { return r.Method + " " + r.Path }

// Table is the routes of a [Family], in order.
type Table []Route

// Selector picks the routes that equal it in each field that is set.
type Selector struct {
	Method  string
	Path    string
	Kind    EndpointKind
	Role    Role
	Pattern string
}

// Select returns the routes that s picks, in table order.
func (t Table) Select(s Selector) Table {
	var picked Table
	for _, r := range t {
		if allows(s.Method, r.Method) && allows(s.Path, r.Path) && allows(s.Kind, r.Kind) &&
			allows(s.Role, r.Role) && allows(s.Pattern, r.Pattern) {
			picked = append(picked, r)
		}
	}
	return picked
}

func allows[T ~string](want, got T) bool { return want == "" || want == got }

// Lookup returns the one route that s picks. If there is none, or more than
// one, the error wraps [ErrNoRoute].
func (t Table) Lookup(s Selector) (Route, error) {
	switch picked := t.Select(s); len(picked) {
	case 0:
		return Route{}, fmt.Errorf("mcproutes: %w: the table has nothing for %+v; check the family's kinds and OAuth routes",
			ErrNoRoute, s)
	case 1:
		return picked[0], nil
	default:
		return Route{}, fmt.Errorf("mcproutes: %w: %+v picks %d routes, such as %q and %q; set more of its fields",
			ErrNoRoute, s, len(picked), picked[0].Key(), picked[1].Key())
	}
}
