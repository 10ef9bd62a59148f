package mcpcdk_test

import (
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/mcpfamily/mcpfamily/constructs/mcpcdktest"
)

func TestOwnRoutesArePublicAndGoToTheFunction(t *testing.T) {
	own := []string{"GET /health", "ANY /files/{name}/raw"}
	attached, streaming := newStack(), newStack()
	api := awsapigatewayv2.NewHttpApi(attached, new("Api"), &awsapigatewayv2.HttpApiProps{DefaultAuthorizer: jwtAuthorizer("Jwt")})
	addServer(attached, serverProps{API: api, Family: oneEndpoint, OwnRoutes: own})
	addStreamingServer(streaming, streamingProps{Family: oneEndpoint, OwnRoutes: own})
	for _, routes := range [][]mcpcdktest.Route{mcpcdktest.Routes(t, attached), mcpcdktest.RESTRoutes(t, streaming)} {
		for i, route := range routes[8:] {
			if route.Key != own[1-i] || route.Authorizer != "" || route.Target != routes[0].Target || len(routes) != 10 {
				t.Errorf("%+v", route)
			}
		}
	}
	for says, key := range map[string]string{`"POST /{client_namespace}/mcp" too`: "POST /{t}/mcp", "upper-case": "/health"} {
		wantRefusal(t, func() { addServer(newStack(), serverProps{OwnRoutes: []string{key}}) }, "OwnRoutes", says)
	}
}
