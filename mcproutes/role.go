package mcproutes

import (
	"cmp"
	"slices"
)

// Role is the job that a route does.
type Role string

// The roles, in the order that a [Table] has them.
const (
	RoleMCP               Role = "mcp"                // the MCP transport
	RoleProtectedResource Role = "protected_resource" // RFC 9728 metadata
	RoleDiscovery         Role = "discovery"          // RFC 8414 metadata
	RoleSuffixDiscovery   Role = "suffix_discovery"   // the same, with the well-known name last
	RoleAuthorize         Role = "authorize"          // the OAuth authorization endpoint
	RoleToken             Role = "token"              // the OAuth token endpoint
	RoleRegister          Role = "register"           // the broker's client registration (RFC 7591)
	RoleConsent           Role = "consent"            // the answer to the broker's consent page
	RoleRevoke            Role = "revoke"             // the broker's token revocation (RFC 7009)
	RoleRootDiscovery     Role = "root_discovery"     // RFC 8414 metadata for the whole host
	RoleCallback          Role = "callback"           // where providers send a browser back to the broker
	RolePreflight         Role = "preflight"          // a CORS preflight
)

// RolePolicy is what a [Role] means to the code that deploys, checks or serves it.
type RolePolicy struct {
	// Methods are the methods that the role takes on its path.
	Methods []string
	// Public means that clients call it without a token, so it must never have
	// a gateway authorizer.
	Public bool
	// CORS says which web pages may fetch it.
	CORS CORSPolicy
	// Reason tells a security reviewer why it needs no gateway authorizer.
	Reason string
}

// CORSPolicy says which web pages may fetch a route.
type CORSPolicy string

// The CORS policies.
const (
	// CORSNone is for a route that no page fetches: browsers navigate to it, or
	// it is itself a preflight. It gets no CORS headers and no preflight route.
	CORSNone CORSPolicy = "none"
	// CORSAllowedOrigins admits the server's own origin and those that it lists.
	CORSAllowedOrigins CORSPolicy = "allowed_origins"
	// CORSAnyOrigin admits every page.
	CORSAnyOrigin CORSPolicy = "any_origin"
)

// Policy returns what the role means. It returns false for an unknown role.
func (r Role) Policy() (RolePolicy, bool) {
	for _, row := range roles {
		if row.role == r {
			policy := row.policy
			policy.Methods = slices.Clone(policy.Methods)
			return policy, true
		}
	}
	return RolePolicy{}, false
}

// A placement says where a role's routes go.
type placement int

const (
	onEachPattern     placement = iota // at a path derived from each MCP pattern
	onTheHost                          // once
	onEachFetchedPath                  // on each path that a web page may fetch
)

type roleRow struct {
	role      Role
	placement placement
	path      derivation          // for onEachPattern
	hostPath  func(Family) string // for onTheHost
	// in reports whether a family has the role.
	in     func(Family) bool
	policy RolePolicy
}

// roles is the one table of roles. A new role needs a row here and a handler in
// mcpfacade, which refuses to start without one.
var roles = []roleRow{
	{
		role: RoleMCP, placement: onEachPattern, path: asMCP,
		in: func(Family) bool { return true },
		policy: RolePolicy{
			Methods: []string{"POST", "GET", "DELETE"}, CORS: CORSAllowedOrigins,
			Reason: "The function checks each token against its own endpoint. A gateway authorizer cannot send the " +
				"resource_metadata challenge that starts an MCP login.",
		},
	},
	{
		role: RoleProtectedResource, placement: onEachPattern, path: asProtectedResource,
		in:     func(f Family) bool { return f.OAuth != OAuthNone },
		policy: publicMetadata,
	},
	{
		role: RoleDiscovery, placement: onEachPattern, path: asDiscovery,
		in:     Family.hasFullOAuth,
		policy: publicMetadata,
	},
	{
		role: RoleSuffixDiscovery, placement: onEachPattern, path: asSuffixDiscovery,
		in:     Family.hasFullOAuth,
		policy: publicMetadata,
	},
	{
		role: RoleAuthorize, placement: onEachPattern, path: asAuthorize,
		in: Family.hasFullOAuth,
		policy: RolePolicy{
			Methods: []string{"GET"}, Public: true, CORS: CORSNone,
			Reason: "The OAuth authorization endpoint is where a user without a token starts to log in.",
		},
	},
	{
		role: RoleToken, placement: onEachPattern, path: asToken,
		in: Family.hasFullOAuth,
		policy: RolePolicy{
			Methods: []string{"POST"}, Public: true, CORS: CORSAllowedOrigins,
			Reason: "The OAuth token endpoint issues tokens; the provider authenticates each request to it.",
		},
	},
	{
		role: RoleRegister, placement: onEachPattern, path: asRegister,
		in: Family.hasBroker,
		policy: RolePolicy{
			Methods: []string{"POST"}, Public: true, CORS: CORSAllowedOrigins,
			Reason: "Clients register before they have a token (RFC 7591). Registering stores nothing and grants nothing.",
		},
	},
	{
		role: RoleConsent, placement: onEachPattern, path: asAuthorize,
		in: Family.hasBroker,
		policy: RolePolicy{
			Methods: []string{"POST"}, Public: true, CORS: CORSNone,
			Reason: "A user answers the consent page before logging in. The form is tied to that browser by a cookie.",
		},
	},
	{
		role: RoleRevoke, placement: onEachPattern, path: asRevoke,
		in: Family.hasBroker,
		policy: RolePolicy{
			Methods: []string{"POST"}, Public: true, CORS: CORSAllowedOrigins,
			Reason: "A client ends its own grant by presenting the token to revoke (RFC 7009).",
		},
	},
	{
		role: RoleRootDiscovery, placement: onTheHost,
		hostPath: func(Family) string { return asDiscovery.of("/") },
		in:       func(f Family) bool { return f.RootDiscovery },
		policy:   publicMetadata,
	},
	{
		role: RoleCallback, placement: onTheHost,
		hostPath: func(f Family) string { return cmp.Or(f.CallbackPath, DefaultCallbackPath) },
		in:       Family.hasBroker,
		policy: RolePolicy{
			Methods: []string{"GET"}, Public: true, CORS: CORSNone,
			Reason: "The OAuth provider sends a browser here to finish a login. Its state works once, in that browser.",
		},
	},
	{
		role: RolePreflight, placement: onEachFetchedPath,
		in: func(f Family) bool { return f.Preflight },
		policy: RolePolicy{
			Methods: []string{"OPTIONS"}, Public: true, CORS: CORSNone,
			Reason: "Browsers send CORS preflight requests without credentials.",
		},
	},
}

var publicMetadata = RolePolicy{
	Methods: []string{"GET"}, Public: true, CORS: CORSAnyOrigin,
	Reason: "OAuth metadata is public by design: clients read it to learn how to get a token (RFC 9728, RFC 8414).",
}

func (f Family) hasFullOAuth() bool { return f.OAuth == OAuthFull }

func (f Family) hasBroker() bool { return f.Broker }

// rowsAt returns the family's roles that have a placement.
func (f Family) rowsAt(where placement) []*roleRow {
	var rows []*roleRow
	for i := range roles {
		if row := &roles[i]; row.placement == where && row.in(f) {
			rows = append(rows, row)
		}
	}
	return rows
}

// appendRoutes adds the role's routes on the path of at, one for each method.
func (row *roleRow) appendRoutes(table Table, at Route) Table {
	at.Role = row.role
	for _, method := range row.policy.Methods {
		at.Method = method
		table = append(table, at)
	}
	return table
}
