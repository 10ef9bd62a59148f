// Package apicheck finds the faults of a whole HTTP API that would otherwise
// show at deploy time or at first login.
package apicheck

import (
	"fmt"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
)

// Severity says how bad a finding is.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // the deployment or a login will fail
	Warning Severity = "warning" // it deploys, but probably not as meant
	Note    Severity = "note"    // something could not be checked
)

// The codes of findings. Users put them in acknowledgements and flags, so they
// never change.
const (
	InvalidKey           = "invalid-route-key"
	Duplicate            = "duplicate-route"
	TooManyRoutes        = "too-many-routes"
	TooManyScopes        = "too-many-scopes"
	Overlap              = "overlap"
	GuardedFallback      = "guarded-fallback"
	WellKnownUnreachable = "well-known-unreachable"
	CORSHidesChallenge   = "cors-hides-challenge"
	PolicySize           = "policy-size"
	StackSize            = "stack-size"
	MissingCompanion     = "missing-companion"
	GuardedCompanion     = "guarded-companion"
	Unchecked            = "unchecked"
)

// Codes lists every code.
var Codes = []string{
	InvalidKey, Duplicate, TooManyRoutes, TooManyScopes, Overlap, GuardedFallback, WellKnownUnreachable,
	CORSHidesChallenge, PolicySize, StackSize, MissingCompanion, GuardedCompanion, Unchecked,
}

// Finding is one fault, with its fix.
type Finding struct {
	Severity Severity `json:"severity"`
	Code     string   `json:"code"`
	// Subject is the API, function or stack that has the fault.
	Subject string `json:"subject"`
	Message string `json:"message"`
}

type report struct {
	subject  string
	findings []Finding
}

func (r *report) add(severity Severity, code, format string, args ...any) {
	r.findings = append(r.findings, Finding{severity, code, r.subject, fmt.Sprintf(format, args...)})
}

func describe(route *apimodel.Route) string {
	return fmt.Sprintf("%q (%s)", route.Key, route.Where)
}
