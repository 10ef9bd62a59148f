// Command function is the streaming example's Lambda function. Its tool countdown
// reports progress once a second.
//
// OAUTH_ISSUER names the OAuth provider. Logins are relayed to it, unless
// OAUTH_MODE is "direct".
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/examples/internal/login"
	"github.com/mcpfamily/mcpfamily/examples/internal/mcpserver"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcplambda"
)

func main() {
	server := mcpserver.New()
	mcp.AddTool(server, &mcp.Tool{Name: "countdown", Description: "Counts down, and reports each second."}, countdown)

	config, err := login.Config()
	if err != nil {
		log.Fatal(err)
	}
	// Without JSONResponse, the SDK answers with an event stream.
	config.Handler = mcpserver.Handler(server, &mcp.StreamableHTTPOptions{Stateless: true})
	facade, err := mcpfacade.New(config)
	if err != nil {
		log.Fatal(err)
	}
	mcplambda.Start(facade)
}

type length struct {
	Seconds int `json:"seconds" jsonschema:"how long to count, up to 890"`
}

func countdown(ctx context.Context, call *mcp.CallToolRequest, of length) (*mcp.CallToolResult, length, error) {
	if of.Seconds < 0 || of.Seconds > 890 {
		return nil, of, fmt.Errorf("seconds is %d; give 0 to 890, since the function has 15 minutes", of.Seconds)
	}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for done := range of.Seconds {
		if token := call.Params.GetProgressToken(); token != nil {
			err := call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
				ProgressToken: token, Progress: float64(done + 1), Total: float64(of.Seconds),
				Message: fmt.Sprintf("%d to go", of.Seconds-done),
			})
			if err != nil {
				return nil, of, err
			}
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return nil, of, ctx.Err()
		}
	}
	return nil, of, nil
}
