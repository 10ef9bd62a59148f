package mcpfacade_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/mcpfamily/mcpfamily/mcpfacade"
)

func TestOwnRoutesAreServedBesideTheFamily(t *testing.T) {
	own := func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, "own "+r.PathValue("rest")) }
	f := newFixture(t, func(c *mcpfacade.Config) {
		c.OwnRoutes = map[string]http.HandlerFunc{"GET /health": own, "ANY /{rest+}": own}
	})
	want(t, f.do("GET /health", ""), 200, "own ")
	want(t, f.do("PUT /a%20b/c", ""), 200, "own a b/c")
	want(t, f.do("POST /acme/mcp", ""), 401)

	for says, routes := range map[string]map[string]http.HandlerFunc{
		`the route "POST /{client_namespace}/mcp" too`: {"POST /{t}/mcp": own},
		"upper-case method":                            {"/health": own},
		"no handler":                                   {"GET /health": nil},
	} {
		config := f.config()
		config.OwnRoutes = routes
		if _, err := mcpfacade.New(config); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%v, want %s", err, says)
		}
	}
}
