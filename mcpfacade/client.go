package mcpfacade

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const maxProviderBytes = 1 << 20

// A providerClient calls providers, and bounds what it takes from them.
type providerClient struct{ http http.Client }

func newProviderClient(given *http.Client) *providerClient {
	c := &providerClient{*given}
	// A redirect could carry a code or a client's secret to another host.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c
}

type providerReply struct {
	status int
	header http.Header
	body   []byte
}

func (c *providerClient) send(request *http.Request) (providerReply, error) {
	request.Header.Set("Accept", "application/json")
	response, err := c.http.Do(request)
	if err != nil {
		return providerReply{}, err
	}
	defer response.Body.Close()
	// After 101 the body is the bare connection, which no deadline ends.
	if status := response.StatusCode; status < 200 || status > 599 {
		return providerReply{}, fmt.Errorf("%s answered with the status %d", request.URL.Host, status)
	}
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxProviderBytes))
	if err != nil {
		return providerReply{}, fmt.Errorf("reading from %s: %w", request.URL.Host, err)
	}
	return providerReply{response.StatusCode, response.Header, body}, nil
}

func (c *providerClient) getJSON(ctx context.Context, url string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	reply, err := c.send(request)
	if err != nil {
		return err
	}
	if reply.status != http.StatusOK {
		return fmt.Errorf("GET %s: status %d", url, reply.status)
	}
	if err := json.Unmarshal(reply.body, into); err != nil {
		return fmt.Errorf("GET %s: %w", url, err)
	}
	return nil
}

// patience returns how long a request can wait for a provider: limit, or less if
// the request's own deadline is near. It leaves time to answer 503.
func patience(ctx context.Context, limit time.Duration) time.Duration {
	const timeToAnswer = 200 * time.Millisecond
	deadline, ok := ctx.Deadline()
	if !ok {
		return limit
	}
	left := time.Until(deadline)
	return min(limit, left-min(timeToAnswer, left/4))
}
