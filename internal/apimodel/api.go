// Package apimodel describes an API Gateway HTTP API in plain values. A construct
// tree and a CloudFormation template are both read into it, so checks, diffs and
// tables are written once.
package apimodel

import (
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/routekey"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// DefaultStage is the stage that is served at the root of an API's endpoint.
const DefaultStage = "$default"

// MaxIntegrationTime is the longest that the gateway waits for a route's target.
const MaxIntegrationTime = 30 * time.Second

// API is one HTTP API with everything that is known to be attached to it.
type API struct {
	Stack string // empty for a lone template, and for an imported API
	ID    string // a logical ID, or how an imported API is referred to
	// Imported means that the API is defined somewhere that cannot be seen.
	Imported bool
	Routes   []*Route
	Stages   []string
	Mappings []Mapping
	CORS     *CORS
}

// Name tells the API from the others that were read with it.
func (a *API) Name() string { return Qualify(a.Stack, a.ID) }

// Qualify puts a stack's name, when there is one, before an ID.
func Qualify(stack, id string) string {
	if stack == "" {
		return id
	}
	return stack + "/" + id
}

// Mapping puts an API on a custom domain.
type Mapping struct {
	Domain   string
	BasePath string
	Stage    string
}

// CORS is an API's own CORS configuration, which overrides its backends'.
type CORS struct {
	AllowOrigins, AllowMethods, AllowHeaders, ExposeHeaders []string

	AllowCredentials bool
}

// Route is one route of an API.
type Route struct {
	Key       string // as written, with ${…} for what could not be resolved
	Stack     string
	LogicalID string // empty for a route that is not a resource of its own
	Where     string // how a message points at the route

	Authorizer string // empty for a public route
	Scopes     []string
	Target     string
	Lambda     *Lambda // nil unless Target is a function that can be seen

	// Unresolved says what about the route could not be worked out.
	Unresolved string
	// Condition is the CloudFormation condition that the route exists under.
	Condition string
	// KeyUnresolved means that Key is only a description.
	KeyUnresolved bool
	// GuardUnresolved means that the route may have an authorizer that Authorizer does not show.
	GuardUnresolved bool

	// Family is the family that the route's owner declares, when that is known.
	Family *mcproutes.Family

	// Classify sets the rest.
	Parsed   routekey.Key
	KeyError error
	Kind     mcproutes.EndpointKind
	Role     mcproutes.Role
	Pattern  string
}

// Routable reports whether Parsed holds the route's key.
func (r *Route) Routable() bool { return !r.KeyUnresolved && r.KeyError == nil }

// Guard describes the route's authorizer and scopes.
func (r *Route) Guard() string {
	switch {
	case r.Authorizer == "" && r.GuardUnresolved:
		return "unknown"
	case r.Authorizer == "":
		return NoGuard
	case len(r.Scopes) == 0:
		return r.Authorizer
	}
	return r.Authorizer + " [" + strings.Join(r.Scopes, " ") + "]"
}

// NoGuard is the Guard of a public route.
const NoGuard = "none"

// Lambda is a route's integration with a function.
type Lambda struct {
	Function       *Function
	PayloadVersion string
	Timeout        time.Duration // zero for the gateway's own limit
	// EnvironmentPrefix starts the variables that describe this route's API.
	EnvironmentPrefix string
}

// Function is a Lambda function.
type Function struct {
	Name     string
	CodeDir  string // empty when the code is not in a local folder
	Timeout  time.Duration
	MemoryMB int
	// Environment has ${…} for what only a deployment knows.
	Environment map[string]string
	// UnresolvedVariables names the variables that hold such a placeholder.
	UnresolvedVariables []string
}

// Tree indexes the routes whose keys are known. Of two with one shape it keeps
// the first.
func (a *API) Tree() *routekey.Tree[*Route] {
	tree := &routekey.Tree[*Route]{}
	for _, route := range a.Routes {
		if route.Routable() {
			tree.Add(route.Parsed, route)
		}
	}
	return tree
}
