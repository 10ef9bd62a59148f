package apicheck

import (
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// checkLogin finds settings of the API that get in the way of OAuth discovery.
func (r *report) checkLogin(api *apimodel.API, tree *routekey.Tree[*apimodel.Route]) {
	if !slices.ContainsFunc(api.Routes, func(route *apimodel.Route) bool { return route.Role == mcproutes.RoleProtectedResource }) {
		return
	}
	// Clients try this path among others, and no family has it.
	const probe = "/.well-known/openid-configuration"
	if route, ok := tree.Find("GET", probe); ok && route.Authorizer != "" {
		r.add(Warning, GuardedFallback, "%s has an authorizer and takes the discovery probes that miss, such as GET %s. "+
			"They will get 401, not 404, and clients may give up; make that route public, or add a public "+
			`"GET /.well-known/{proxy+}" that answers 404`, describe(route), probe)
	}
	if prefix := api.Mounts()[0].Prefix; prefix != "" {
		r.add(Warning, WellKnownUnreachable, "the API is served under %q, but clients look for /.well-known/… at the root of the host "+
			"and will not find it. Use the $default stage, or map a custom domain to the stage with no base path", prefix)
	}
	if cors := api.CORS; cors != nil && !exposes(cors, "WWW-Authenticate") {
		r.add(Warning, CORSHidesChallenge, "the API has its own CORS settings, so API Gateway discards the function's CORS headers, "+
			"and ExposeHeaders %q leaves out WWW-Authenticate: a web page cannot read the OAuth challenge. "+
			"Add WWW-Authenticate and Mcp-Session-Id to ExposeHeaders, or remove the API's CORS settings", cors.ExposeHeaders)
	}
}

func exposes(cors *apimodel.CORS, header string) bool {
	return slices.ContainsFunc(cors.ExposeHeaders, func(exposed string) bool {
		// Browsers read * as a name, not a wildcard, in requests with credentials.
		return strings.EqualFold(exposed, header) || (exposed == "*" && !cors.AllowCredentials)
	})
}
