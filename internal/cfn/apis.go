package cfn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
)

const (
	apiType         = "AWS::ApiGatewayV2::Api"
	routeType       = "AWS::ApiGatewayV2::Route"
	stageType       = "AWS::ApiGatewayV2::Stage"
	mappingType     = "AWS::ApiGatewayV2::ApiMapping"
	domainType      = "AWS::ApiGatewayV2::DomainName"
	integrationType = "AWS::ApiGatewayV2::Integration"
	authorizerType  = "AWS::ApiGatewayV2::Authorizer"
	functionType    = "AWS::Lambda::Function"
	aliasType       = "AWS::Lambda::Alias"
	versionType     = "AWS::Lambda::Version"
	permissionType  = "AWS::Lambda::Permission"
	nestedStackType = "AWS::CloudFormation::Stack"
	samAPIType      = "AWS::Serverless::HttpApi"
	samFunctionType = "AWS::Serverless::Function"
)

// A reader collects the APIs of one assembly.
type reader struct {
	*evaluator
	apis      []*apimodel.API
	apisByKey map[any]*apimodel.API
	targets   map[targetKey]target
	functions map[*resource]*apimodel.Function
}

// APIs returns the assembly's HTTP APIs, classified and sorted by name.
// WebSocket APIs are left out.
func (a *Assembly) APIs() []*apimodel.API {
	rd := &reader{
		evaluator: newEvaluator(a.Stacks),
		apisByKey: map[any]*apimodel.API{},
		targets:   map[targetKey]target{},
		functions: map[*resource]*apimodel.Function{},
	}
	// Routes come last, because a route's target is read in the light of its
	// API's domains.
	for _, read := range []func(*resource){rd.readSettings, rd.readRoutes} {
		for _, stack := range a.Stacks {
			for _, r := range stack.resources {
				read(r)
			}
		}
	}
	for _, stack := range a.Stacks {
		rd.readMacros(stack)
	}
	// A stage or mapping alone does not show that an imported API is an HTTP API.
	apis := slices.DeleteFunc(rd.apis, func(api *apimodel.API) bool { return api.Imported && len(api.Routes) == 0 })
	for _, api := range apis {
		api.Classify()
	}
	slices.SortStableFunc(apis, func(x, y *apimodel.API) int { return cmp.Compare(x.Name(), y.Name()) })
	return apis
}

// Permissions returns the source ARNs of each function's invoke permissions.
func (a *Assembly) Permissions() map[string][]string {
	e, arns := newEvaluator(a.Stacks), map[string][]string{}
	for _, stack := range a.Stacks {
		for _, r := range stack.resources {
			if r.kind != permissionType {
				continue
			}
			function := e.property(r, "FunctionName")
			name := function.String()
			if target := function.refersTo(functionType, aliasType, versionType); target != nil {
				name = target.name()
			}
			arns[name] = append(arns[name], e.property(r, "SourceArn").String())
		}
	}
	return arns
}

func (e *evaluator) property(r *resource, name string) value {
	return e.evaluate(r.stack, r.properties[name])
}

func (rd *reader) apiByKey(key any, fresh apimodel.API) *apimodel.API {
	if rd.apisByKey[key] == nil {
		api := fresh
		rd.apisByKey[key], rd.apis = &api, append(rd.apis, &api)
	}
	return rd.apisByKey[key]
}

// definedAPI returns nil for a WebSocket API.
func (rd *reader) definedAPI(r *resource) *apimodel.API {
	if asString(r.properties["ProtocolType"]) == "WEBSOCKET" {
		return nil
	}
	return rd.apiByKey(r, apimodel.API{Stack: r.stack.Name, ID: r.id})
}

// apiOf returns the API that an expression names, or nil for a WebSocket API.
func (rd *reader) apiOf(s *Stack, expression any) *apimodel.API {
	id := rd.evaluate(s, expression)
	if r := id.refersTo(apiType, samAPIType); r != nil {
		return rd.definedAPI(r)
	}
	api := apimodel.API{ID: cmp.Or(id.String(), "(no ApiId)"), Imported: true}
	// A parameter means something only in its own stack.
	if !id.isLiteral() && !strings.HasPrefix(api.ID, "${import ") {
		api.Stack = s.Name
	}
	return rd.apiByKey([2]string{s.environment, api.Name()}, api)
}

func (rd *reader) readSettings(r *resource) {
	switch r.kind {
	case apiType:
		if api := rd.definedAPI(r); api != nil {
			api.CORS = rd.cors(r.stack, asObject(r.properties["CorsConfiguration"]))
		}
	case stageType:
		if api := rd.apiOf(r.stack, r.properties["ApiId"]); api != nil {
			api.Stages = append(api.Stages, rd.property(r, "StageName").String())
		}
	case mappingType:
		if api := rd.apiOf(r.stack, r.properties["ApiId"]); api != nil {
			api.Mappings = append(api.Mappings, apimodel.Mapping{
				Domain:   rd.nameOf(rd.property(r, "DomainName"), domainType, "DomainName"),
				BasePath: rd.property(r, "ApiMappingKey").String(),
				Stage:    rd.nameOf(rd.property(r, "Stage"), stageType, "StageName"),
			})
		}
	}
}

