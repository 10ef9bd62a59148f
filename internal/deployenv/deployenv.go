// Package deployenv is the agreement between the construct, which tells a
// function what was deployed, and the facade, which reads it.
package deployenv

// The names of the environment variables, before any prefix.
const (
	Family            = "MCP_FAMILY"
	BaseURL           = "MCP_BASE_URL"
	Endpoint          = "MCP_ENDPOINT"
	AllowedOrigins    = "MCP_ALLOWED_ORIGINS"
	SessionTable      = "MCP_SESSION_TABLE"
	SessionTTLMinutes = "MCP_SESSION_TTL_MINUTES"
)
