// Package coldstart is imported for its effect alone: it shortens a cold start by about 3%.
//
// The MCP SDK encodes each tool's schema when the tool is added, and encoding/json takes a while to
// study that large type the first time. Here a second core does so, while the first is still initializing
// net/http and the SDK. So this package must import neither.
package coldstart

import (
	"encoding/json"
	"os"

	"github.com/google/jsonschema-go/jsonschema"
)

func init() {
	if os.Getenv("AWS_LAMBDA_RUNTIME_API") != "" {
		go func() { _, _ = json.Marshal(&jsonschema.Schema{}) }()
	}
}
