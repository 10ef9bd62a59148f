package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/gateway"
	"github.com/mcpfamily/mcpfamily/internal/routetable"
	"github.com/spf13/cobra"
)

type serveOptions struct {
	port                             uint16
	api                              string
	env, bootstraps                  []string
	skipAuthorizers, renameChallenge bool
}

func serveCommand(s *streams) *cobra.Command {
	var options serveOptions
	command := &cobra.Command{
		Use:   "serve [PATH]",
		Short: "Run an API and its functions on loopback, for development",
		Long: `Run an API and its functions on loopback, for development only, until interrupted.

A function runs from the bootstrap file in its asset. A Go binary for another
system is built again for this one, so run this inside the function's module.
It gets the template's environment, with the API's address made local.`,
		Example: `  mcproutes serve --port 8080 --env OAUTH_ISSUER=http://127.0.0.1:9000
  mcproutes serve --bootstrap Function=./bootstrap template.yaml`,
		Args: argumentCount(0, 1),
		RunE: func(command *cobra.Command, args []string) error {
			api, err := s.chooseOneAPI(args, options.api)
			if err != nil {
				return err
			}
			ctx, stop := signal.NotifyContext(command.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			return s.serve(ctx, api, &options)
		},
	}
	flags := command.Flags()
	flags.Uint16Var(&options.port, "port", 8080, "listen on this `PORT` of 127.0.0.1; 0 picks a free one")
	flags.StringVar(&options.api, "api", "", "serve the API with this `NAME`, as list shows it")
	flags.StringArrayVar(&options.env, "env", nil,
		"give the functions `NAME=VALUE`, or pass NAME on from this shell; may be repeated")
	flags.StringArrayVar(&options.bootstraps, "bootstrap", nil,
		"run `[FUNCTION=]FILE` in the place of a function's own bootstrap; may be repeated")
	flags.BoolVar(&options.skipAuthorizers, "skip-authorizers", false,
		"serve routes that have an authorizer to anyone, instead of refusing them")
	flags.BoolVar(&options.renameChallenge, "rename-www-authenticate", false,
		"rename WWW-Authenticate in replies, as REST APIs do")
	return command
}

func (s *streams) serve(ctx context.Context, api *apimodel.API, options *serveOptions) error {
	listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(int(options.port)))
	if err != nil {
		return fmt.Errorf("--port is %d: %w; choose another, or 0 for any free one", options.port, err)
	}
	defer listener.Close()
	origin := "http://" + listener.Addr().String()

	functions, stop, err := s.startFunctions(ctx, api, origin, options)
	if err != nil {
		return err
	}
	defer stop()
	log := &serveLog{streams: s}
	g := gateway.New(gateway.Config{
		API:             api,
		Functions:       functions,
		SkipAuthorizers: options.skipAuthorizers,
		RenameChallenge: options.renameChallenge,
		Log:             log.request,
	})
	served := s.tellRefusals(g, api)
	if served == 0 {
		return fmt.Errorf("%s has no route that can be served", api.Name())
	}
	log.listening(api.Name(), origin+api.Mounts()[0].Prefix, served)

	server := &http.Server{Handler: g, ReadHeaderTimeout: 30 * time.Second}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// tellRefusals gives one message for each reason, and counts the other routes.
func (s *streams) tellRefusals(g *gateway.Gateway, api *apimodel.API) (served int) {
	keysByReason := map[string][]string{}
	for _, route := range api.Routes {
		if why := g.Refusal(route); why != "" {
			keysByReason[why] = append(keysByReason[why], route.Key)
		} else {
			served++
		}
	}
	for _, why := range slices.Sorted(maps.Keys(keysByReason)) {
		keys, more := keysByReason[why], ""
		if len(keys) > 1 {
			more = fmt.Sprintf(" (and %d more)", len(keys)-1)
		}
		s.tell("not serving %q%s: %s", keys[0], more, why)
	}
	return served
}

// A serveLog prints one line an event, as text or as JSON.
type serveLog struct {
	*streams
	mu sync.Mutex
}

func (l *serveLog) print(text string, fields map[string]any) {
	if text = routetable.Printable(text); l.json {
		encoded, _ := json.Marshal(fields) // strings and numbers always encode
		text = string(encoded)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, _ = io.WriteString(l.stdout, text+"\n") // a lost line is no reason to fail a request
}

func (l *serveLog) listening(api, url string, routes int) {
	l.print(fmt.Sprintf("serving %s of %s at %s", routetable.Count(routes, "route"), api, url),
		map[string]any{"event": "listening", "api": api, "url": url, "routes": routes})
}

func (l *serveLog) request(e gateway.Entry) {
	parts := []string{
		fmt.Sprintf("%d %s %s %dms", e.Status, e.Method, e.Path, e.Duration.Milliseconds()), e.Route, e.Problem,
	}
	l.print(strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " | "), map[string]any{
		"event": "request", "method": e.Method, "path": e.Path, "route": e.Route,
		"status": e.Status, "milliseconds": e.Duration.Milliseconds(), "problem": e.Problem,
	})
}
