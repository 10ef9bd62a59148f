package cfn

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
)

const samUnexpanded = "the SAM transform has not been expanded"

// addUnknownRoutes adds one entry that stands for routes which cannot be listed.
func addUnknownRoutes(api *apimodel.API, r *resource, why string) {
	route := addRoute(api, r, literal("(routes of "+r.id+")"))
	route.KeyUnresolved, route.GuardUnresolved, route.Target = true, true, "unknown"
	markUnresolved(route, why)
}

// unknownAPI holds the entries that belong to no API that can be named.
func (rd *reader) unknownAPI(s *Stack) *apimodel.API {
	return rd.apiByKey(s, apimodel.API{Stack: s.Name, ID: "(unresolved)"})
}

// readUnexpanded reports resources that may turn into routes at deploy time.
func (rd *reader) readUnexpanded(r *resource) {
	switch {
	case r.kind == samFunctionType:
		rd.readSAMEvents(r)
	case r.kind == samAPIType:
		addUnknownRoutes(rd.definedAPI(r), r, samUnexpanded)
	case r.kind == nestedStackType && r.nested == nil:
		addUnknownRoutes(rd.unknownAPI(r.stack), r, "the nested stack's template is not at hand")
	case r.kind == "AWS::Serverless::Application" || strings.HasSuffix(r.kind, "::MODULE") || strings.HasPrefix(r.id, "Fn::") || hasIntrinsic(r.body):
		addUnknownRoutes(rd.unknownAPI(r.stack), r, "it expands into other resources at deploy time")
	case r.kind == "":
		addUnknownRoutes(rd.unknownAPI(r.stack), r, "the resource has no Type; check its indentation")
	}
}

func (rd *reader) readSAMEvents(r *resource) {
	events := asObject(r.properties["Events"])
	for _, name := range slices.Sorted(maps.Keys(events)) {
		event := asObject(events[name])
		if asString(event["Type"]) != "HttpApi" {
			continue
		}
		properties := asObject(event["Properties"])
		key := literal(routekey.Default)
		if path := rd.evaluate(r.stack, properties["Path"]); path != nil && path.String() != routekey.Default {
			key = concatenate([]value{literal(strings.ToUpper(asString(properties["Method"])) + " "), path})
		}
		var api *apimodel.API
		if properties["ApiId"] != nil {
			api = rd.apiOf(r.stack, properties["ApiId"])
		}
		if api == nil {
			const implicitAPI = "ServerlessHttpApi"
			api = rd.apiByKey([2]any{r.stack, implicitAPI}, apimodel.API{Stack: r.stack.Name, ID: implicitAPI})
		}
		route := addRoute(api, r, key)
		route.Target, route.GuardUnresolved = "lambda "+r.id, true
		markUnresolved(route, samUnexpanded+", so its authorizer is not known")
	}
}

// readMacros reports a template's own macros, which can add anything. What AWS's
// transforms can add shows in the resources.
func (rd *reader) readMacros(s *Stack) {
	transforms, _ := rd.texts(s, s.template["Transform"])
	for _, name := range transforms {
		if !strings.HasPrefix(name, "AWS::") {
			addUnknownRoutes(rd.unknownAPI(s), &resource{stack: s, id: name}, "the macro may add or change routes at deploy time")
		}
	}
}
