// Package mcpbroker makes each MCP endpoint its own OAuth authorization server.
// Clients register with it and users consent at it. It logs them in at the tenant's
// provider as one fixed client, and then issues tokens of its own.
//
// Give what [New] returns to mcpfacade as Config.Broker. A login then goes through
// these files, in this order:
//
//	register.go, document.go   who the client is
//	authorize.go, consent.go   the request, and the user's consent
//	callback.go, provider.go   who the user is
//	token.go, refresh.go       the client's tokens
//
// Only grants are stored (grant.go). Everything else is a sealed value that its
// holder carries (seal.go).
package mcpbroker
