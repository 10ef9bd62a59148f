// Package mcplambda runs an [http.Handler] in AWS Lambda, behind either front door: an API Gateway HTTP
// API with payload format 2.0, or a REST API that streams. Use it as the last line of your function's
// main.
//
// The handler sees the path without its stage, and a context that ends about a second
// before the invocation does. Behind an HTTP API its reply is buffered. Behind a
// REST API, what it flushes goes to the client at once.
//
// Lambda freezes a process between requests, and a server may close an idle connection meanwhile. This
// library's own calls allow for that. An HTTP client of yours may get an error at its first call after a pause.
package mcplambda

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/mcpfamily/mcpfamily/internal/shared/frontdoor"
)

type (
	request  = events.APIGatewayV2HTTPRequest
	response = events.APIGatewayV2HTTPResponse
)

// Start serves invocations from either front door with handler, and those of a task worker too.
// It does not return.
//
// A Server tells its function that no reply will be streamed, which makes each call quicker. If a REST API that you
// made without a StreamingServer calls that function too, give [AdaptAny] to lambda.Start instead.
func Start(handler http.Handler) {
	keepsGoroutines.Store(true)
	if isBehindHTTPAPIsAlone() {
		go prepareJSON() // while aws-lambda-go waits for the first event
		lambda.Start(buffered{handler})
	} else {
		lambda.Start(func(ctx context.Context, event anyEvent) (any, error) { return event.serve(ctx, handler) })
	}
}

// AdaptAny returns a function that does what [Start] does, for use with other options of
// the lambda package, or in tests.
//
// For an HTTP API's event it returns what [Adapt] does. For a REST API's it returns
// an *events.APIGatewayProxyStreamingResponse, as soon as the handler flushes.
func AdaptAny(handler http.Handler) func(context.Context, json.RawMessage) (any, error) {
	return func(ctx context.Context, payload json.RawMessage) (any, error) {
		// aws-lambda-go has scanned the event twice by now, so this takes the quicker decoder that the MCP SDK links.
		event := new(anyEvent)
		if err := fastjson.Unmarshal(payload, event); err != nil {
			return nil, fmt.Errorf("%w: %w", errOtherEvent, err)
		}
		return event.serve(ctx, handler)
	}
}

// Adapt is [AdaptAny] for an HTTP API alone.
//
// A panic in the handler is logged and becomes a 500. So does a reply over Lambda's
// 6 MB, unless it answers a JSON-RPC request: that gets an error of its own, which a model can
// read. A handler that runs out of time with no answer is logged and becomes a
// 504. The function returns an error only for an event in another format.
func Adapt(
	handler http.Handler,
) func(context.Context, events.APIGatewayV2HTTPRequest) (events.APIGatewayV2HTTPResponse, error) {
	return func(ctx context.Context, event request) (response, error) {
		if event.Version != "2.0" {
			return response{}, fmt.Errorf("mcplambda: the event's version is %q; "+
				"invoke this function from an HTTP API with PayloadFormatVersion 2.0", event.Version)
		}
		return invoke(ctx, handler, &event), nil
	}
}

func invoke(invocation context.Context, handler http.Handler, event *request) response {
	late := lateness(invocation, frontdoor.HTTP, event)
	// As in net/http, the request's context ends with the request.
	ctx, cancel := endingEarly(invocation, late+contextMargin(invocation))
	defer cancel()
	ctx = frontdoor.With(ctx, frontdoor.HTTP, event.RequestContext.RequestID)
	r, err := newHTTPRequest(ctx, event)
	if err != nil {
		return errorReply(http.StatusBadRequest, err.Error())
	}

	replies := make(chan *response, 1)
	goOnWarmStack(func() { serve(handler, r, event, replies) })
	var reply *response
	select {
	case reply = <-replies:
	case <-ctx.Done(): // the handler has a moment more to answer
		lastMoment, cancel := endingEarly(invocation, late+replyMargin)
		defer cancel()
		select {
		case reply = <-replies:
		case <-lastMoment.Done():
		}
	}
	if reply == nil {
		slog.ErrorContext(ctx, "mcplambda: the handler ran out of time without an answer", "routeKey", event.RouteKey)
		return errOutOfTime.reply()
	}
	return *reply
}

// A fault is why a handler's reply cannot be given, as the client may be told it.
type fault struct {
	status  int
	message string
}

var (
	errPanicked  = &fault{http.StatusInternalServerError, "Internal Server Error"}
	errOutOfTime = &fault{http.StatusGatewayTimeout, "the function ran out of time"}
)

func (f *fault) Error() string   { return f.message }
func (f *fault) reply() response { return errorReply(f.status, f.message) }

// logPanic must be deferred.
func logPanic(ctx context.Context, event *request) {
	switch cause := recover(); {
	case cause == http.ErrAbortHandler: //nolint:errorlint // net/http compares it in the same way
		slog.WarnContext(ctx, "mcplambda: the handler broke off its reply", "routeKey", event.RouteKey)
	case cause != nil:
		slog.ErrorContext(ctx, "mcplambda: the handler panicked",
			"routeKey", event.RouteKey, "panic", cause, "stack", string(debug.Stack()))
	}
}

// serve runs the handler and sends its reply, or nil if it gave up at the deadline.
func serve(handler http.Handler, r *http.Request, event *request, replies chan<- *response) {
	ctx := r.Context()
	var reply *response
	hasReturned := false
	defer func() {
		if !hasReturned { // it has panicked, or ended its goroutine
			reply = new(errPanicked.reply())
		}
		replies <- reply
	}()
	defer logPanic(ctx, event)

	w := &responseWriter{header: http.Header{}}
	handler.ServeHTTP(w, r)
	if hasReturned = true; ctx.Err() != nil && w.saidNothing() {
		return
	}
	written, fits := w.reply(r.Method)
	if !fits {
		slog.ErrorContext(ctx, errTooLarge.Error(), "routeKey", event.RouteKey)
		written = w.tooLargeReply(event)
	}
	reply = &written
}

type eventKey struct{}

// EventFrom returns the event behind a request, with what http.Request has no
// place for, such as a gateway authorizer's claims.
//
// A REST API's event is given in the same shape, with the version "1.0" and with
// whatever its authorizer returned in RequestContext.Authorizer.Lambda.
func EventFrom(ctx context.Context) (*events.APIGatewayV2HTTPRequest, bool) {
	event, ok := ctx.Value(eventKey{}).(*events.APIGatewayV2HTTPRequest)
	return event, ok
}
