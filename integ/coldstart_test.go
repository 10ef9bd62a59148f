package integ_test

import (
	"archive/zip"
	"bytes"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/benchratio"
	"github.com/mcpfamily/mcpfamily/internal/locallambda"
)

const metadataEvent = `{"version":"2.0","routeKey":"GET /.well-known/oauth-protected-resource/{client_namespace}/mcp",
	"rawPath":"/.well-known/oauth-protected-resource/acme/mcp","pathParameters":{"client_namespace":"acme"},
	"requestContext":{"stage":"$default","http":{"method":"GET"}}}`

func exampleEnvironment(issuer string) map[string]string {
	return map[string]string{"MCP_FAMILY": "v1", "MCP_BASE_URL": "https://mcp.example.com", "OAUTH_ISSUER": issuer}
}

// coldStart starts a function, has it answer one event, and stops it.
func coldStart(tb testing.TB, bootstrap, issuer string) string {
	pool := locallambda.NewPool(locallambda.Function{
		Bootstrap:   bootstrap,
		Environment: exampleEnvironment(issuer),
		Timeout:     time.Minute,
		Output:      os.Stderr,
	})
	defer pool.Close()
	reply, err := pool.Invoke(tb.Context(), []byte(metadataEvent))
	if err != nil || !bytes.Contains(reply, []byte(`"statusCode":200`)) {
		tb.Fatalf("%s, %v", reply, err)
	}
	return string(reply)
}

func TestAColdStartDoesNotCallTheProvider(t *testing.T) {
	provider := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		t.Errorf("the provider got %s", r.URL)
	}))
	defer provider.Close()
	if reply := coldStart(t, built(t, "./examples/function"), provider.URL); !strings.Contains(reply,
		"https://mcp.example.com/acme/mcp") {
		t.Errorf("the metadata is %s", reply)
	}
}

func BenchmarkColdStartAgainstAnEmptyFunction(b *testing.B) {
	example, bare := built(b, "./examples/function"), built(b, "./integ/bare")
	const issuer = "https://login.example.com"
	benchratio.Report(b, 1, func() { coldStart(b, example, issuer) }, func() { coldStart(b, bare, issuer) })

	output(b, command(b, "make", "function"))
	binary := must(os.ReadFile("build/function/bootstrap"))
	var zipped bytes.Buffer
	archive := zip.NewWriter(&zipped)
	must(must(archive.Create("bootstrap")).Write(binary))
	if err := archive.Close(); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(len(binary))/1e6, "arm64-MB")
	b.ReportMetric(float64(zipped.Len())/1e6, "zipped-MB")
}
