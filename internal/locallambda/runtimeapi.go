package locallambda

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"
)

// MaxPayloadBytes is Lambda's limit on an event, and on a reply.
const MaxPayloadBytes = 6 << 20

const (
	region = "us-east-1"
	// Account stands where AWS would name the account.
	Account = "000000000000"
)

func (i *instance) runtimeAPI() http.Handler {
	const base = "/2018-06-01/runtime"
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+base+"/invocation/next", i.serveNext)
	mux.HandleFunc("POST "+base+"/invocation/{id}/response", func(w http.ResponseWriter, r *http.Request) {
		i.finish(w, r, func(body []byte) result { return result{reply: body} })
	})
	mux.HandleFunc("POST "+base+"/invocation/{id}/error", func(w http.ResponseWriter, r *http.Request) {
		i.finish(w, r, func(body []byte) result {
			return result{err: fmt.Errorf("the function failed: %s", errorMessage(body))}
		})
	})
	mux.HandleFunc("POST "+base+"/init/error", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(io.LimitReader(r.Body, MaxPayloadBytes)) // a part of the report is better than none
		i.initError.Store(new(errorMessage(body)))
		w.WriteHeader(http.StatusAccepted)
	})
	return mux
}

func (i *instance) serveNext(w http.ResponseWriter, r *http.Request) {
	select {
	case call := <-i.next:
		i.current.Store(call)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Lambda-Runtime-Aws-Request-Id", call.id)
		w.Header().Set("Lambda-Runtime-Deadline-Ms", strconv.FormatInt(time.Now().Add(i.function.Timeout).UnixMilli(), 10))
		w.Header().Set("Lambda-Runtime-Invoked-Function-Arn",
			"arn:aws:lambda:"+region+":"+Account+":function:"+i.function.Name)
		_, _ = w.Write(call.event) // if the process has gone, invoke sees that
	case <-r.Context().Done():
	}
}

// finish takes the one answer that the current invocation may have.
func (i *instance) finish(w http.ResponseWriter, r *http.Request, read func(body []byte) result) {
	body, err := io.ReadAll(io.LimitReader(r.Body, MaxPayloadBytes+1))
	call := i.current.Load()
	if err != nil || call == nil || call.id != r.PathValue("id") || !i.current.CompareAndSwap(call, nil) {
		http.Error(w, `{"errorType":"InvalidRequestID","errorMessage":"Invalid request ID"}`, http.StatusBadRequest)
		return
	}
	outcome, status := read(body), http.StatusAccepted
	if len(body) > MaxPayloadBytes {
		outcome = result{err: fmt.Errorf("the function's reply is over Lambda's limit of %d bytes", MaxPayloadBytes)}
		status = http.StatusRequestEntityTooLarge
	}
	outcome.delivered, outcome.reusable = true, true
	w.WriteHeader(status)
	call.done <- outcome
}

func errorMessage(report []byte) string {
	var parsed struct{ ErrorMessage string }
	if json.Unmarshal(report, &parsed) != nil || parsed.ErrorMessage == "" {
		parsed.ErrorMessage = string(report)
	}
	return fmt.Sprintf("%.500s", parsed.ErrorMessage)
}
