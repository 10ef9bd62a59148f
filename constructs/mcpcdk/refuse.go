package mcpcdk

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/aws/constructs-go/constructs/v10"
)

// A refuser panics with messages that start with the construct and its props type.
type refuser struct{ path, prefix string }

func newRefuser[Props any](scope constructs.Construct, id *string, props *Props) refuser {
	propsType := reflect.TypeFor[Props]().Name()
	if isNil(scope) || text(id) == "" {
		panic(fmt.Errorf("mcpcdk: scope and id are required beside %s; pass a stack and a name such as jsii.String(\"Mcp\")",
			propsType))
	}
	r := refuser{path: pathOf(scope) + "/" + *id}
	r.prefix = fmt.Sprintf("mcpcdk: %s: %s", r.path, propsType)
	if props == nil {
		panic(fmt.Errorf("%s is nil; pass &mcpcdk.%s{…} with at least a Handler", r.prefix, propsType))
	}
	r.refuseTypedNils("", reflect.ValueOf(props).Elem())
	return r
}

func (r refuser) refuse(field, format string, args ...any) {
	panic(fmt.Errorf("%s.%s "+format, append([]any{r.prefix, field}, args...)...))
}

// refuseTypedNils lets the rest of the package compare interface fields with nil.
func (r refuser) refuseTypedNils(parent string, props reflect.Value) {
	for field, value := range props.Fields() {
		switch {
		case value.Kind() == reflect.Interface && !value.IsNil() && isNil(value.Interface()):
			r.refuse(parent+field.Name, "holds a nil %v; create that construct first", value.Elem().Type())
		case value.Kind() == reflect.Pointer && value.Elem().Kind() == reflect.Struct:
			r.refuseTypedNils(parent+field.Name+".", value.Elem())
		}
	}
}

// stackOf returns the stack that a construct is about to be made in.
func (r refuser) stackOf(scope constructs.Construct) awscdk.Stack {
	if _, isStack := scope.(awscdk.Stack); !isStack && !slices.ContainsFunc(*scope.Node().Scopes(), isStackConstruct) {
		panic(fmt.Errorf("mcpcdk: %s: the scope is in no stack; pass a stack, or a construct inside one", r.path))
	}
	return awscdk.Stack_Of(scope)
}

func isStackConstruct(c constructs.IConstruct) bool { return *awscdk.Stack_IsStack(c) }

// refuseUnlisted stops a value that is not one of an enum's, which Go lets through
// and JavaScript answers with a stack trace. The zero value means the default.
func refuseUnlisted[Enum ~string](r refuser, field string, value Enum, allowed []Enum, example string) {
	if value != "" && !slices.Contains(allowed, value) {
		r.refuse(field, "is %q; use one of the CDK's constants, such as %s", value, example)
	}
}
