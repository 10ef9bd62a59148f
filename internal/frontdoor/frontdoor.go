// Package frontdoor lets mcplambda tell the facade what the gateway in front of
// a request can carry.
package frontdoor

import "context"

type bufferedKey struct{}

// WithBuffering marks a request whose reply is sent only once it is whole.
func WithBuffering(ctx context.Context) context.Context {
	return context.WithValue(ctx, bufferedKey{}, true)
}

// Buffers reports whether a reply that never ends would never reach the client.
func Buffers(ctx context.Context) bool { return ctx.Value(bufferedKey{}) != nil }
