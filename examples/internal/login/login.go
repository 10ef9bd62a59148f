// Package login has the login settings of examples/function, for the other examples to share.
package login

import (
	"context"
	"os"
	"slices"

	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

// Config lacks only a Handler.
func Config() (mcpfacade.Config, error) {
	config, err := mcpfacade.ConfigFromEnv("")
	config.Permit = isMember
	config.Provider = &mcpfacade.Provider{Issuer: os.Getenv("OAUTH_ISSUER"), RequiredScopes: []string{"mcp"}}
	if os.Getenv("OAUTH_MODE") == "direct" {
		config.Provider.Mode = mcpfacade.ModeDirect
	}
	return config, err
}

func isMember(_ context.Context, endpoint mcpfacade.Endpoint, claims *mcpfacade.Claims) (bool, error) {
	tenants, _ := claims.Raw["tenants"].([]any)
	return slices.Contains(tenants, any(endpoint.Tenant())), nil
}
