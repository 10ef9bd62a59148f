package mcplambda

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"

	"github.com/aws/aws-lambda-go/events"

	"github.com/mcpfamily/mcpfamily/internal/request/officecall"
	"github.com/mcpfamily/mcpfamily/internal/shared/taskmessage"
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

	// Only a back office's event has these.
	officecall.Call

	Context anyContext `json:"requestContext"`
}

// anyContext has the fields that we use of both doors' request contexts.
type anyContext struct {
	events.APIGatewayV2HTTPRequestContext

	// Only a REST API's has these.
	Path             string `json:"path"`
	Protocol         string `json:"protocol"`
	RequestTime      string `json:"requestTime"`
	RequestTimeEpoch int64  `json:"requestTimeEpoch"`
	Identity         struct {
		SourceIP  string `json:"sourceIp"`
		UserAgent string `json:"userAgent"`
	} `json:"identity"`

	// RawAuthorizer has another shape at each door, so it waits until the door is known.
	RawAuthorizer json.RawMessage `json:"authorizer"`
}

func (c *anyContext) decodeAuthorizer(into any) error {
	if c.RawAuthorizer == nil {
		return nil
	}
	return json.Unmarshal(c.RawAuthorizer, into)
}

func (e *anyEvent) serve(ctx context.Context, handler http.Handler) (any, error) {
	if e.Version != "" {
		e.RequestContext = e.Context.APIGatewayV2HTTPRequestContext
		if err := e.Context.decodeAuthorizer(&e.RequestContext.Authorizer); err != nil {
			return nil, err
		}
		return Adapt(handler)(ctx, e.APIGatewayV2HTTPRequest)
	}
	if e.Format != 0 {
		ctx, cancel := endingEarly(ctx, contextMargin(ctx))
		defer cancel()
		return officecall.Serve(ctx, e.Call), nil
	}
	if slices.ContainsFunc(e.Records, func(r taskmessage.Record) bool { return taskmessage.IsOurs(r.Body) }) {
		return work(ctx, handler, e.Records)
	}
	event, err := asHTTPEvent(e)
	if e.Resource == "" || err != nil {
		return nil, errOtherEvent
	}
	return stream(ctx, handler, event, e.MultiValueHeaders), nil
}
