package mcpcdk

import (
	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// A host is the construct that a server's parts are made under. Every kind of server
// shares what is built on it: the environment, sessions, the domain and URLs.
type host struct {
	refuser
	scope constructs.Construct
	stack awscdk.Stack
}
