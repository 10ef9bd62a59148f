package mcpfacade

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/weburl"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// admitOrigin sets a response's CORS headers, or refuses a foreign page.
func (f *facade) admitOrigin(w http.ResponseWriter, r *http.Request, c *call, route *route) bool {
	role := route.Role
	if role == mcproutes.RolePreflight {
		role = route.siblings[0].Role
	}
	switch role {
	case mcproutes.RoleAuthorize:
		return true // browsers navigate to it
	case mcproutes.RoleMCP, mcproutes.RoleToken:
	default:
		w.Header().Set("Access-Control-Allow-Origin", "*") // metadata is public
		return true
	}
	origins := r.Header["Origin"]
	if len(origins) == 0 {
		return true
	}
	w.Header().Add("Vary", "Origin")
	if own, _ := weburl.Split(c.baseURL); len(origins) > 1 || (!f.addresses.origins[origins[0]] && origins[0] != own) {
		writeError(w, http.StatusForbidden, "access_denied", "pages from this origin may not call the server; add it to AllowedOrigins")
		return false
	}
	w.Header().Set("Access-Control-Allow-Origin", origins[0])
	w.Header().Set("Access-Control-Expose-Headers", "WWW-Authenticate, Mcp-Session-Id, Mcp-Protocol-Version, Retry-After")
	return true
}

// mcpRequestHeader matches what browser clients send. Mcp-Param-* has no fixed
// list, so a preflight's answer repeats the names that it asked about.
var mcpRequestHeader = regexp.MustCompile(`^(accept|authorization|content-type|last-event-id|traceparent|tracestate|baggage|mcp-[\w.-]+)$`)

func servePreflight(w http.ResponseWriter, r *http.Request, route *route) {
	var methods, headers []string
	for _, sibling := range route.siblings {
		methods = append(methods, sibling.Method)
	}
	for name := range strings.SplitSeq(strings.Join(r.Header.Values("Access-Control-Request-Headers"), ","), ",") {
		if name = strings.ToLower(strings.TrimSpace(name)); mcpRequestHeader.MatchString(name) {
			headers = append(headers, name)
		}
	}
	w.Header().Add("Vary", "Access-Control-Request-Headers")
	w.Header().Set("Access-Control-Allow-Methods", strings.Join(methods, ", "))
	w.Header().Set("Access-Control-Allow-Headers", strings.Join(headers, ", "))
	w.Header().Set("Access-Control-Max-Age", "3600")
	w.WriteHeader(http.StatusNoContent)
}
