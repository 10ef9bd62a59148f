package apicheck

import (
	"cmp"
	"slices"
	"sync"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// Companions finds MCP routes whose OAuth routes are missing or guarded. The
// constructs cannot make these mistakes; templates from elsewhere can.
func Companions(api *apimodel.API) []Finding {
	r := &report{subject: api.Name()}
	var mcpRoutes []*apimodel.Route
	rolesByPattern := map[string][]mcproutes.Role{}
	for _, route := range api.Routes {
		switch {
		case route.Role == "":
			continue
		case route.Role != mcproutes.RoleMCP && route.Authorizer != "":
			r.addGuarded(route, route.Role, cmp.Or(route.Pattern, "/"))
		case route.Role == mcproutes.RoleMCP && !slices.Contains(rolesByPattern[route.Pattern], mcproutes.RoleMCP):
			mcpRoutes = append(mcpRoutes, route)
		}
		if roles := rolesByPattern[route.Pattern]; !slices.Contains(roles, route.Role) {
			rolesByPattern[route.Pattern] = append(roles, route.Role)
		}
	}
	tree := sync.OnceValue(api.Tree)
	for _, mcp := range mcpRoutes {
		for _, want := range lacking(mcp, rolesByPattern[mcp.Pattern]) {
			r.checkStandIn(tree(), mcp, want)
		}
	}
	return r.findings
}

// sampleTables show which roles a pattern has under each OAuth setting.
var sampleTables = func() map[mcproutes.OAuthRoutes]mcproutes.Table {
	tables := map[mcproutes.OAuthRoutes]mcproutes.Table{}
	for _, oauth := range []mcproutes.OAuthRoutes{mcproutes.OAuthFull, mcproutes.OAuthProtectedResource} {
		tables[oauth], _ = mcproutes.Family{Patterns: []string{"/mcp"}, OAuth: oauth}.Table()
	}
	return tables
}()

// lacking returns the OAuth routes that an MCP route needs and does not have.
func lacking(mcp *apimodel.Route, has []mcproutes.Role) mcproutes.Table {
	// Without a declared family, the routes that exist show what was meant.
	oauth := mcproutes.OAuthProtectedResource
	if mcp.Family != nil {
		oauth = mcp.Family.OAuth
	} else if slices.Contains(has, mcproutes.RoleAuthorize) || slices.Contains(has, mcproutes.RoleToken) {
		oauth = mcproutes.OAuthFull
	}
	isLacking := func(want mcproutes.Route) bool {
		// The suffix form is in no MCP revision, so only a declared family owes it.
		return !slices.Contains(has, want.Role) && (want.Role != mcproutes.RoleSuffixDiscovery || mcp.Family != nil)
	}
	if !slices.ContainsFunc(sampleTables[oauth], isLacking) {
		return nil
	}
	table, _ := mcproutes.Family{Patterns: []string{mcp.Pattern}, OAuth: oauth}.Table() // Classify gives only valid patterns
	return slices.DeleteFunc(table, func(want mcproutes.Route) bool { return !isLacking(want) })
}

// checkStandIn accepts a public route of another shape, a catch-all say, in the
// place of one that is lacking.
func (r *report) checkStandIn(tree *routekey.Tree[*apimodel.Route], mcp *apimodel.Route, want mcproutes.Route) {
	got, served := tree.Find(want.Method, routekey.MustParse(want.Key()).SamplePath())
	if !served && want.Role == mcproutes.RoleProtectedResource && mcp.Family == nil && mcp.Parsed.SamplePath() == mcp.Pattern {
		// Clients fall back to the root document, which can describe one endpoint.
		got, served = tree.Find(want.Method, mcproutes.ProtectedResourcePrefix)
	}
	severity := Warning
	if mcp.Family != nil {
		severity = Error
	}
	if !served {
		r.add(severity, MissingCompanion, "%s has no %s route, so clients cannot log in; add %q", describe(mcp), want.Role, want.Key())
	} else if got.Authorizer != "" {
		r.addGuarded(got, want.Role, mcp.Pattern)
	}
}

func (r *report) addGuarded(route *apimodel.Route, role mcproutes.Role, pattern string) {
	r.add(Error, GuardedCompanion, "%s serves the %s request of %s but has an authorizer (%s), and clients send that request "+
		"without a token; set its AuthorizationType to NONE and remove its scopes", describe(route), role, pattern, route.Guard())
}
