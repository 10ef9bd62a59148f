// Package gateway stands in for an API Gateway HTTP API on loopback, for
// development. It routes by the rules of package routekey, and speaks Lambda
// payload format 2.0.
package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/locallambda"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
	"github.com/mcpfamily/mcpfamily/internal/weburl"
)

const maxHeadBytes = 10_240

// Invoker runs a function on an event.
type Invoker interface {
	Invoke(ctx context.Context, event []byte) ([]byte, error)
}

// Config configures New.
type Config struct {
	API *apimodel.API
	// Functions has the functions that can run here.
	Functions map[*apimodel.Function]Invoker
	// SkipAuthorizers serves guarded routes to anyone. No authorizer is ever run.
	SkipAuthorizers bool
	// RenameChallenge renames WWW-Authenticate, as REST APIs do.
	RenameChallenge bool
	// Log gets each request's outcome, from several goroutines at once.
	Log func(Entry)
}

// Entry is the outcome of one request. It has no query, since queries carry codes.
type Entry struct {
	Method   string
	Path     string // as the client escaped it
	Route    string // empty if none matched
	Status   int
	Duration time.Duration
	Problem  string // why the gateway answered in the function's place
}

// Gateway is the handler that serves an API.
type Gateway struct {
	config Config
	mounts []apimodel.Mount
	routes *routekey.Tree[*apimodel.Route]
}

// New returns a gateway for a classified API.
func New(config Config) *Gateway {
	return &Gateway{config, config.API.Mounts(), config.API.Tree()}
}

// Refusal says why a route is not served, and is empty if it is.
func (g *Gateway) Refusal(route *apimodel.Route) string {
	switch {
	case route.KeyError != nil:
		return route.KeyError.Error()
	case route.KeyUnresolved:
		return route.Unresolved
	case route.Lambda == nil:
		return "its target (" + route.Target + ") is not a Lambda function that the templates define"
	case route.Lambda.PayloadVersion != "2.0":
		return fmt.Sprintf("its payload format is %q, and only 2.0 is served", route.Lambda.PayloadVersion)
	case g.config.Functions[route.Lambda.Function] == nil:
		return "the code of " + route.Lambda.Function.Name + " has no bootstrap file here; give one with --bootstrap"
	case g.config.SkipAuthorizers:
		return ""
	case route.IsGuarded():
		return "its authorizer (" + route.Guard() + ") cannot be enforced here; pass --skip-authorizers to serve it unguarded"
	case route.GuardUnresolved:
		return "it may have an authorizer, which cannot be enforced here; pass --skip-authorizers to serve it unguarded"
	}
	return ""
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	start := time.Now()
	entry := Entry{Method: r.Method, Path: r.URL.EscapedPath()}
	answer := g.answer(r, &entry)
	applyCORS(g.config.API.CORS, r, answer.header)
	if challenge, ok := answer.header["Www-Authenticate"]; ok && g.config.RenameChallenge {
		answer.header["X-Amzn-Remapped-Www-Authenticate"] = challenge
		delete(answer.header, "Www-Authenticate")
	}
	// Logging first lets a client that has its reply count on the line being there.
	entry.Status, entry.Problem, entry.Duration = answer.status, answer.problem, time.Since(start)
	g.config.Log(entry)
	answer.write(w)
}

func (g *Gateway) answer(r *http.Request, entry *Entry) response {
	// A web page can point its own host name at loopback.
	if !weburl.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return failure(http.StatusForbidden, "the Host header does not name this machine")
	}
	if size := headBytes(r); size > maxHeadBytes {
		return failure(http.StatusRequestHeaderFieldsTooLarge,
			fmt.Sprintf("the request line and headers have %d bytes, and the limit is %d", size, maxHeadBytes))
	}
	// URL.Path has been percent-decoded once, which is what API Gateway routes on.
	mount, path, mounted := apimodel.Enter(g.mounts, r.URL.Path)
	if !mounted {
		return failure(http.StatusNotFound, "the API is served under "+g.mounts[0].Prefix)
	}
	route, found := g.routes.Find(r.Method, path)
	switch {
	case !found && g.config.API.CORS != nil && isPreflight(r):
		return response{status: http.StatusNoContent, header: http.Header{}}
	case !found:
		return failure(http.StatusNotFound, "")
	}
	entry.Route = route.Key
	if why := g.Refusal(route); why != "" {
		return refused(why)
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, locallambda.MaxPayloadBytes+1))
	if err != nil {
		return failure(http.StatusBadRequest, "the request's body was cut short")
	}
	event, _ := json.Marshal(newEvent(r, body, route, mount.Stage, path)) // strings and maps of strings always encode
	if len(event) > locallambda.MaxPayloadBytes {
		return failure(http.StatusRequestEntityTooLarge, "the event is over Lambda's limit of 6 MB once encoded")
	}
	return g.invoke(r.Context(), route.Lambda, event)
}

func (g *Gateway) invoke(ctx context.Context, lambda *apimodel.Lambda, event []byte) response {
	limit := min(cmp.Or(lambda.Timeout, apimodel.MaxIntegrationTime), apimodel.MaxIntegrationTime)
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	reply, err := g.config.Functions[lambda.Function].Invoke(ctx, event)
	var answer response
	if err == nil {
		answer, err = readReply(reply)
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return failure(http.StatusServiceUnavailable,
			fmt.Sprintf("the function did not reply within the integration's %v", limit))
	case errors.Is(err, context.Canceled):
		return failure(http.StatusServiceUnavailable, "the client went away")
	case err != nil:
		return failure(http.StatusInternalServerError, err.Error())
	}
	return answer
}

func headBytes(r *http.Request) int {
	const lineEnd, separator = len("\r\n"), len(": ")
	size := len(r.Method+" "+r.RequestURI+" "+r.Proto) + len("Host"+r.Host) + separator + 2*lineEnd
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + separator + len(value) + lineEnd
		}
	}
	return size
}
