package mcplambda

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/aws/aws-lambda-go/events"
	"github.com/mcpfamily/mcpfamily/internal/shared/taskmessage"
	fastjson "github.com/segmentio/encoding/json" // the MCP SDK links it anyway
)

var errOtherEvent = errors.New("mcplambda: the event is not API Gateway's; invoke this function from an HTTP API " +
	"with PayloadFormatVersion 2.0, or from a REST API with ResponseTransferMode STREAM")

// An anyEvent has the fields of both doors' events, so that a body is decoded only once.
type anyEvent struct {
	events.APIGatewayV2HTTPRequest

	// Only a REST API's event has these.
	Resource          string              `json:"resource"`
	Path              string              `json:"path"`
	HTTPMethod        string              `json:"httpMethod"`
	MultiValueQuery   map[string][]string `json:"multiValueQueryStringParameters"`
	MultiValueHeaders map[string][]string `json:"multiValueHeaders"`

	// Only a task worker's event has these.
	Records []taskmessage.Record `json:"Records"`

	// Context has another shape at each door, so it waits until the door is known.
	Context json.RawMessage `json:"requestContext"`
}

func (e *anyEvent) decodeContext(into any) error {
	if e.Context == nil {
		return nil
	}
	return fastjson.Unmarshal(e.Context, into)
}

func (e *anyEvent) serve(ctx context.Context, handler http.Handler) (any, error) {
	if e.Version != "" {
		if err := e.decodeContext(&e.RequestContext); err != nil {
			return nil, err
		}
		return Adapt(handler)(ctx, e.APIGatewayV2HTTPRequest)
	}
	if len(e.Records) > 0 && taskmessage.IsOurs(e.Records[0].Body) {
		return nil, work(ctx, handler, e.Records)
	}
	rest := &events.APIGatewayProxyRequest{
		Resource: e.Resource, Path: e.Path, HTTPMethod: e.HTTPMethod, Body: e.Body, IsBase64Encoded: e.IsBase64Encoded,
		Headers: e.Headers, MultiValueHeaders: e.MultiValueHeaders, PathParameters: e.PathParameters,
		QueryStringParameters: e.QueryStringParameters, MultiValueQueryStringParameters: e.MultiValueQuery,
		StageVariables: e.StageVariables,
	}
	if e.Resource == "" || e.decodeContext(&rest.RequestContext) != nil {
		return nil, errOtherEvent
	}
	return stream(ctx, handler, rest), nil
}
