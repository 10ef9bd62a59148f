// Command conformance is a Lambda function with the tools, resources and prompts
// that the official MCP conformance scenarios ask for by name. Their runner cannot
// log in, so it is unauthenticated. Given BACKEND, it forwards to that server instead.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/mcpfamily/mcpfamily/mcpfacade"
	"github.com/mcpfamily/mcpfamily/mcplambda"
)

// binary is not text, so it shows that content survives each encoding on its way.
var binary = []byte{0x89, 0x00, 0xff, 0xfe}

func main() {
	server := mcp.NewServer(&mcp.Implementation{Name: "conformance", Version: "1.0.0"}, &mcp.ServerOptions{
		CompletionHandler: func(context.Context, *mcp.CompleteRequest) (*mcp.CompleteResult, error) {
			return &mcp.CompleteResult{Completion: mcp.CompletionResultDetails{Values: []string{"one"}}}, nil
		},
	})
	addTools(server)
	addResources(server)
	addPrompts(server)

	config, err := mcpfacade.ConfigFromEnv("")
	if err != nil {
		log.Fatal(err)
	}
	config.Unauthenticated = true
	config.Handler = mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server },
		&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})
	if backend, _ := url.Parse(os.Getenv("BACKEND")); backend != nil && backend.Host != "" {
		config.Handler = httputil.NewSingleHostReverseProxy(backend)
	}
	facade, err := mcpfacade.New(config)
	if err != nil {
		log.Fatal(err)
	}
	mcplambda.Start(facade)
}

func text(s string) mcp.Content { return &mcp.TextContent{Text: s} }
func image() mcp.Content        { return &mcp.ImageContent{Data: binary, MIMEType: "image/png"} }

func embedded(uri string) mcp.Content {
	return &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{URI: uri, MIMEType: "text/plain", Text: "embedded"}}
}

func addTools(server *mcp.Server) {
	add := func(name string, schema any, err error, content ...mcp.Content) {
		mcp.AddTool(server, &mcp.Tool{Name: name, Description: "For one scenario.", InputSchema: schema},
			func(context.Context, *mcp.CallToolRequest, any) (*mcp.CallToolResult, any, error) {
				return &mcp.CallToolResult{Content: content}, nil, err
			})
	}
	add("test_simple_text", nil, nil, text("plain"))
	add("test_image_content", nil, nil, image())
	add("test_audio_content", nil, nil, &mcp.AudioContent{Data: binary, MIMEType: "audio/wav"})
	add("test_embedded_resource", nil, nil, embedded("test://embedded-resource"))
	add("test_multiple_content_types", nil, nil, text("mixed"), image(), embedded("test://mixed-content-resource"))
	add("test_error_handling", nil, errors.New("as asked"))
	add("json_schema_2020_12_tool", json.RawMessage(`{
		"$schema": "https://json-schema.org/draft/2020-12/schema", "type": "object", "additionalProperties": false,
		"$defs": {"address": {"type": "string"}}, "properties": {"address": {"$ref": "#/$defs/address"}}}`), nil)
}

func addResources(server *mcp.Server) {
	read := func(_ context.Context, request *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		uri := request.Params.URI
		contents := &mcp.ResourceContents{URI: uri, MIMEType: "text/plain", Text: "the text of " + uri}
		if uri == "test://static-binary" {
			contents = &mcp.ResourceContents{URI: uri, MIMEType: "image/png", Blob: binary}
		}
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{contents}}, nil
	}
	for _, name := range []string{"static-text", "static-binary"} {
		server.AddResource(&mcp.Resource{Name: name, Description: "For one scenario.", URI: "test://" + name}, read)
	}
	server.AddResourceTemplate(&mcp.ResourceTemplate{Name: "template", URITemplate: "test://template/{id}/data"}, read)
}

func addPrompts(server *mcp.Server) {
	for name, content := range map[string]func(arguments map[string]string) mcp.Content{
		"test_simple_prompt": func(map[string]string) mcp.Content { return text("plain") },
		"test_prompt_with_arguments": func(a map[string]string) mcp.Content {
			return text(a["arg1"] + " " + a["arg2"])
		},
		"test_prompt_with_embedded_resource": func(a map[string]string) mcp.Content { return embedded(a["resourceUri"]) },
		"test_prompt_with_image":             func(map[string]string) mcp.Content { return image() },
	} {
		server.AddPrompt(&mcp.Prompt{Name: name, Description: "For one scenario."},
			func(_ context.Context, request *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
				return &mcp.GetPromptResult{
					Messages: []*mcp.PromptMessage{{Role: "user", Content: content(request.Params.Arguments)}},
				}, nil
			})
	}
}
