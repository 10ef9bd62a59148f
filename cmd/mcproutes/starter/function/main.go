// Command function is the Lambda function. It logs users in, checks each request, and runs the tools.
package main

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"os"
	"slices"

	"github.com/mcpfamily/mcpfamily/mcpaws"
	"github.com/mcpfamily/mcpfamily/mcpbroker"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcplambda"
	"github.com/mcpfamily/mcpfamily/mcpsdk"
)

func main() {
	slog.SetDefault(slog.New(slog.NewJSONHandler(os.Stderr, nil)))
	facade, err := newFacade()
	if err != nil {
		log.Fatal(err)
	}
	mcplambda.Start(facade)
}

// newFacade learns its routes, its address, its pool and its table from the stack.
func newFacade() (http.Handler, error) {
	config, err := mcpfacade.ConfigFromEnv("")
	if err != nil {
		return nil, err
	}
	config.Handler = mcpsdk.Handler(newServer(), nil)
	config.Permit = isMember
	config.OnRecord = mcpfacade.LogRecords(nil)
	if config.Provider, err = mcpaws.UserPoolFromEnv(""); err != nil {
		return nil, err
	}
	config.Provider.RequiredScopes = []string{"mcp"}

	settings, err := mcpaws.BrokerConfigFromEnv("")
	if err != nil {
		return nil, err
	}
	if config.Broker, err = mcpbroker.New(settings); err != nil {
		return nil, err
	}
	return mcpfacade.New(config)
}

// isMember lets a user in if they are in the tenant's group. Users cannot edit their groups,
// as they can their email address and their other attributes.
func isMember(_ context.Context, endpoint mcpfacade.Endpoint, claims *mcpfacade.Claims) (bool, error) {
	groups, _ := claims.Raw["cognito:groups"].([]any)
	return slices.Contains(groups, any(endpoint.Tenant())), nil
}
