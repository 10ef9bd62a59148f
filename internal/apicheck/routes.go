package apicheck

import (
	"fmt"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
)

// DefaultRouteQuota is API Gateway's limit on an API's routes, until AWS raises it.
const DefaultRouteQuota = 300

const (
	maxScopes = 10
	// maxOverlaps bounds the work: n routes can overlap in n²/4 ways.
	maxOverlaps = 100_000
)

// Check returns the faults of a classified API.
func Check(api *apimodel.API, routeQuota int) []Finding {
	r := &report{subject: api.Name()}
	tree := r.checkKeys(api)
	r.checkLimits(api, routeQuota)
	r.checkOverlaps(api, tree)
	r.checkLogin(api, tree)
	if api.Imported {
		r.add(Note, Unchecked, "the API is imported, so only the routes defined here were checked. Not checked: "+
			"duplicates, overlaps and the route quota against its other routes; its stages, base path and CORS; "+
			"its $default route. Its default authorizer is not visible and does not apply to these routes")
	}
	return r.findings
}

func (r *report) checkKeys(api *apimodel.API) *routekey.Tree[*apimodel.Route] {
	tree := &routekey.Tree[*apimodel.Route]{}
	for _, route := range api.Routes {
		if route.Unresolved != "" {
			r.add(Note, Unchecked, "%s was not fully checked: %s", describe(route), route.Unresolved)
		}
		if route.KeyError != nil {
			r.add(Error, InvalidKey, "%s: %v", describe(route), route.KeyError)
		}
		if !route.Routable() {
			continue
		}
		switch first, duplicate := tree.Add(route.Parsed, route); {
		case !duplicate:
		case first.Condition != "" && route.Condition != "" && first.Condition != route.Condition:
			r.add(Note, Unchecked, "%s and %s have the same shape; deployment fails if the conditions %q and %q are ever both true",
				describe(first), describe(route), first.Condition, route.Condition)
		default:
			r.add(Error, Duplicate, "%s and %s have the same shape, so deployment would fail with 409 Conflict; remove one of them",
				describe(first), describe(route))
		}
	}
	return tree
}

func (r *report) checkLimits(api *apimodel.API, routeQuota int) {
	count := 0
	for _, route := range api.Routes {
		if route.Condition == "" {
			count++
		}
		if len(route.Scopes) > maxScopes {
			r.add(Error, TooManyScopes, "%s has %d scopes, and API Gateway allows %d; check the rest in the function",
				describe(route), len(route.Scopes), maxScopes)
		}
	}
	if count > routeQuota {
		r.add(Error, TooManyRoutes, "the API has %d routes, and the quota is %d; remove routes or split the API, "+
			"or have AWS raise the quota and then state it in RouteQuota (--route-quota on the command line)", count, routeQuota)
	}
}

// checkOverlaps gives one warning for each route that intrudes on others, so a
// catch-all beside a family is one line and not thirty-two. Between two routes
// outside any family, a special case such as /users/me beside /users/{id} is
// ordinary, and only a pair with no documented winner is reported.
func (r *report) checkOverlaps(api *apimodel.API, tree *routekey.Tree[*apimodel.Route]) {
	type overlaps struct {
		example *apimodel.Route
		count   int
	}
	byIntruder := map[*apimodel.Route]overlaps{}
	seen := 0
	for intruder, other := range tree.Overlaps() {
		if seen++; seen > maxOverlaps {
			r.add(Note, Unchecked, "the search for overlaps stopped after %d of them", maxOverlaps)
			break
		}
		if intruder.Role == "" && other.Role == "" && !routekey.Crosses(intruder.Parsed, other.Parsed) {
			continue
		}
		if intruder.Role != "" && other.Role == "" {
			intruder, other = other, intruder
		}
		found := byIntruder[intruder]
		if found.count++; found.example == nil {
			found.example = other
		}
		byIntruder[intruder] = found
	}
	for _, route := range api.Routes {
		found, ok := byIntruder[route]
		if !ok {
			continue
		}
		more := ""
		if found.count > 1 {
			more = fmt.Sprintf(" (and %d more)", found.count-1)
		}
		method, path := routekey.CommonRequest(route.Parsed, found.example.Parsed)
		r.add(Warning, Overlap, "%s overlaps %s%s: both match %s %s, and %s; change a literal segment if that is not meant",
			describe(route), describe(found.example), more, method, path, outcome(route, found.example))
	}
}

func outcome(a, b *apimodel.Route) string {
	if routekey.Crosses(a.Parsed, b.Parsed) {
		return "AWS does not document which one gets it"
	}
	order, rule := routekey.Compare(a.Parsed, b.Parsed)
	if order > 0 {
		a = b
	}
	return fmt.Sprintf("%q gets it because %s", a.Key, rule)
}