// nameOf reads a name that is given either as text or as a Ref to its resource.
func (rd *reader) nameOf(name value, kind, property string) string {
	if defined := name.refersTo(kind); defined != nil {
		name = rd.property(defined, property)
	}
	return name.String()
}

// cors reads CloudFormation's spelling of the settings, and OpenAPI's, which
// differs only in case.
func (rd *reader) cors(s *Stack, settings object) *apimodel.CORS {
	if len(settings) == 0 || hasIntrinsic(settings) {
		return nil
	}
	lists := map[string][]string{}
	for name, setting := range settings {
		lists[strings.ToLower(name)], _ = rd.texts(s, setting)
	}
	return &apimodel.CORS{
		AllowOrigins: lists["alloworigins"], AllowMethods: lists["allowmethods"],
		AllowHeaders: lists["allowheaders"], ExposeHeaders: lists["exposeheaders"],
		AllowCredentials: strings.EqualFold(strings.Join(lists["allowcredentials"], ""), "true"),
	}
}

func hasIntrinsic(o object) bool {
	for name := range o {
		if name == "Ref" || name == "$ref" || strings.HasPrefix(name, "Fn::") {
			return true
		}
	}
	return false
}

func (rd *reader) readRoutes(r *resource) {
	switch r.kind {
	case routeType:
		rd.readRoute(r)
	case apiType:
		if api := rd.definedAPI(r); api != nil {
			rd.readQuickCreate(api, r)
			rd.readBody(api, r)
		}
	default:
		rd.readUnexpanded(r)
	}
}

// addRoute adds a route that the resource r defines.
func addRoute(api *apimodel.API, r *resource, key value) *apimodel.Route {
	route := &apimodel.Route{Key: key.String(), Stack: r.stack.Name, Where: r.name(), Target: noTarget}
	if !key.isLiteral() {
		route.KeyUnresolved = true
		markUnresolved(route, "its key is not known before deployment")
	}
	for owner := r; owner != nil; owner = owner.stack.parent {
		if condition := asString(owner.body["Condition"]); condition != "" {
			route.Condition = strings.TrimSpace(route.Condition + " " + apimodel.Qualify(owner.stack.Name, condition))
			markUnresolved(route, "it exists only under the condition "+condition)
		}
	}
	api.Routes = append(api.Routes, route)
	return route
}

func markUnresolved(route *apimodel.Route, why string) {
	if route.Unresolved != "" {
		why = route.Unresolved + "; " + why
	}
	route.Unresolved = why
}

func (rd *reader) readRoute(r *resource) {
	api := rd.apiOf(r.stack, r.properties["ApiId"])
	if api == nil {
		return
	}
	key := rd.property(r, "RouteKey")
	if hasIntrinsic(r.properties) {
		key = rd.evaluate(r.stack, r.properties)
	}
	route := addRoute(api, r, key)
	route.LogicalID = r.id
	if api.Imported && key.isLiteral() && route.Key != routekey.Default && route.Key != "" && !strings.ContainsAny(route.Key, " /") {
		route.KeyUnresolved = true
		markUnresolved(route, "its key fits a WebSocket API, and the API's protocol cannot be seen")
	}
	rd.readAuthorizer(route, r)
	rd.integrationTarget(api, rd.property(r, "Target")).applyTo(route)
}

var authorizerNames = map[string]string{"NONE": "", "": "", "AWS_IAM": "IAM", "CUSTOM": "Lambda"}

func (rd *reader) readAuthorizer(route *apimodel.Route, r *resource) {
	kind := rd.property(r, "AuthorizationType")
	name, renamed := authorizerNames[kind.String()]
	if !renamed {
		name = kind.String()
	}
	if name == "" {
		return
	}
	id := rd.property(r, "AuthorizerId")
	if authorizer := id.refersTo(authorizerType); authorizer != nil {
		id = literal(authorizer.id)
	}
	route.Authorizer = strings.TrimSpace(name + " " + id.String())
	var scopesKnown bool
	route.Scopes, scopesKnown = rd.texts(r.stack, r.properties["AuthorizationScopes"])
	if !kind.isLiteral() || !scopesKnown {
		markUnresolved(route, "its authorization is not known before deployment")
	}
}

// readQuickCreate reads the route and stage that an API's Target implies.
func (rd *reader) readQuickCreate(api *apimodel.API, r *resource) {
	uri := rd.property(r, "Target")
	if uri == nil {
		return
	}
	key := rd.property(r, "RouteKey")
	if key == nil {
		key = literal(routekey.Default)
	}
	rd.uriTarget(api, uri, "2.0", nil).applyTo(addRoute(api, r, key))
	api.Stages = append(api.Stages, apimodel.DefaultStage)
}
