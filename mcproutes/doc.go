// Package mcproutes decides every path of a multi-tenant MCP server. Use it to choose other routes than
// the default ones, or to build or parse an endpoint's path.
//
// It implements the route algebra m17.mcp-route-algebra/v1: four MCP path
// patterns, the OAuth paths derived from each, a parser ([ParseMCPPath]) and
// builders (the methods of [EndpointPath]). On top of that, a [Family] says
// which routes a server has and computes them as a [Table]. The CDK constructs
// and the HTTP handler both work from that table.
//
// The algebra deals in paths, not URLs: "a?b" is a valid identifier, and code
// that puts one in a URL or a header must escape it.
//
// The package imports the standard library alone.
package mcproutes
