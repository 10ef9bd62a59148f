package mcplambda_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/mcpfamily/mcpfamily/internal/testhelp/benchratio"
	"github.com/mcpfamily/mcpfamily/mcplambda"
)

const nuls = "\x00\x00\x00\x00\x00\x00\x00\x00"

// restCall is a tool call as a REST API delivers it.
func restCall() events.APIGatewayProxyRequest {
	return events.APIGatewayProxyRequest{
		Resource: "/{ns}/mcp", Path: "/acme/mcp", HTTPMethod: "POST", Body: `{"jsonrpc":"2.0","id":7}`,
		Headers: map[string]string{"Accept": "application/json, text/event-stream"},
	}
}

type streamed = events.APIGatewayProxyStreamingResponse

func open(ctx context.Context, tb testing.TB, event events.APIGatewayProxyRequest, handler http.HandlerFunc) *streamed {
	tb.Helper()
	payload, _ := json.Marshal(event)
	reply, err := mcplambda.AdaptAny(handler)(ctx, payload)
	stream, ok := reply.(*streamed)
	if !ok {
		tb.Fatalf("%T, %v", reply, err)
	}
	return stream
}

// withinLambda runs a test on synctest's clock, with the 15 minutes that a function may have.
func withinLambda(t *testing.T, test func(context.Context, *testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		invocation, cancel := context.WithTimeout(t.Context(), 15*time.Minute)
		defer cancel()
		test(invocation, t)
		if invocation.Err() != nil {
			t.Error("the reply outlasted the invocation")
		}
		time.Sleep(time.Hour) // lets a handler that was left behind end
	})
}

func sendEvent(w http.ResponseWriter, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}

func TestARESTRequestKeepsItsEscapingAndItsRepeats(t *testing.T) {
	event := restCall()
	event.MultiValueHeaders = map[string][]string{"authorization": {"one", "two"}, "Host": {"mcp.example.com"}}
	event.MultiValueQueryStringParameters = map[string][]string{"a": {"1", "&2"}}
	event.RequestContext.Stage, event.RequestContext.RequestID = "prod", "r1"
	event.RequestContext.Authorizer = map[string]any{"jwt": "its own"}
	for path, want := range map[string]string{
		"/a%2Fb/mcp":   "/a%2Fb/mcp /a/b/mcp",
		"/a%252Fb/mcp": "/a%252Fb/mcp /a%2Fb/mcp",
		"/prod/mcp":    "/prod/mcp /prod/mcp",
		"/%zz/mcp":     "",
	} {
		event.Path = path
		reply := open(t.Context(), t, event, func(w http.ResponseWriter, r *http.Request) {
			e, _ := mcplambda.EventFrom(r.Context())
			_, _ = fmt.Fprintln(w, r.URL.EscapedPath(), r.URL.Path, r.Host, r.Header["Authorization"], r.URL.Query()["a"],
				e.RequestContext.RequestID, e.RequestContext.Authorizer.Lambda)
		})
		body, _ := io.ReadAll(reply.Body)
		if want == "" && reply.StatusCode == 400 {
			continue
		}
		if want += " mcp.example.com [one two] [1 &2] r1 map[jwt:its own]\n"; string(body) != want {
			t.Errorf("%s: the handler saw %q, want %q", path, body, want)
		}
	}
}

func TestEventsOfOtherServicesAreRefused(t *testing.T) {
	for _, event := range []string{`{"version":"1.0","resource":"/"}`, `{"httpMethod":"GET","path":"/"}`, `[]`} {
		if _, err := mcplambda.AdaptAny(nil)(t.Context(), []byte(event)); !strings.Contains(fmt.Sprint(err), "2.0") {
			t.Errorf("%s gave %v", event, err)
		}
	}
}

func TestRepliesThatEndBeforeAFlush(t *testing.T) {
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for name, tt := range map[string]struct {
		handler      http.HandlerFunc
		status       int
		length, body string
	}{
		"accepted":   {status(202), 202, "0", ""},
		"redirect":   {status(302), 302, "10", "302 Found\n"},
		"no content": {func(w http.ResponseWriter, r *http.Request) { status(204)(w, r); _, _ = w.Write([]byte("x")) }, 204, "", ""},
		"nothing":    {func(http.ResponseWriter, *http.Request) {}, 200, "0", ""},
		"body before headers": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "hi")
			w.Header().Set("Content-Length", "9")
			w.WriteHeader(404)
		}, 200, "2", "hi"},
		"panic": {func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "half")
			panic("secret")
		}, 500, "35", `{"message":"Internal Server Error"}`},
		"16 KB of headers": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Huge", strings.Repeat("a", 16<<10))
			sendEvent(w, "data: 1\n\n")
		}, 500, "81", `{"message":"the reply's headers are over the 16 KB that a stream may start with"}`},
	} {
		reply := open(t.Context(), t, restCall(), tt.handler)
		body, err := io.ReadAll(reply.Body)
		if err != nil || reply.StatusCode != tt.status || reply.Headers["Content-Length"] != tt.length || string(body) != tt.body {
			t.Errorf("%s: %d %.200v %q, %v", name, reply.StatusCode, reply.Headers, body, err)
		}
	}
}

