package apimodel

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/routekey"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// Classify parses each route's key, gives the MCP and OAuth routes their kind
// and role, and sorts the routes: MCP patterns in contract order, each with its
// routes in table order, then everything else by path.
//
// A path is an MCP pattern if a family declares it, if it takes POST and has
// protected-resource metadata, or if it ends in /mcp and has either.
func (a *API) Classify() {
	shapes := make(map[*Route]string, len(a.Routes))
	for _, route := range a.Routes {
		if !route.KeyUnresolved {
			route.Parsed, route.KeyError = routekey.Parse(route.Key)
		}
		if route.Routable() && !route.Parsed.IsDefault() {
			shapes[route] = route.Parsed.PathShape()
		}
	}
	known := familyRoutes(a.mcpPatterns(shapes))
	rank := make(map[*Route]int, len(a.Routes))
	for _, route := range a.Routes {
		rank[route] = math.MaxInt
		if match, ok := known[methodAndShape{route.Parsed.Method, shapes[route]}]; ok {
			route.Kind, route.Role, route.Pattern = match.Kind, match.Role, match.Pattern
			rank[route] = match.rank
		}
	}
	slices.SortStableFunc(a.Routes, func(x, y *Route) int {
		if order := cmp.Compare(rank[x], rank[y]); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(x.Parsed.Path, y.Parsed.Path), cmp.Compare(x.Key, y.Key))
	})
}

func (a *API) mcpPatterns(shapes map[*Route]string) []string {
	takesPost := map[string]string{}
	byShape := map[string]string{}
	for _, route := range a.Routes {
		if method := route.Parsed.Method; method == "POST" || method == routekey.Any {
			takesPost[shapes[route]] = route.Parsed.Path
			if looksLikeMCP(route.Parsed.Path) {
				byShape[shapes[route]] = route.Parsed.Path
			}
		}
		if route.Family != nil && slices.Contains(route.Family.Patterns, route.Parsed.Path) {
			byShape[shapes[route]] = route.Parsed.Path
		}
	}
	for _, route := range a.Routes {
		if !strings.HasPrefix(route.Parsed.Path, mcproutes.ProtectedResourcePrefix+"/") {
			continue
		}
		shape, _ := mcproutes.ResourcePathFromProtectedResourcePath(shapes[route])
		resource, _ := mcproutes.ResourcePathFromProtectedResourcePath(route.Parsed.Path)
		if path, ok := takesPost[shape]; ok {
			byShape[shape] = path
		} else if looksLikeMCP(resource) {
			byShape[shape] = resource
		}
	}
	patterns := slices.Sorted(maps.Values(byShape))
	for _, template := range slices.Backward(mcproutes.SupportedEndpointTemplates()) {
		if i := slices.Index(patterns, template.MCPPattern); i >= 0 {
			patterns = slices.Insert(slices.Delete(patterns, i, i+1), 0, template.MCPPattern)
		}
	}
	return patterns
}

func looksLikeMCP(path string) bool {
	return strings.HasSuffix(path, "/mcp") && !strings.HasPrefix(path, "/.well-known/")
}

type methodAndShape struct{ method, shape string }

type rankedRoute struct {
	mcproutes.Route
	rank int
}

// familyRoutes indexes every route that the patterns could have.
func familyRoutes(patterns []string) map[methodAndShape]*rankedRoute {
	var table mcproutes.Table
	for _, pattern := range patterns {
		// A path that cannot be a family's pattern, a greedy one say, has no role.
		routes, _ := mcproutes.Family{Patterns: []string{pattern}, Preflight: true}.Table()
		table = append(table, routes...)
	}
	withRoot, _ := mcproutes.Family{RootDiscovery: true, Preflight: true}.Table()
	table = append(table, withRoot.Select(mcproutes.Selector{Path: mcproutes.AuthorizationServerPrefix})...)

	known := make(map[methodAndShape]*rankedRoute, 2*len(table))
	shapes := make(map[string]string, len(table)/2)
	for rank, route := range slices.Backward(table) {
		if shapes[route.Path] == "" {
			shapes[route.Path] = routekey.MustParse(route.Key()).PathShape()
		}
		shape := shapes[route.Path]
		ranked := &rankedRoute{route, rank}
		known[methodAndShape{route.Method, shape}], known[methodAndShape{routekey.Any, shape}] = ranked, ranked
	}
	return known
}
