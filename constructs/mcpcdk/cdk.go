package mcpcdk

import (
	"fmt"
	"reflect"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/constructs-go/constructs/v10"
)

// This file smooths over the CDK's Go bindings.

// isNil also catches a nil pointer inside an interface, which would otherwise
// reach JavaScript and come back as a stack trace.
func isNil(v any) bool {
	value := reflect.ValueOf(v)
	return !value.IsValid() || (value.Kind() == reflect.Pointer && value.IsNil())
}

func text(s *string) string {
	if s == nil {
		return ""
	}
	return *s
}

func pathOf(c constructs.IConstruct) string { return *c.Node().Path() }

// defaultChild returns the L1 resource behind an L2 construct that this package made.
func defaultChild[T any](c constructs.IConstruct) T {
	resource, ok := c.Node().DefaultChild().(T)
	if !ok {
		panic(fmt.Errorf("mcpcdk: %s has no resource of type %v; this CDK version is not supported", pathOf(c),
			reflect.TypeFor[T]()))
	}
	return resource
}

// resolvedObject returns an object as synth will write it, with the CDK's
// camel-case keys. A property must come from CfnProperties and not its typed
// getter, through which jsii reads a lazy value as an empty struct.
func resolvedObject(resource awscdk.CfnResource, value any) map[string]any {
	if value == nil {
		return nil
	}
	resolved, _ := resource.Stack().Resolve(value).(map[string]any)
	return resolved
}
