package mcpproxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
)

// An exchange is the transport of one request. It shows ReverseProxy only the part of
// the backend's answer that may reach the client.
type exchange struct {
	*proxy
	who         caller
	body        io.ReadCloser
	wasCutShort bool
}

func (e *exchange) RoundTrip(r *http.Request) (*http.Response, error) {
	answer, err := e.Transport.RoundTrip(r.WithContext(untraced{r.Context()}))
	if err != nil {
		return nil, err
	}
	if err := checkStatus(answer.StatusCode); err != nil {
		_ = answer.Body.Close()
		return nil, err
	}
	header := e.responses.filter(answer.Header)
	e.sealSession(answer.Header, header, e.who)
	// A backend's page must not run on this origin, where the consent page lives.
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "sandbox")
	e.body = answer.Body
	// A new response, because the old one gets its trailers later.
	return &http.Response{StatusCode: answer.StatusCode, Header: header, Body: e, ContentLength: answer.ContentLength}, nil
}

func checkStatus(status int) error {
	switch {
	case status == http.StatusUnauthorized:
		// Passed on, this would send the client to log in again in vain.
		return errors.New("the backend refused the assertion; check that it has the same key, and Backend as its audience")
	case status < http.StatusOK || status/100 == 3:
		return fmt.Errorf("the backend answered %d, which is not followed; set Backend to the server's own URL", status)
	}
	return nil
}

func (e *exchange) Read(data []byte) (int, error) {
	size, err := e.body.Read(data)
	e.wasCutShort = err != nil && !errors.Is(err, io.EOF)
	return size, err
}

func (e *exchange) Close() error { return e.body.Close() }

// untraced hides the hook by which ReverseProxy passes on 1xx answers, with all their headers.
type untraced struct{ context.Context }

func (c untraced) Value(key any) any {
	value := c.Context.Value(key)
	if _, isTrace := value.(*httptrace.ClientTrace); isTrace {
		return nil
	}
	return value
}
