package mcpbroker

import "net/http"

// FetchDocumentsWith replaces the transport that reaches only the public internet.
func (b *Broker) FetchDocumentsWith(transport http.RoundTripper) { b.documents.transport = transport }
