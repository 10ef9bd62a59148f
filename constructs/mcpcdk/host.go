package mcpcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// A host is the construct that a server's parts are made under: the environment,
// sessions, the domain and URLs.
type host struct {
	refuser
	scope constructs.Construct
	stack awscdk.Stack
}

// newHost describes a server that is about to be made in a scope.
func newHost[Props any](server, scope constructs.Construct, id *string, props *Props) host {
	r := newRefuser(scope, id, props)
	return host{refuser: r, scope: server, stack: r.stackOf(scope)}
}
