package cfn

import (
	"maps"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
)

var openAPIMethods = map[string]string{
	"get": "GET", "put": "PUT", "post": "POST", "delete": "DELETE", "options": "OPTIONS", "head": "HEAD", "patch": "PATCH",
	"trace": "TRACE", "x-amazon-apigateway-any-method": routekey.Any,
}

// readBody reads the routes of an API's OpenAPI document.
func (rd *reader) readBody(api *apimodel.API, r *resource) {
	if r.properties["BodyS3Location"] != nil {
		addUnknownRoutes(api, r, "the API's OpenAPI document is in S3")
	}
	if r.properties["Body"] == nil {
		return
	}
	body := asObject(r.properties["Body"])
	paths := asObject(body["paths"])
	if body == nil || hasIntrinsic(body) || hasIntrinsic(paths) {
		addUnknownRoutes(api, r, "the API's Body is text, or is built at deploy time")
	}
	if api.CORS == nil {
		api.CORS = rd.cors(r.stack, asObject(body["x-amazon-apigateway-cors"]))
	}
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if strings.HasPrefix(path, "Fn::") || strings.HasPrefix(path, "x-") {
			continue
		}
		item := asObject(paths[path])
		if item == nil || hasIntrinsic(item) {
			addUnknownRoutes(api, r, "the operations of "+path+" are defined elsewhere, or built at deploy time")
		}
		for _, name := range slices.Sorted(maps.Keys(item)) {
			method, isOperation := openAPIMethods[strings.ToLower(name)]
			if !isOperation {
				continue
			}
			key := method + " " + path
			if strings.TrimPrefix(path, "/") == routekey.Default {
				key = routekey.Default
			}
			rd.readOperation(api, addRoute(api, r, literal(key)), r.stack, body, asObject(item[name]))
		}
	}
}

func (rd *reader) readOperation(api *apimodel.API, route *apimodel.Route, s *Stack, body, operation object) {
	components := asObject(body["components"])
	security, stated := operation["security"]
	switch {
	case hasIntrinsic(operation) || asObject(security) != nil:
		route.GuardUnresolved = true
		markUnresolved(route, "the operation is built at deploy time")
	case !stated && len(asList(body["security"])) > 0:
		security = body["security"]
		markUnresolved(route, "its authorizer is the document's default, which API Gateway may not apply")
	}
	for _, requirement := range asList(security) {
		for _, name := range slices.Sorted(maps.Keys(asObject(requirement))) {
			route.Authorizer = securityKind(asObject(asObject(components["securitySchemes"])[name])) + " " + name
			route.Scopes, _ = rd.texts(s, asObject(requirement)[name])
		}
	}
	integration := asObject(operation["x-amazon-apigateway-integration"])
	if name, ok := strings.CutPrefix(asString(integration["$ref"]), "#/components/x-amazon-apigateway-integrations/"); ok {
		integration = asObject(asObject(components["x-amazon-apigateway-integrations"])[name])
	}
	field := func(name string) value { return rd.evaluate(s, integration[name]) }
	switch {
	case hasIntrinsic(integration):
		route.Target = rd.evaluate(s, integration).String()
	case integration["integrationSubtype"] != nil:
		route.Target = field("integrationSubtype").String()
	default:
		rd.uriTarget(api, field("uri"), field("payloadFormatVersion").String(), field("timeoutInMillis")).applyTo(route)
	}
}

func securityKind(scheme object) string {
	switch strings.ToLower(asString(asObject(scheme["x-amazon-apigateway-authorizer"])["type"])) {
	case "jwt":
		return "JWT"
	case "request":
		return "Lambda"
	}
	if strings.EqualFold(asString(scheme["x-amazon-apigateway-authtype"]), "awsSigv4") {
		return "IAM"
	}
	return "scheme"
}
