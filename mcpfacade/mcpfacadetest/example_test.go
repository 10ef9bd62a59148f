package mcpfacadetest_test

import (
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcpfacade/mcpfacadetest"
	"github.com/mcpfamily/mcpfamily/mcpsdk"
)

func ExampleNewServer() {
	var t *testing.T       // your test's own
	var server *mcp.Server // the one with your tools

	config := mcpfacade.Config{Handler: mcpsdk.Handler(server, nil)}
	session := mcpfacadetest.NewServer(t, config).Connect(t, "/acme/mcp", mcpfacadetest.User{Subject: "ada"})
	if _, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "whoami"}); err != nil {
		t.Fatal(err)
	}
}
