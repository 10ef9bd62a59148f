package mcpsdk_test

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcpsdk"
)

func ExampleHandler() {
	var config mcpfacade.Config // from mcpfacade.ConfigFromEnv

	server := mcp.NewServer(&mcp.Implementation{Name: "greeter", Version: "1.0.0"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "greet"},
		func(ctx context.Context, _ *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			caller, _ := mcpsdk.CallerFrom(ctx)
			return nil, map[string]string{"hello": caller.Subject, "tenant": caller.Tenant}, nil
		})
	config.Handler = mcpsdk.Handler(server, nil)
}
