// Command function is the tenants example's Lambda function. It has a tool that needs
// a scope of its own, quotas, and a record of each request.
//
// OAUTH_ISSUER names the OAuth provider. Logins are relayed to it, unless
// OAUTH_MODE is "direct".
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/examples/internal/login"
	"github.com/mcpfamily/mcpfamily/examples/internal/mcpserver"
	"github.com/mcpfamily/mcpfamily/mcpaws/quota"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcplambda"
)

func main() {
	server := mcpserver.New()
	mcp.AddTool(server, &mcp.Tool{Name: "delete_report", Description: "Pretends to delete a report."}, deleteReport)
	config, err := login.Config()
	if err != nil {
		log.Fatal(err)
	}
	config.Handler = mcpserver.Handler(server, &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})

	config.Provider.Rules = &mcpfacade.ScopeRules{
		Tools: map[string][]string{"delete_report": {"reports:write"}},
	}

	counter, err := quota.CounterFromEnv("") // the table that was deployed
	if err != nil {
		log.Fatal(err)
	}
	config.Quota = &mcpfacade.Quota{Counter: counter, Limits: mcpfacade.Limits{
		Tenant: mcpfacade.Limit{Requests: 10_000, Per: time.Hour},
		User:   mcpfacade.Limit{Requests: 100, Per: time.Hour},
	}}

	config.OnRecord = mcpfacade.EmitMetrics(os.Stdout, "MCP")

	facade, err := mcpfacade.New(config)
	if err != nil {
		log.Fatal(err)
	}
	mcplambda.Start(facade)
}

func deleteReport(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "deleted"}}}, nil, nil
}
