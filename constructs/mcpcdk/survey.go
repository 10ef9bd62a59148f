package mcpcdk

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routekey"
)

// A survey is a stage's resources, sorted by the API that they belong to. Every
// getter is a round trip to Node, so it asks for as little as it can.
type survey struct {
	apis        map[string]*apiResources // by identity, and by the tokens that refer to one
	permissions []awslambda.CfnPermission
}

type apiResources struct {
	definition awsapigatewayv2.CfnApi // nil for an imported API
	routes     []surveyedRoute
	stages     []awsapigatewayv2.CfnStage
	mappings   []awsapigatewayv2.CfnApiMapping
}

type surveyedRoute struct {
	knownRoute
	resource awsapigatewayv2.CfnRoute
}

func surveyStage(stage constructs.Node, untouched map[awsapigatewayv2.CfnRoute]knownRoute) *survey {
	s := &survey{apis: map[string]*apiResources{}}
	nodes := (*stage.FindAll(constructs.ConstructOrder_PREORDER))[1:]
	for i := 0; i < len(nodes); i++ {
		// Go's type assertions need no round trip, unlike the CDK's IsCfnRoute.
		switch node := nodes[i].(type) {
		case awsapigatewayv2.CfnRoute:
			route, known := untouched[node]
			if !known {
				route = knownRoute{text(node.ApiId()), text(node.RouteKey()), texts(node.AuthorizationScopes())}
			}
			api := s.resourcesOf(route.apiID, node)
			api.routes = append(api.routes, surveyedRoute{route, node})
		case awsapigatewayv2.CfnStage:
			api := s.resourcesOf(text(node.ApiId()), node)
			api.stages = append(api.stages, node)
		case awsapigatewayv2.CfnApiMapping:
			api := s.resourcesOf(text(node.ApiId()), node)
			api.mappings = append(api.mappings, node)
		case awslambda.CfnPermission:
			s.permissions = append(s.permissions, node)
		case awscdk.Stage:
			// A stage inside this one deploys on its own, and has its own checks.
			i += len(*node.Node().FindAll(constructs.ConstructOrder_PREORDER)) - 1
		}
	}
	return s
}

// resourcesOf finds the API that an ID means where user stands. A reference is
// followed to its target, since it resolves differently in each stack.
func (s *survey) resourcesOf(apiID string, user constructs.IConstruct) *apiResources {
	if known := s.apis[apiID]; known != nil {
		return known
	}
	for _, target := range referencedBy(apiID) {
		if definition, ok := target.(awsapigatewayv2.CfnApi); ok {
			s.apis[apiID] = s.identified("defined at "+pathOf(definition), definition)
			return s.apis[apiID]
		}
	}
	stack := awscdk.Stack_Of(user)
	identity := fmt.Sprint("imported in ", *stack.Environment(), " as ", stack.Resolve(apiID))
	if strings.Contains(identity, "map[Ref:") {
		identity += " by " + pathOf(stack) // two stacks' parameters can share a name
	}
	return s.identified(identity, nil)
}

func (s *survey) identified(identity string, definition awsapigatewayv2.CfnApi) *apiResources {
	if s.apis[identity] == nil {
		s.apis[identity] = &apiResources{definition: definition}
	}
	return s.apis[identity]
}

// read describes the API. addDetails fills in what matters only once there is
// something to report.
func (r *apiResources) read() (api *apimodel.API, addDetails func()) {
	api = &apimodel.API{Imported: r.definition == nil}
	for _, surveyed := range r.routes {
		route := newRoute(surveyed.resource, surveyed.key)
		route.Scopes = surveyed.scopes
		// Only a route that can take stray requests has an authorizer that matters.
		if route.Key == routekey.Default || strings.HasSuffix(route.Key, "}") || strings.HasSuffix(route.Key, "openid-configuration") {
			route.Authorizer = strings.TrimPrefix(text(surveyed.resource.AuthorizationType()), noAuthorization)
		}
		api.Routes = append(api.Routes, route)
	}
	routes := slices.Clone(api.Routes)
	for _, stage := range r.stages {
		api.Stages = append(api.Stages, text(stage.StageName()))
	}
	for _, mapping := range r.mappings {
		api.Mappings = append(api.Mappings, apimodel.Mapping{BasePath: text(mapping.ApiMappingKey())})
	}
	if r.definition != nil {
		readDefinition(api, r.definition)
	}
	return api, func() {
		for i, surveyed := range r.routes {
			routes[i].Where = strings.TrimSuffix(pathOf(surveyed.resource), "/Resource")
			if condition := surveyed.resource.CfnOptions().Condition(); condition != nil {
				routes[i].Condition = pathOf(condition)
			}
		}
	}
}

func newRoute(owner awscdk.CfnResource, key string) *apimodel.Route {
	if hasToken(key) {
		resolved, known := owner.Stack().Resolve(key).(string)
		if !known {
			return &apimodel.Route{Key: key, KeyUnresolved: true, Unresolved: "its key is not known before deployment"}
		}
		key = resolved
	}
	return &apimodel.Route{Key: key}
}

func readDefinition(api *apimodel.API, definition awsapigatewayv2.CfnApi) {
	properties := *definition.CfnProperties()
	if properties["target"] != nil {
		route := newRoute(definition, cmp.Or(text(definition.RouteKey()), routekey.Default))
		route.Where = pathOf(definition)
		api.Routes, api.Stages = append(api.Routes, route), append(api.Stages, apimodel.DefaultStage)
	}
	if properties["body"] != nil || properties["bodyS3Location"] != nil {
		api.Routes = append(api.Routes, &apimodel.Route{
			Key: "OpenAPI routes", Where: pathOf(definition), KeyUnresolved: true,
			Unresolved: "synth does not read an OpenAPI document; run mcproutes check on the template",
		})
	}
	if settings := resolvedObject(definition, properties["corsConfiguration"]); settings != nil {
		// The field names match the CDK's but for case. Settings that hold a
		// deploy-time value do not decode, and are left unchecked.
		encoded, err := json.Marshal(settings)
		if cors := new(apimodel.CORS); err == nil && json.Unmarshal(encoded, cors) == nil {
			api.CORS = cors
		}
	}
}

// sourceARNsByFunction groups invoke permissions, if there are enough of them
// to fill a policy.
func (s *survey) sourceARNsByFunction() map[string][]string {
	const alwaysFit = 14 // at the longest path that a route can have
	if len(s.permissions) <= alwaysFit {
		return nil
	}
	byToken := map[string][]string{}
	for _, permission := range s.permissions {
		function := text(permission.FunctionName())
		byToken[function] = append(byToken[function], text(permission.SourceArn()))
	}
	byName := map[string][]string{}
	for function, arns := range byToken {
		name := "a function"
		if targets := referencedBy(function); len(targets) == 1 {
			name = pathOf(targets[0])
		} else if !hasToken(function) {
			name = function
		} else {
			name += " " + function
		}
		byName[name] = append(byName[name], arns...)
	}
	return byName
}