func TestAFlushArrivesAtOnceAndWritesWaitForTheReader(t *testing.T) {
	withinLambda(t, func(ctx context.Context, t *testing.T) {
		seen := make(chan struct{})
		var written atomic.Int64
		reply := open(ctx, t, restCall(), func(w http.ResponseWriter, _ *http.Request) {
			sendEvent(w, "data: 1\n\n")
			<-seen
			for range 1000 {
				size, _ := w.Write(make([]byte, 1000))
				written.Add(int64(size))
			}
		})
		body := bufio.NewReader(reply.Body)
		if line, err := body.ReadString('\n'); line != "data: 1\n" {
			t.Fatalf("%q, %v", line, err)
		}
		close(seen)
		synctest.Wait()
		if written.Load() > 32<<10 {
			t.Errorf("%d bytes were taken with nobody reading", written.Load())
		}
		if rest, err := io.ReadAll(body); len(rest) != 1+1000*1000 || err != nil {
			t.Errorf("%d bytes, %v", len(rest), err)
		}
	})
}

func TestAPassedWriteDeadlineFreesAWrite(t *testing.T) {
	withinLambda(t, func(ctx context.Context, t *testing.T) {
		failed := make(chan error, 1)
		open(ctx, t, restCall(), func(w http.ResponseWriter, _ *http.Request) {
			_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Second))
			_, err := w.Write(make([]byte, 1<<20))
			failed <- err
		})
		if err := <-failed; err == nil {
			t.Error("the write succeeded")
		}
	})
}

// readTimed returns a body, and the longest silence before or within it.
func readTimed(since time.Time, body io.Reader) (text string, silence time.Duration, err error) {
	piece := make([]byte, 4096)
	for err == nil {
		var size int
		size, err = body.Read(piece)
		text, silence, since = text+string(piece[:size]), max(silence, time.Since(since)), time.Now()
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return text, silence, err
}

func TestAToolThatIsSilentForSixMinutesKeepsItsStream(t *testing.T) {
	const silent = 6 * time.Minute
	for name, tt := range map[string]struct {
		handler    http.HandlerFunc
		maxSilence time.Duration
		want       string
	}{
		"after an event": {func(w http.ResponseWriter, _ *http.Request) {
			sendEvent(w, "data: 1\n\n")
			time.Sleep(silent)
			sendEvent(w, "data: 2\n\n")
		}, 20 * time.Second, "data: 1\n\ndata: 2\n\n"},
		"within an event": {func(w http.ResponseWriter, _ *http.Request) {
			sendEvent(w, "data: 1\n")
			time.Sleep(silent)
			sendEvent(w, "data: 2\n\n")
		}, 20 * time.Second, "data: 1\ndata: 2\n\n"},
		"with its headers only set, as the Go SDK has them": {func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			w.Header().Set("Connection", "keep-alive")
			time.Sleep(silent)
			sendEvent(w, "data: 1\n\n")
		}, 20 * time.Second, "data: 1\n\n"},
		"and then answers in JSON": {func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(silent)
			w.Header().Set("Content-Type", "application/json")
			_, _ = io.WriteString(w, "{\n}")
		}, 4 * time.Minute, "event: message\ndata: { }\n\n"},
	} {
		withinLambda(t, func(ctx context.Context, t *testing.T) {
			start := time.Now()
			reply := open(ctx, t, restCall(), tt.handler)
			text, silence, err := readTimed(start, reply.Body)
			text = strings.NewReplacer(": keep-alive\n\n", "", ": keep-alive\n", "").Replace(text)
			if err != nil || text != tt.want || silence > tt.maxSilence || reply.Headers["Content-Type"] != "text/event-stream" {
				t.Errorf("%s: %v %q, silent for %v, %v", name, reply.Headers, text, silence, err)
			}
		})
	}
}

