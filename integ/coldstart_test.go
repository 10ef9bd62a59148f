package integ_test

import (
	"archive/zip"
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/local/locallambda"
	"github.com/mcpfamily/mcpfamily/internal/testhelp/benchratio"
)

const metadataEvent = `{"version":"2.0","routeKey":"GET /.well-known/oauth-protected-resource/{client_namespace}/mcp",
	"rawPath":"/.well-known/oauth-protected-resource/acme/mcp","pathParameters":{"client_namespace":"acme"},
	"requestContext":{"stage":"$default","http":{"method":"GET"}}}`

func exampleEnvironment(issuer string) map[string]string {
	return map[string]string{
		"MCP_FAMILY": "v1", "MCP_BUFFERED": "true", "MCP_BASE_URL": "https://mcp.example.com", "OAUTH_ISSUER": issuer,
	}
}

// brokerEnvironment names one address for the provider and for AWS.
func brokerEnvironment(address string) map[string]string {
	environment := exampleEnvironment(address)
	maps.Copy(environment, map[string]string{
		"MCP_FAMILY": "v1;broker", "MCP_BROKER_TABLE": "table", "MCP_BROKER_KEYS": "secret", "OAUTH_CLIENT_ID": "broker",
		"AWS_ENDPOINT_URL": address, "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test",
	})
	return environment
}

func saasEnvironment(address string) map[string]string {
	environment := brokerEnvironment(address)
	maps.Copy(environment, map[string]string{
		"MCP_FAMILY": "v1;broker;shared=/mcp", "MCP_BROKER_CONNECTIONS": "true", "MCP_QUOTA_TABLE": "table",
		"MCP_TASK_TABLE": "table", "MCP_TASK_QUEUE": address, "MCP_TRAIL_TABLE": "table", "MCP_TRAIL_DAYS": "1",
		"MCP_FILE_BUCKET": "bucket", "MCP_FILE_DAYS": "1",
	})
	return environment
}

// functions has the examples' functions, and where "make function" puts each.
var functions = []struct {
	source, binary string
	environment    func(string) map[string]string
}{
	{"./examples/function", "build/function/bootstrap", exampleEnvironment},
	{"./examples/broker/function", "build/broker-function/bootstrap", brokerEnvironment},
	{"./examples/saas/function", "build/saas-function/bootstrap", saasEnvironment},
}

// coldStart starts a function, has it answer one event, and stops it.
func coldStart(tb testing.TB, bootstrap string, environment map[string]string) string {
	pool := locallambda.NewPool(locallambda.Function{
		Bootstrap:   bootstrap,
		Environment: environment,
		Timeout:     time.Minute,
		Output:      io.Discard, // each writes a record
	})
	defer pool.Close()
	reply, err := pool.Invoke(tb.Context(), []byte(metadataEvent))
	if err != nil || !bytes.Contains(reply, []byte(`"statusCode":200`)) {
		tb.Fatalf("%s, %v", reply, err)
	}
	return string(reply)
}

// refusingServer fails the test if it is called.
func refusingServer(tb testing.TB) string {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		tb.Errorf("a cold start called %s", r.URL)
	}))
	tb.Cleanup(server.Close)
	return server.URL
}

func TestAColdStartCallsNothing(t *testing.T) {
	t.Parallel()
	for _, f := range functions {
		reply := coldStart(t, built(t, f.source), f.environment(refusingServer(t)))
		if !strings.Contains(reply, "https://mcp.example.com/acme/mcp") {
			t.Errorf("the metadata is %s", reply)
		}
	}
}

func BenchmarkColdStartAgainstAnEmptyFunction(b *testing.B) {
	output(b, command(b, "make", "function"))
	for _, f := range functions {
		example, bare, environment := built(b, f.source), built(b, "./integ/bare"), f.environment(refusingServer(b))
		b.Run(strings.TrimPrefix(f.source, "./examples/"), func(b *testing.B) {
			benchratio.Report(b, 1, func() { coldStart(b, example, environment) }, func() { coldStart(b, bare, environment) })
			binary := must(os.ReadFile(f.binary))
			var zipped bytes.Buffer
			archive := zip.NewWriter(&zipped)
			must(must(archive.Create("bootstrap")).Write(binary))
			if err := archive.Close(); err != nil {
				b.Fatal(err)
			}
			b.ReportMetric(float64(len(binary))/1e6, "arm64-MB")
			b.ReportMetric(float64(zipped.Len())/1e6, "zipped-MB")
		})
	}
}
