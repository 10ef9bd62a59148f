package mcpcdk

import (
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2integrations"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// A target is one integration, and what the routes that use it have in common.
//
// Routes are plain CfnRoutes, which cost half the round trips of an HttpRoute.
// But the CDK's integrations and authorizers work only by being bound to an
// HttpRoute, so where one is involved a binder stands in: an HttpRoute whose
// resource is read and then removed.
type target struct {
	family      *RouteFamily
	id          string
	reference   *string                              // "integrations/ID"
	integration awsapigatewayv2.HttpRouteIntegration // nil for a function
}

func (f *RouteFamily) newTargets(p *plan) (mcp, oauth *target) {
	mcp = f.newTarget(p, "Target", p.Handler, p.Integration)
	sameFunction := p.Handler != nil && p.OAuthHandler != nil && *p.Handler.FunctionArn() == *p.OAuthHandler.FunctionArn()
	if !p.hasOAuthTarget() || sameFunction {
		return mcp, mcp
	}
	return mcp, f.newTarget(p, "OAuthTarget", p.OAuthHandler, p.OAuthIntegration)
}

func (f *RouteFamily) newTarget(
	p *plan, id string, function awslambda.IFunction, integration awsapigatewayv2.HttpRouteIntegration,
) *target {
	t := &target{family: f, id: id, integration: integration}
	if function == nil {
		return t
	}
	arn := invokedARN(function)
	resource := awsapigatewayv2.NewCfnIntegration(f, jsii.String(id+"Integration"), &awsapigatewayv2.CfnIntegrationProps{
		ApiId: f.apiID, IntegrationType: jsii.String("AWS_PROXY"), IntegrationUri: arn,
		PayloadFormatVersion: jsii.String("2.0"),
	})
	t.reference = jsii.String("integrations/" + *resource.Ref())
	if p.SkipPermission {
		return t
	}
	// No request may reach the function before it allows the call.
	resource.Node().AddDependency(allowInvoking(f, id+"Permission", p.stack, arn, f.apiID))
	return t
}

// invokedARN leaves out $LATEST: Lambda refuses a permission on it, and runs it for the bare ARN.
func invokedARN(function awslambda.IFunction) *string {
	return jsii.String(strings.TrimSuffix(*function.FunctionArn(), ":"+latestVersion))
}

// allowInvoking is not function.AddPermission, which does nothing for some imported functions.
func allowInvoking(scope constructs.Construct, id string, in awscdk.Stack, arn, apiID *string) awslambda.CfnPermission {
	return awslambda.NewCfnPermission(scope, &id, &awslambda.CfnPermissionProps{
		Action:       jsii.String("lambda:InvokeFunction"),
		FunctionName: arn,
		Principal:    jsii.String("apigateway.amazonaws.com"),
		SourceArn: in.FormatArn(&awscdk.ArnComponents{
			Service: jsii.String("execute-api"), Resource: apiID, ResourceName: jsii.String("*/*/*"),
		}),
	})
}

// routeProps returns the properties of a route to this target.
func (t *target) routeProps(route mcproutes.Route, g *guard) *awsapigatewayv2.CfnRouteProps {
	props := &awsapigatewayv2.CfnRouteProps{
		ApiId:             t.family.apiID,
		RouteKey:          jsii.String(route.Key()),
		AuthorizationType: jsii.String(noAuthorization),
	}
	if g != nil || t.integration != nil {
		bound := t.bind(route, g)
		props.AuthorizationType, props.AuthorizationScopes = bound.AuthorizationType(), bound.AuthorizationScopes()
		if id := bound.AuthorizerId(); id != nil {
			props.AuthorizerId = id
		}
	}
	props.Target = t.reference
	return props
}

// bind returns the resource that the CDK would have made for a route.
func (t *target) bind(route mcproutes.Route, g *guard) awsapigatewayv2.CfnRoute {
	if g == nil {
		g = &guard{awsapigatewayv2.NewHttpNoneAuthorizer(), &[]*string{}}
	}
	props := &awsapigatewayv2.HttpRouteProps{
		HttpApi:             t.family.api,
		RouteKey:            awsapigatewayv2.HttpRouteKey_With(&route.Path, awsapigatewayv2.HttpMethod(route.Method)),
		Integration:         t.integration,
		Authorizer:          g.authorizer,
		AuthorizationScopes: g.scopes,
	}
	unwanted := []*string{jsii.String(resourceID)}
	if t.integration == nil {
		// Only the authorizer is to be bound, but an HttpRoute insists on an integration.
		unwanted = append(unwanted, jsii.String("Unused"))
		props.Integration = awsapigatewayv2integrations.NewHttpUrlIntegration(unwanted[1],
			jsii.String("https://unused.invalid"), nil)
	}
	// The CDK creates an integration under the first route that binds it, and its
	// logical ID would move if that route went away. An anchor with a fixed ID
	// goes first.
	var anchor constructs.Node
	if t.reference == nil {
		anchor = awsapigatewayv2.NewHttpRoute(t.family, &t.id, props).Node()
	}
	binder := awsapigatewayv2.NewHttpRoute(t.family, constructID("Bind "+shapeOf(route)), props)
	resource := defaultChild[awsapigatewayv2.CfnRoute](binder)
	if anchor != nil {
		t.reference = resource.Target()
		// What the binder has too is made once a route, and the anchor is no route.
		for _, child := range *binder.Node().Children() {
			anchor.TryRemoveChild(child.Node().Id())
		}
	}
	for _, id := range unwanted {
		binder.Node().TryRemoveChild(id)
	}
	return resource
}