func TestKeepAlivesNeverSpoilAReply(t *testing.T) {
	for contentType, pieces := range map[string][]string{
		"text/event-stream": {"data: half", " a line\n\n"},
		"text/plain":        {"one\n", "two\n"},
	} {
		withinLambda(t, func(ctx context.Context, t *testing.T) {
			reply := open(ctx, t, restCall(), func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", contentType)
				for _, piece := range pieces {
					time.Sleep(time.Minute + time.Second)
					_, _ = io.WriteString(w, piece)
					_ = http.NewResponseController(w).Flush()
				}
			})
			if body, err := io.ReadAll(reply.Body); string(body) != strings.Join(pieces, "") || err != nil {
				t.Errorf("%q, %v", body, err)
			}
		})
	}
}

func TestAStreamThatFailsEndsSoThatTheClientCanTell(t *testing.T) {
	for name, tt := range map[string]struct {
		then func(*http.Request)
		says string
	}{
		"panic":               {func(*http.Request) { panic("secret") }, "Internal Server Error"},
		"gives up":            {func(r *http.Request) { <-r.Context().Done() }, "the function ran out of time"},
		"ignores its context": {func(*http.Request) { time.Sleep(30 * time.Minute) }, "the function ran out of time"},
	} {
		withinLambda(t, func(ctx context.Context, t *testing.T) {
			reply := open(ctx, t, restCall(), func(w http.ResponseWriter, r *http.Request) {
				sendEvent(w, "data: 1\n\n")
				tt.then(r)
			})
			body, err := io.ReadAll(reply.Body)
			last := `data: {"error":{"code":-32603,"message":"` + tt.says + `"},"id":7,"jsonrpc":"2.0"}` + "\n\n"
			if err == nil || !strings.HasSuffix(string(body), last) {
				t.Errorf("%s: %v after %q", name, err, body[max(0, len(body)-200):])
			}
		})
	}
	withinLambda(t, func(ctx context.Context, t *testing.T) {
		event := restCall()
		event.Headers = nil
		reply := open(ctx, t, event, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		if reply.StatusCode != 504 {
			t.Errorf("a handler that said nothing in time gave %d", reply.StatusCode)
		}
	})
}

func TestAPreflightHasABodyBehindARESTAPI(t *testing.T) {
	event := restCall()
	event.HTTPMethod = "OPTIONS"
	reply := open(t.Context(), t, event, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	if body, _ := io.ReadAll(reply.Body); reply.StatusCode != 200 || len(body) == 0 {
		t.Errorf("got %d with %q, want 200 with a body", reply.StatusCode, body)
	}
}

func TestTheLastEventLeavesBeforeTheGatewayGivesUp(t *testing.T) {
	for coldStart, wantRun := range map[time.Duration]time.Duration{
		time.Second: 15*time.Minute - time.Second,
		time.Hour:   15 * time.Minute, // a saved event
		-time.Hour:  15 * time.Minute,
	} {
		withinLambda(t, func(ctx context.Context, t *testing.T) {
			event, started := restCall(), time.Now()
			event.RequestContext.RequestTimeEpoch = started.Add(-coldStart).UnixMilli()
			reply := open(ctx, t, event, func(w http.ResponseWriter, _ *http.Request) {
				sendEvent(w, "data: 1\n\n")
				time.Sleep(30 * time.Minute)
			})
			body, _ := io.ReadAll(reply.Body)
			if spare := wantRun - time.Since(started); spare <= 0 || spare > time.Second/10 {
				t.Errorf("after a cold start of %v it ran for %v, want just under %v", coldStart, time.Since(started), wantRun)
			}
			if !strings.Contains(string(body), "ran out of time") {
				t.Errorf("after a cold start of %v, the stream has no last event", coldStart)
			}
		})
	}
}

func BenchmarkStreamingAgainstABarePipe(b *testing.B) {
	piece := make([]byte, 32<<10)
	write := func(w io.Writer, megabytes int) {
		for range megabytes << 20 / len(piece) {
			_, _ = w.Write(piece)
		}
	}
	// As the runtime client does, this reads 32 KB at a time.
	drain := func(r io.Reader) { _, _ = io.CopyBuffer(struct{ io.Writer }{io.Discard}, r, make([]byte, 32<<10)) }
	stream := func(megabytes int, atEnd func()) {
		drain(open(b.Context(), b, restCall(), func(w http.ResponseWriter, _ *http.Request) {
			write(w, megabytes)
			atEnd()
		}))
	}
	benchratio.Report(b, 1, func() { stream(100, func() {}) }, func() {
		r, w := io.Pipe()
		go func() { write(w, 100); _ = w.Close() }()
		drain(r)
	})
	var small, large float64
	stream(1, func() { small = benchratio.LiveHeap() })
	stream(100, func() { large = benchratio.LiveHeap() })
	b.ReportMetric(large/small, "x-heap-at-1-MB")
}
