package apicheck

import (
	"time"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// providerWait is how long mcpfacade waits for a provider's metadata and keys.
const providerWait = 5 * time.Second

// familyFunctions returns one route for each function of a declared family whose timeout is known.
func (p *apiPass) familyFunctions() (routes []*apimodel.Route) {
	seen := map[*apimodel.Function]bool{}
	for _, route := range p.api.Routes {
		if route.Family == nil || route.Lambda == nil {
			continue
		}
		if function := route.Lambda.Function; !seen[function] && !function.TimeoutUnresolved {
			seen[function] = true
			routes = append(routes, route)
		}
	}
	return routes
}

func findLongTimeouts(p *apiPass) {
	for _, route := range p.familyFunctions() {
		function := route.Lambda.Function
		if function.Timeout <= apimodel.MaxIntegrationTime {
			continue
		}
		f := p.finding(function.Where,
			"the function's timeout is %v seconds, but API Gateway answers 503 after %v while the "+
				"function runs on; lower the timeout, or move long work out of the request",
			function.Timeout.Seconds(), apimodel.MaxIntegrationTime.Seconds())
		// Any other function may need its time for other callers.
		if isServers := route.Owner != nil && route.Owner.IsServer; !isServers || p.Side != AtSynth {
			f.Severity = Note
		}
		p.addFor(route.Owner, f)
	}
}

func findShortTimeouts(p *apiPass) {
	for _, route := range p.familyFunctions() {
		function := route.Lambda.Function
		if function.Timeout > providerWait || route.Family.OAuth == mcproutes.OAuthNone {
			continue
		}
		p.addFor(route.Owner,
			p.finding(function.Where, "the function's timeout is %v seconds, so a slow OAuth provider will "+
				"outlast it, and logins and first requests will get 503; raise the timeout, to 29 seconds for example",
				function.Timeout.Seconds()))
	}
}
