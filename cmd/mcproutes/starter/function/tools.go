package main

import (
	"context"
	"errors"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcpsdk"
)

// newServer has the tools. Add yours here.
func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "my-server", Version: "0.1.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "whoami", Description: "Says who is calling, and for which tenant."}, whoami)
	return server
}

type identity struct {
	User   string `json:"user"`
	Tenant string `json:"tenant"`
}

// whoami takes the tenant from the caller. Never take it from an argument, which a model writes.
func whoami(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, identity, error) {
	caller, ok := mcpsdk.CallerFrom(ctx)
	if !ok {
		return nil, identity{}, errors.New("the request did not come through the facade")
	}
	return nil, identity{User: caller.Subject, Tenant: caller.Tenant}, nil
}
