// Package speed_test compares a whole tool call with the same call through a plain adapter.
// It is a module of its own, to keep that adapter out of the library's go.mod.
package speed_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/awslabs/aws-lambda-go-api-proxy/httpadapter"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/mcpfamily/mcpfamily/internal/testhelp/benchratio"
	"github.com/mcpfamily/mcpfamily/mcpapp"
	"github.com/mcpfamily/mcpfamily/mcpaws"
	"github.com/mcpfamily/mcpfamily/mcpbroker"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcpfacade/mcpfacadetest"
	"github.com/mcpfamily/mcpfamily/mcplambda"
	"github.com/mcpfamily/mcpfamily/mcpsdk"
)

type text struct {
	Text string `json:"text"`
}

func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "speed"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "echo"},
		func(_ context.Context, _ *mcp.CallToolRequest, in text) (*mcp.CallToolResult, any, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, nil, nil
		})
	return server
}

// ours is what the starter runs: an app with the broker, a scope, and a record that is written to a pipe,
// as Lambda's standard error is. It returns a user's token from that broker.
func ours(b *testing.B) (facade http.Handler, token string) {
	provider := mcpfacadetest.NewProvider(b)
	b.Setenv("MCP_FAMILY", "v1;broker")
	b.Setenv("MCP_BASE_URL", baseURL)
	b.Setenv("MCP_BROKER_TABLE", "unused")
	b.Setenv("MCP_BROKER_KEYS", "unused")

	app := mcpapp.New("speed", "1.0.0")
	app.AllowAnyUser, app.Logger = true, slog.New(slog.NewJSONHandler(drainedPipe(b), nil))
	app.Provider = &mcpfacade.Provider{
		Issuer: provider.Issuer, Client: &mcpfacade.ProviderClient{ID: "broker"}, AssertionIssuers: []string{provider.Issuer},
	}
	const secret = "a secret of at least 24 bytes"
	mcpaws.AddBroker(app, &mcpbroker.Config{
		Store:   mcpbroker.NewMemoryStore(),
		Keys:    func(context.Context) (string, error) { return strings.Repeat("k", 32), nil },
		Clients: []mcpbroker.Client{{ID: "app", Secret: secret, EnterpriseOnly: true}},
		Entitle: func(context.Context, mcpfacade.Endpoint, *mcpfacade.Claims) ([]string, error) {
			return []string{"use"}, nil
		},
	})
	mcpapp.AddTool(app, mcpapp.Tool{Name: "echo", Title: "Echo", Description: "Echoes.", Effect: mcpapp.Reads, Scopes: []string{"use"}},
		func(_ context.Context, _ mcpsdk.Caller, in text) (string, error) { return in.Text, nil })
	facade, err := app.Facade()
	if err != nil {
		b.Fatal(err)
	}

	form := url.Values{
		"grant_type": {"urn:ietf:params:oauth:grant-type:jwt-bearer"}, "client_id": {"app"}, "client_secret": {secret},
		"assertion": {provider.IDJAG(b, baseURL+"/acme/mcp", "app", mcpfacadetest.User{Subject: "ada", Scopes: []string{"use"}})},
	}
	r := httptest.NewRequestWithContext(b.Context(), http.MethodPost,
		baseURL+"/.well-known/oauth-authorization-server/acme/mcp/token", strings.NewReader(form.Encode()))
	r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	w := httptest.NewRecorder()
	facade.ServeHTTP(w, r)
	var issued struct {
		AccessToken string `json:"access_token"`
	}
	if _ = json.Unmarshal(w.Body.Bytes(), &issued); issued.AccessToken == "" {
		b.Fatalf("the token route said %s", w.Body)
	}
	return facade, issued.AccessToken
}

const baseURL = "https://mcp.example.com"

// drainedPipe is read by another process, as in Lambda.
func drainedPipe(b *testing.B) io.Writer {
	reader := exec.CommandContext(b.Context(), "cat")
	pipe, err := reader.StdinPipe()
	if err == nil {
		err = reader.Start()
	}
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = reader.Wait() }) // it was stopped
	return pipe
}

func unchecked() http.Handler {
	server := newServer()
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
}

func eventOf(size int, token string) []byte {
	const sentence = `Forty bytes of text, with "a quotation".`
	arguments, _ := json.Marshal(text{strings.Repeat(sentence, size/len(sentence))})
	event := events.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: "POST /{client_namespace}/mcp", RawPath: "/acme/mcp",
		PathParameters: map[string]string{"client_namespace": "acme"},
		Headers: map[string]string{
			"authorization": "Bearer " + token, "content-type": "application/json", "accept": "application/json, text/event-stream",
			"host": "mcp.example.com", "mcp-protocol-version": "2025-11-25", "user-agent": "client/1.0",
			"x-amzn-trace-id": "Root=1-00000000-000000000000000000000000", "x-forwarded-for": "192.0.2.1",
			"x-forwarded-port": "443", "x-forwarded-proto": "https",
		},
		Body: `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":` + string(arguments) + `}}`,
	}
	event.RequestContext.Stage, event.RequestContext.DomainName, event.RequestContext.HTTP.Method = "$default", "mcp.example.com", "POST"
	payload, _ := json.Marshal(event)
	return payload
}

func BenchmarkAToolCallAgainstNoChecks(b *testing.B) {
	peer := httpadapter.NewV2(unchecked()).ProxyWithContext
	facade, token := ours(b)
	plain := throughRuntimeAPI(b, func() { lambda.Start(peer) })
	untold := throughRuntimeAPI(b, func() { mcplambda.Start(facade) })
	b.Setenv("MCP_BUFFERED", "true") // as the starter's stack does
	compare(b, "Start", token, throughRuntimeAPI(b, func() { mcplambda.Start(facade) }), plain)
	compare(b, "Start for either door", token, untold, plain)
	compare(b, "AdaptAny", token, inMemory(mcplambda.AdaptAny(facade)), inMemory(peer))
}

func compare(b *testing.B, name, token string, checked, plain function) {
	for _, size := range []int{100, 1 << 20} {
		b.Run(fmt.Sprint(name, " with ", size, " bytes"), func(b *testing.B) {
			event := eventOf(size, token)
			calling := func(f function) func() {
				return func() {
					if reply := f(event); !bytes.Contains(reply, []byte(`\"result\":{\"content\"`)) {
						b.Fatalf("the reply is %.300s", reply)
					}
				}
			}
			benchratio.Report(b, max(1, 1000/size), calling(checked), calling(plain))
		})
	}
}
