package mcplambda

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"slices"

	"github.com/aws/aws-lambda-go/lambda"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
)

// buffered is a [lambda.Handler], which gets an event's bytes as they came. For a plain function,
// aws-lambda-go reads them twice with encoding/json, and that is a tenth of a small call's time.
//
// A lambda.Handler cannot stream its reply. So [Start] uses this one only if no stream will be asked for.
type buffered struct{ handler http.Handler }

// isBehindHTTPAPIsAlone is false for a function that no server has told anything, or that a StreamingServer calls too.
func isBehindHTTPAPIsAlone() bool {
	servers := deployenv.PrefixesOf(deployenv.Family)
	return len(servers) > 0 && slices.Equal(servers, deployenv.PrefixesOf(deployenv.Buffered))
}

// Invoke implements [lambda.Handler].
func (b buffered) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	event := new(request)
	if mayNestDeeply(payload) || fastjson.Unmarshal(payload, event) != nil || event.Version != "2.0" {
		return lambda.NewHandler(b.serveOtherEvent).Invoke(ctx, payload)
	}
	return encode(invoke(ctx, b.handler, event))
}

// mayNestDeeply is needed because the quick decoder has no limit on depth, and could overflow its stack.
// It also counts the brackets within a request's body, which only sends that event the slower way.
func mayNestDeeply(payload []byte) bool {
	const maxDepth = 10_000 // that of encoding/json
	return bytes.Count(payload, []byte("["))+bytes.Count(payload, []byte("{")) > maxDepth
}

// serveOtherEvent takes any event: a task worker's, a back office's, or that of a REST API which no construct made.
func (b buffered) serveOtherEvent(ctx context.Context, event anyEvent) (any, error) {
	if event.Resource != "" {
		slog.WarnContext(ctx, "mcplambda: a REST API has called a function whose stack put it behind HTTP APIs alone, "+
			"so the reply is sent whole; to stream it, end main with lambda.Start(mcplambda.AdaptAny(handler))")
	}
	return event.serve(ctx, b.handler)
}

// prepareJSON does what the first event would otherwise wait for. A JSON library studies each type at its first use.
func prepareJSON() {
	_ = fastjson.Unmarshal([]byte("{}"), new(request))
	_, _ = encode(response{})
}
