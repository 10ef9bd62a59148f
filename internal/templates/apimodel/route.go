package apimodel

import (
	"slices"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/shared/routekey"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// Route is one route of an API, or a placeholder for routes that cannot be read.
type Route struct {
	Key       string // as written, with ${…} for what could not be resolved
	Stack     string
	LogicalID string // empty for a route that is not a resource of its own
	Where     string // how a message points at the route

	Authorizer string // empty for a public route
	Scopes     []string
	// AuthorizerSettings has the authorizer's issuer, audience and so on, as "name=value".
	AuthorizerSettings []string
	Target             string
	Lambda             *Lambda // nil unless Target is a function that can be seen
	// Transfer is how a REST API's route gets its target's reply.
	Transfer Transfer

	// Conditions must all hold for the route to exist.
	Conditions []Condition
	// Unresolved says what about the route could not be worked out.
	Unresolved string
	// Basis is a fingerprint of what the unresolved parts depend on: conditions,
	// parameters' defaults, a document's location. If it changes, they may have.
	Basis string
	// Missing has the names that the route refers to and its template lacks.
	Missing []string
	// Placeholder means that this is no route, but stands for any number of them.
	Placeholder bool
	// KeyUnresolved means that Key is only a description.
	KeyUnresolved bool
	// GuardUnresolved means that Authorizer may not be what guards the route.
	GuardUnresolved bool
	// SometimesPublic means that one of an unresolved guard's outcomes is none.
	SometimesPublic bool

	// Family is the family that declares the route, when that is known.
	Family *mcproutes.Family
	// Owner is the construct that made the route, when that is known.
	Owner *Owner

	// Classify sets the rest.
	Parsed   routekey.Key
	KeyError error
	Kind     mcproutes.EndpointKind
	Role     mcproutes.Role
	Pattern  string
}

// The Guard of a public route, and of one with no sign of what guards it.
const (
	NoGuard      = "none"
	UnknownGuard = "unknown"
)

// NoTarget is the Target of a route that has none.
const NoTarget = "none"

// Routable reports whether Parsed holds the route's key.
func (r *Route) Routable() bool { return !r.KeyUnresolved && r.KeyError == nil }

// IsPublic reports whether the route is known to have no authorizer.
func (r *Route) IsPublic() bool { return r.Authorizer == "" && !r.GuardUnresolved }

// IsGuarded reports whether the route is known to have an authorizer.
func (r *Route) IsGuarded() bool { return r.Authorizer != "" && !r.GuardUnresolved }

// ShownAuthorizer is Authorizer, but never empty for a route that may have one.
func (r *Route) ShownAuthorizer() string {
	if r.Authorizer == "" && r.GuardUnresolved {
		return UnknownGuard
	}
	return r.Authorizer
}

// Guard describes the route's authorizer and scopes.
func (r *Route) Guard() string {
	switch {
	case r.IsPublic():
		return NoGuard
	case len(r.Scopes) == 0:
		return r.ShownAuthorizer()
	}
	return r.ShownAuthorizer() + " [" + strings.Join(r.Scopes, " ") + "]"
}

// ShownTarget is Target, with a word for a route that streams.
func (r *Route) ShownTarget() string {
	if r.Transfer.Streams {
		return r.Target + " (streams)"
	}
	return r.Target
}

// Condition is a CloudFormation condition, or its opposite.
type Condition struct {
	Name    string // qualified by its stack
	Negated bool
}

func (c Condition) String() string {
	if c.Negated {
		return "not " + c.Name
	}
	return c.Name
}

// Excludes reports whether two routes can never both exist.
func (r *Route) Excludes(other *Route) bool {
	return slices.ContainsFunc(r.Conditions, func(c Condition) bool {
		return slices.Contains(other.Conditions, Condition{c.Name, !c.Negated})
	})
}

// Lambda is a route's integration with a function.
type Lambda struct {
	Function       *Function
	PayloadVersion string
	Timeout        time.Duration // zero for the gateway's default
	// EnvironmentPrefix starts the variables that describe this route's API.
	EnvironmentPrefix string
	// IsToldFamily means that those variables include a family.
	IsToldFamily bool
}

// Function is a Lambda function.
type Function struct {
	Name    string
	Where   string // how a message points at the function
	CodeDir string // empty when the code is not in a local folder
	// Timeout is Lambda's default if TimeoutUnresolved.
	Timeout           time.Duration
	TimeoutUnresolved bool
	MemoryMB          int
	// Environment has ${…} for what only a deployment knows.
	Environment map[string]string
	// UnresolvedVariables names the variables that hold such a placeholder.
	UnresolvedVariables []string
	// TaskWorkers has the worker of each server that has tasks, by the server's environment prefix.
	TaskWorkers map[string]*Function
}
