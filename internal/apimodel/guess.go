package apimodel

import (
	"path"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/routekey"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// This file has every guess about a family that no template declares.

var (
	// WellKnownRoot is the path that all discovery documents are under.
	WellKnownRoot = path.Dir(mcproutes.ProtectedResourcePrefix)
	// mcpEnding is the last segment of the contract's patterns, with its slash.
	mcpEnding = "/" + path.Base(mcproutes.NamespaceMCPPattern)
)

// guessPatterns returns the paths that seem to be MCP patterns, by shape. A path
// must show two of three signs: it ends as the contract's patterns do, it takes
// POST, and it has protected-resource metadata.
func guessPatterns(routes []*Route, shapes map[*Route]string) map[string]string {
	patterns, takesPost := map[string]string{}, map[string]string{}
	for _, route := range routes {
		if method := route.Parsed.Method; method == "POST" || method == routekey.Any {
			takesPost[shapes[route]] = route.Parsed.Path
			if endsLikeMCP(route.Parsed.Path) {
				patterns[shapes[route]] = route.Parsed.Path
			}
		}
	}
	for _, route := range routes {
		if !strings.HasPrefix(route.Parsed.Path, mcproutes.ProtectedResourcePrefix+"/") {
			continue
		}
		shape, _ := mcproutes.ResourcePathFromProtectedResourcePath(shapes[route])
		resource, _ := mcproutes.ResourcePathFromProtectedResourcePath(route.Parsed.Path)
		if posted, ok := takesPost[shape]; ok {
			patterns[shape] = posted
		} else if endsLikeMCP(resource) {
			patterns[shape] = resource
		}
	}
	return patterns
}

func endsLikeMCP(path string) bool {
	return strings.HasSuffix(path, mcpEnding) && !strings.HasPrefix(path, WellKnownRoot+"/")
}

// Companions returns the OAuth routes of a classified route's pattern: those that
// its family declares or, without one, all that it could have.
func Companions(r *Route) mcproutes.Table {
	family := mcproutes.Family{Patterns: []string{r.Pattern}}
	if r.Family != nil {
		family.OAuth = r.Family.OAuth
	}
	table, _ := family.Table() // Classify gives only valid patterns
	return slices.DeleteFunc(table, func(route mcproutes.Route) bool { return route.Role == mcproutes.RoleMCP })
}

// companionRoles has the roles of a pattern's OAuth routes under each setting.
var companionRoles = map[mcproutes.OAuthRoutes][]mcproutes.Role{
	mcproutes.OAuthFull:              rolesUnder(mcproutes.OAuthFull),
	mcproutes.OAuthProtectedResource: rolesUnder(mcproutes.OAuthProtectedResource),
}

func rolesUnder(oauth mcproutes.OAuthRoutes) (roles []mcproutes.Role) {
	sample := &Route{Pattern: mcproutes.NamespaceMCPPattern, Family: &mcproutes.Family{OAuth: oauth}}
	for _, companion := range Companions(sample) {
		roles = append(roles, companion.Role)
	}
	return roles
}

// OwedRoles returns the roles that an MCP route's pattern needs for a login. With
// no declared family, the roles that the pattern has show what was meant.
func OwedRoles(mcp *Route, has []mcproutes.Role) []mcproutes.Role {
	switch {
	case mcp.Family != nil:
		return companionRoles[mcp.Family.OAuth]
	case slices.Contains(has, mcproutes.RoleAuthorize) || slices.Contains(has, mcproutes.RoleToken):
		// The suffix form is in no MCP revision, so only a declared family owes it.
		return slices.DeleteFunc(slices.Clone(companionRoles[mcproutes.OAuthFull]), func(role mcproutes.Role) bool {
			return role == mcproutes.RoleSuffixDiscovery
		})
	}
	return companionRoles[mcproutes.OAuthProtectedResource]
}
