// Command mcpgo is mark3labs/mcp-go as a client, in a module of its own so that users
// do not depend on it.
//
// Usage: mcpgo URL SECONDS
//
// It logs in and calls whoami, and calls it again after SECONDS. It prints the URL to
// log in at, reads the URL that the login ended at, and prints both answers as JSON.
package main

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/url"
	"os"
	"time"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	ctx := context.Background()
	c := must(client.NewOAuthStreamableHttpClient(os.Args[1], client.OAuthConfig{
		RedirectURI: "http://127.0.0.1/callback", TokenStore: client.NewMemoryTokenStore(), PKCEEnabled: true,
	}))
	check(c.Start(ctx))
	var hello mcp.InitializeRequest
	hello.Params.ClientInfo = mcp.Implementation{Name: "mcpgo", Version: "1.0.0"}
	_, err := c.Initialize(ctx, hello)
	if !client.IsOAuthAuthorizationRequiredError(err) {
		log.Fatalf("the server asked for no login: %v", err)
	}
	logIn(ctx, client.GetOAuthHandler(err))
	must(c.Initialize(ctx, hello))

	var call mcp.CallToolRequest
	call.Params.Name = "whoami"
	before := must(c.CallTool(ctx, call))
	time.Sleep(must(time.ParseDuration(os.Args[2] + "s")))
	after := must(c.CallTool(ctx, call))
	check(json.NewEncoder(os.Stdout).Encode([]any{before.StructuredContent, after.StructuredContent}))
}

func logIn(ctx context.Context, handler *transport.OAuthHandler) {
	check(handler.RegisterClient(ctx, "mcpgo"))
	verifier := must(client.GenerateCodeVerifier())
	fmt.Println(must(handler.GetAuthorizationURL(ctx, must(client.GenerateState()),
		client.GenerateCodeChallenge(verifier))))

	var end string
	must(fmt.Scanln(&end))
	check(handler.ProcessAuthorizationCallback(ctx, must(url.Parse(end)).Query(), verifier))
}
