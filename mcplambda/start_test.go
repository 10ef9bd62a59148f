package mcplambda_test

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/mcpfamily/mcpfamily/mcplambda"
)

// A post is what a function sent to the Runtime API.
type post struct {
	*http.Request
	body string
}

// start runs Start with some variables, and returns a way to invoke it. An event may be bytes.
func start(t *testing.T, variables map[string]string, handler http.HandlerFunc) (invoke func(event any) post) {
	t.Helper()
	events, posts := make(chan []byte), make(chan post)
	// It is never closed: the runtime would end the process.
	runtimeAPI := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			event := <-events
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", "1")
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Hour).UnixMilli()))
			_, _ = w.Write(event)
			return
		}
		body, _ := io.ReadAll(r.Body)
		w.WriteHeader(http.StatusAccepted)
		posts <- post{r, string(body)}
	}))
	t.Setenv("AWS_LAMBDA_RUNTIME_API", runtimeAPI.Listener.Addr().String())
	for name, value := range variables {
		t.Setenv(name, value)
	}
	go mcplambda.Start(handler)
	invoke = func(event any) post {
		payload, isBytes := event.([]byte)
		if !isBytes {
			payload, _ = json.Marshal(event)
		}
		events <- payload
		return <-posts
	}
	invoke(newEvent("$default", "", "/", nil)) // by then it has read the variables
	return invoke
}

const streamType = "application/vnd.awslambda.http-integration-response"

var behindAnHTTPAPI = map[string]string{"MCP_FAMILY": "v1", "MCP_BUFFERED": "true"}

// The expected values are those of AWS's runtime clients for Node (src/ResponseStream.js
// and src/HttpResponseStream.js) and Rust (lambda-runtime/src/requests.rs).
func TestWhatTheRuntimeAPIGets(t *testing.T) {
	invoke := start(t, nil, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "a=1")
		if sendEvent(w, "data: 1\n\n"); r.Header.Get("Accept") != "" {
			panic("on purpose")
		}
	})

	got := invoke(restCall())
	const begins = `{"statusCode":200,"headers":{"Content-Type":"text/event-stream"},"cookies":["a=1"]}` + nuls + "data: 1\n\n"
	report, _ := base64.StdEncoding.DecodeString(got.Trailer.Get("Lambda-Runtime-Function-Error-Body"))
	if got.URL.Path != "/2018-06-01/runtime/invocation/1/response" || !strings.HasPrefix(got.body, begins) {
		t.Errorf("%s got %q", got.URL, got.body)
	}
	if fmt.Sprint(got.TransferEncoding) != "[chunked]" || got.Header.Get("Content-Type") != streamType {
		t.Errorf("the stream came as %v, with %v", got.TransferEncoding, got.Header)
	}
	if got.Trailer.Get("Lambda-Runtime-Function-Error-Type") == "" || !strings.Contains(string(report), `"errorMessage"`) {
		t.Errorf("the panic left the trailers %v", got.Trailer)
	}

	got = invoke(newEvent("$default", "", "/", nil))
	if !strings.HasPrefix(got.body, `{"statusCode":200,`) || !json.Valid([]byte(got.body)) {
		t.Errorf("behind an HTTP API the same function sent %q", got.body)
	}
}

func TestAFunctionStreamsUnlessEachOfItsServersBuffers(t *testing.T) {
	for name, tt := range map[string]struct {
		variables map[string]string
		streams   bool
	}{
		"no server":          {map[string]string{"MCP_BUFFERED": "true"}, true},
		"a streaming server": {map[string]string{"MCP_FAMILY": "v1"}, true},
		"a server of each":   {map[string]string{"MCP_FAMILY": "v1", "MCP_BUFFERED": "true", "LONG_MCP_FAMILY": "v1"}, true},
		"an HTTP API":        {behindAnHTTPAPI, false},
	} {
		t.Run(name, func(t *testing.T) {
			var log bytes.Buffer
			defer slog.SetDefault(slog.Default())
			slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
			invoke := start(t, tt.variables, func(w http.ResponseWriter, _ *http.Request) { sendEvent(w, "data: 1\n\n") })

			got := invoke(restCall())
			if !strings.HasSuffix(got.body, nuls+"data: 1\n\n") {
				t.Errorf("the REST API got %q", got.body)
			}
			if streamed := got.Header.Get("Content-Type") == streamType; streamed != tt.streams {
				t.Errorf("streamed: %t, want %t", streamed, tt.streams)
			}
			if gaveTheFix := strings.Contains(log.String(), "AdaptAny"); gaveTheFix == tt.streams {
				t.Errorf("the log has %q", log.String())
			}
		})
	}
}

// Behind HTTP APIs alone, Start takes another JSON decoder.
func TestAnEventGetsTheSameReplyWhateverTheStackHasSaid(t *testing.T) {
	describe := func(w http.ResponseWriter, r *http.Request) {
		event, _ := mcplambda.EventFrom(r.Context())
		w.Header().Set("Set-Cookie", "a=<1>")
		_ = json.NewEncoder(w).Encode(event)
		_, _ = io.Copy(w, r.Body)
	}
	untold := start(t, nil, describe)
	told := start(t, behindAnHTTPAPI, describe)

	const head = `{"version":"2.0","routeKey":"$default","requestContext":{"http":{"method":"POST"}},"rawPath":`
	for _, event := range []string{
		head + `"/a","body":"<\u2028\ud83d\ude00\ud800\b\"\\\/>","cookies":["a=1","b=2"],"headers":{"a":"1","a":"2"}}`,
		head + "\"/a\",\"body\":\"\xff\xc3\"}",
		head + "\"/\xff\"}",
		head + `"/a","body":"/w==","isBase64Encoded":true,"pathParameters":null,"unknown":[{"a":1e400}]}`,
		head + `"/a","body":7}`,
		`{"version":"2.0","routeKey":"$default","rawPath":"/a","requestContext":{"http":{"method":"GET"},"timeEpoch":1,
			"authorizer":{"jwt":{"claims":{"sub":"ada"},"scopes":["a"]},"lambda":{"n":1.5,"list":[null]}}}}`,
		`{"version":"1.0"}`,
		`{"Records":[{"body":"another program's"}]}`,
		`[]`,
		`{"version":"2.0"`,
		head + `"/a","body":"` + strings.Repeat("[", 20_000) + `"}`,
		head + `"/a","unknown":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`,
	} {
		want, got := untold([]byte(event)), told([]byte(event))
		if got.URL.Path != want.URL.Path || strings.TrimSpace(got.body) != want.body {
			t.Errorf("%.300s\nsent %.900s to %s\nwant %.900s to %s", event, got.body, got.URL, want.body, want.URL)
		}
	}
}
