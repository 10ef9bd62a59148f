package main

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcpfacade/mcpfacadetest"
	"github.com/mcpfamily/mcpfamily/mcplambda"
)

// invoke sends a JSON-RPC request to a function whose one tool is "tool". The
// function has three seconds.
func invoke(
	t *testing.T, tool func(context.Context, *mcp.CallToolRequest) string, body string,
) events.APIGatewayV2HTTPResponse {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "tool"},
		func(ctx context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: tool(ctx, r)}}}, nil, nil
		})
	verify := func(context.Context, string) (*mcpfacade.Claims, error) {
		return &mcpfacade.Claims{Subject: "ada", Audience: []string{"https://mcp.example.com/acme/mcp"}}, nil
	}
	facade, err := mcpfacade.New(mcpfacade.Config{
		BaseURL:  "https://mcp.example.com",
		Handler:  serveOverHTTP(server),
		Provider: &mcpfacade.Provider{Issuer: "https://login.example.com", Verify: verify},
	})
	if err != nil {
		t.Fatal(err)
	}

	event := events.APIGatewayV2HTTPRequest{Version: "2.0", RouteKey: "$default", RawPath: "/acme/mcp", Body: body}
	event.RequestContext.HTTP.Method = "POST"
	event.Headers = map[string]string{
		"authorization": "Bearer t", "content-type": "application/json", "accept": "application/json, text/event-stream",
	}
	invocation, cancel := context.WithTimeout(t.Context(), 3*time.Second)
	defer cancel()
	reply, err := mcplambda.Adapt(facade)(invocation, event)
	if err != nil || invocation.Err() != nil {
		t.Fatalf("%v; the invocation: %v", err, invocation.Err())
	}
	return reply
}

// The clock here is synctest's, so no real time passes.
func TestToolsKeepToTheirRequest(t *testing.T) {
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"tool"}}`
	const listen = `{"jsonrpc":"2.0","id":1,"method":"subscriptions/listen","params":{}}`
	var toldToStop bool
	for name, tt := range map[string]struct {
		tool         func(context.Context, *mcp.CallToolRequest) string
		body         string
		status       int
		says, logged string
	}{
		"reads TokenInfo": {
			func(_ context.Context, r *mcp.CallToolRequest) string { return r.Extra.TokenInfo.UserID }, call, 200, `"ada"`, "",
		},
		"panics": {
			func(context.Context, *mcp.CallToolRequest) string { panic("secret") }, call, 200, `"code":-32603`, "secret",
		},
		"ignores the deadline": {
			func(context.Context, *mcp.CallToolRequest) string { time.Sleep(time.Minute); return "" },
			call, 504, "ran out of time", "ran out of time",
		},
		"waits for the deadline": {func(ctx context.Context, _ *mcp.CallToolRequest) string {
			select {
			case <-ctx.Done():
				toldToStop = true
				time.Sleep(time.Millisecond)
			case <-time.After(time.Minute):
			}
			return ""
		}, call, 504, "ran out of time", "ran out of time"},
		"is listened to": {nil, listen, 404, `"code":-32601`, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var log strings.Builder
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
			reply := invoke(t, tt.tool, tt.body)
			time.Sleep(time.Minute) // lets a tool that was left behind end
			synctest.Wait()
			if reply.StatusCode != tt.status || !strings.Contains(reply.Body, tt.says) ||
				strings.Contains(reply.Body, "secret") {
				t.Errorf("a tool that %s: %d %s", name, reply.StatusCode, reply.Body)
			}
			if !strings.Contains(log.String(), tt.logged) {
				t.Errorf("a tool that %s: the log is %s", name, &log)
			}
		})
	}
	if !toldToStop {
		t.Error("the tool's context did not end with the request")
	}
}

func TestWhoami(t *testing.T) {
	config := mcpfacade.Config{Handler: newMCPHandler(), Permit: isMember}
	session := mcpfacadetest.NewServer(t, config).Connect(t, "/acme/mcp", mcpfacadetest.User{Subject: "ada"})

	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
	if err != nil || fmt.Sprint(result.StructuredContent) != "map[tenant:acme user:ada]" {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestWhoamiNamesTheAgent(t *testing.T) {
	ctx := mcpfacadetest.Context(t, "/acme/agents/bot/mcp", mcpfacadetest.User{Subject: "ada"})
	if _, got, err := whoami(ctx, nil, struct{}{}); err != nil || got.Agent != "bot" {
		t.Errorf("%+v, %v", got, err)
	}
}
