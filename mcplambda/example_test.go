package mcplambda_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/aws/aws-lambda-go/events"
	"github.com/mcpfamily/mcpfamily/mcplambda"
)

func ExampleAdapt() {
	function := mcplambda.Adapt(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = fmt.Fprint(w, r.URL.EscapedPath())
	}))

	reply, err := function(context.Background(), events.APIGatewayV2HTTPRequest{
		Version: "2.0", RouteKey: "POST /{tenant}/mcp", RawPath: "/prod/a b/mcp", PathParameters: map[string]string{"tenant": "a b"},
		RequestContext: events.APIGatewayV2HTTPRequestContext{Stage: "prod"},
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(reply.StatusCode, reply.Body)
	// Output: 200 /a%20b/mcp
}

func ExampleStart() {
	var facade http.Handler // from mcpfacade.New

	mcplambda.Start(facade)
}
