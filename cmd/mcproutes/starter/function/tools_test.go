package main

import (
	"fmt"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcpfacade/mcpfacadetest"
	"github.com/mcpfamily/mcpfamily/mcpsdk"
)

func newTestServer(t *testing.T) *mcpfacadetest.Server {
	return mcpfacadetest.NewServer(t, mcpfacade.Config{Handler: mcpsdk.Handler(newServer(), nil), Permit: isMember})
}

func TestWhoami(t *testing.T) {
	session := newTestServer(t).Connect(t, "/acme/mcp", mcpfacadetest.User{Subject: "ada"})
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"})
	if err != nil {
		t.Fatal(err)
	}
	if got, want := fmt.Sprint(result.StructuredContent), "map[tenant:acme user:ada]"; got != want {
		t.Errorf("whoami said %s, want %s", got, want)
	}
}

func TestAnotherTenantsUserIsRefused(t *testing.T) {
	stranger := mcpfacadetest.User{Subject: "gil", Tenants: []string{"globex"}}
	if _, err := newTestServer(t).TryConnect(t, "/acme/mcp", stranger, nil); err == nil {
		t.Error("a user of globex got in at acme, want a refusal")
	}
}
