// Package mcplambda runs an [http.Handler] in AWS Lambda, behind an API Gateway
// HTTP API with payload format 2.0.
//
// The handler sees the path without its stage, and a context that ends just
// before the invocation does. Its reply is buffered: HTTP APIs cannot stream.
package mcplambda

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/mcpfamily/mcpfamily/internal/frontdoor"
)

// At the end of an invocation, the handler's context ends first. A handler that
// has not returned a little later is left behind, so that the client gets an
// answer before Lambda stops the process.
const (
	contextMargin = 100 * time.Millisecond
	replyMargin   = 50 * time.Millisecond
)

type (
	request  = events.APIGatewayV2HTTPRequest
	response = events.APIGatewayV2HTTPResponse
)

// Start serves invocations with handler. It does not return.
func Start(handler http.Handler) {
	lambda.Start(Adapt(handler))
}

// Adapt returns the function that [Start] runs, for use with other options of
// the lambda package, or in tests.
//
// A panic in the handler, or a reply over Lambda's 6 MB, is logged and becomes a
// 500. A handler that runs out of time with no answer is logged and becomes a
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
	// As in net/http, the request's context ends with the request.
	ctx, cancel := endingEarly(invocation, contextMargin)
	defer cancel()
	ctx = frontdoor.WithBuffering(context.WithValue(ctx, eventKey{}, event))
	r, err := newRequest(ctx, event)
	if err != nil {
		return errorReply(http.StatusBadRequest, err.Error())
	}

	replies := make(chan *response, 1)
	go serve(handler, r, event, replies)
	lastMoment, cancel := endingEarly(invocation, replyMargin)
	defer cancel()
	var reply *response
	select {
	case reply = <-replies:
	case <-lastMoment.Done():
	}
	if reply == nil {
		slog.ErrorContext(ctx, "mcplambda: the handler ran out of time without an answer", "routeKey", event.RouteKey)
		return errorReply(http.StatusGatewayTimeout, "the function ran out of time")
	}
	return *reply
}

func endingEarly(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	if deadline, ok := ctx.Deadline(); ok {
		return context.WithDeadline(ctx, deadline.Add(-margin))
	}
	return context.WithCancel(ctx)
}

// serve runs the handler and sends its reply, or nil if it gave up at the deadline.
func serve(handler http.Handler, r *http.Request, event *request, replies chan<- *response) {
	ctx := r.Context()
	// This stands if the handler panics, or ends its goroutine.
	reply := new(errorReply(http.StatusInternalServerError, "Internal Server Error"))
	defer func() {
		if cause := recover(); cause != nil {
			slog.ErrorContext(ctx, "mcplambda: the handler panicked",
				"routeKey", event.RouteKey, "panic", cause, "stack", string(debug.Stack()))
		}
		replies <- reply
	}()

	w := &responseWriter{header: http.Header{}}
	handler.ServeHTTP(w, r)
	if ctx.Err() != nil && w.saidNothing() {
		reply = nil
		return
	}
	written, fits := w.reply(r.Method)
	if !fits {
		slog.ErrorContext(ctx, errTooLarge.Error(), "routeKey", event.RouteKey)
		written = errorReply(http.StatusInternalServerError, errTooLarge.Error())
	}
	reply = &written
}

type eventKey struct{}

// EventFrom returns the event behind a request, with what http.Request has no
// place for, such as a gateway authorizer's claims.
func EventFrom(ctx context.Context) (*events.APIGatewayV2HTTPRequest, bool) {
	event, ok := ctx.Value(eventKey{}).(*events.APIGatewayV2HTTPRequest)
	return event, ok
}
