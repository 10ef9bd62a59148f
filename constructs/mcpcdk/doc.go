// Package mcpcdk puts a multi-tenant MCP server behind API Gateway. Use it in your CDK app, and start with
// [NewServer].
//
// [NewServer] makes a whole deployment around a Lambda function, on an HTTP API.
// [NewStreamingServer] does so on a REST API, whose replies stream.
// [NewRouteFamily] adds only the routes, to any HTTP API. All take their routes
// from an [mcproutes.Family], and check the whole API at synth time.
//
// Wrong props panic with the field, the value and the fix, as the CDK's own
// constructs do. Faults of the whole API fail the synth together, and warnings
// have IDs such as "mcpfamily:overlap" that can be acknowledged.
package mcpcdk
