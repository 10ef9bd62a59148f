// Package tracing holds the manual's example of OpenTelemetry. It is a module of its
// own, so that the library's users do not download OpenTelemetry.
package tracing

import (
	"net/http"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
)

// Around returns the handler to give to mcplambda.Start.
func Around(facade http.Handler) http.Handler {
	traced := otelhttp.NewHandler(facade, "mcp")
	return traced
}
