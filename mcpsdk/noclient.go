package mcpsdk

import (
	"context"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// noClient is a transport whose other end has gone. Every app connects one as it starts, and the
// SDK's own in-memory transport would add 2% to a cold start.
type noClient struct{}

func (n noClient) Connect(context.Context) (mcp.Connection, error) { return n, nil }

func (noClient) Read(context.Context) (jsonrpc.Message, error) { return nil, io.EOF }
func (noClient) Write(context.Context, jsonrpc.Message) error  { return mcp.ErrConnectionClosed }
func (noClient) Close() error                                  { return nil }
func (noClient) SessionID() string                             { return "" }
