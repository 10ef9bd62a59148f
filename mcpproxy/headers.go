package mcpproxy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A headerList has canonical names. One that ends in a hyphen stands for all that start with it.
type headerList []string

var (
	requestHeaders = headerList{
		"Accept", "Content-Type", "Last-Event-Id", "Mcp-Method", "Mcp-Name", "Mcp-Param-", "Mcp-Protocol-Version",
		"Traceparent", "Tracestate",
	}
	responseHeaders = headerList{"Allow", "Cache-Control", "Content-Type", "Mcp-Protocol-Version", "Retry-After"}

	// neverPass are credentials, and what is the connection's, the facade's or this package's to set.
	neverPass = headerList{
		"Authorization", "Proxy-", "Cookie", "Set-Cookie", "Www-Authenticate", sessionHeader, "Access-Control-",
		"Connection", "Upgrade", "Te", "Trailer", "Transfer-Encoding", "Host", "Content-Length", "Content-Encoding",
	}
)

func newHeaderList(always headerList, more []string) (headerList, error) {
	list := slices.Clone(always)
	for _, given := range more {
		name := http.CanonicalHeaderKey(given)
		if neverPass.has(name) {
			return nil, fmt.Errorf("has %q, which must never pass; remove it", given)
		}
		if name == "" || strings.HasSuffix(name, "-") || strings.ContainsAny(name, " *,:") {
			return nil, fmt.Errorf("has %q; give each header's whole name as an item of its own", given)
		}
		list = append(list, name)
	}
	return list, nil
}

func (l headerList) has(name string) bool {
	return slices.ContainsFunc(l, func(listed string) bool {
		return name == listed || (strings.HasSuffix(listed, "-") && strings.HasPrefix(name, listed))
	})
}

func (l headerList) filter(header http.Header) http.Header {
	passed := http.Header{}
	for name, values := range header {
		if l.has(name) {
			passed[name] = values
		}
	}
	return passed
}
