package mcpcdk

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awslambda"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/deployenv"
)

const maxEnvironmentBytes = 4096

// environment leaves out the URLs when baseURL is empty.
func (f *RouteFamily) environment(baseURL string) map[string]*string {
	variables := map[string]*string{deployenv.Family: jsii.String(f.familyText)}
	if baseURL != "" {
		variables[deployenv.BaseURL] = &baseURL
		variables[deployenv.Endpoint] = jsii.String(baseURL + f.table[0].Pattern)
	}
	return variables
}

// tellFunction puts variables in the function's environment.
func (s *Server) tellFunction(props *ServerProps, variables map[string]*string) {
	s.environment = map[string]*string{}
	for name, value := range variables {
		s.environment[props.EnvironmentPrefix+name] = value
	}
	names := slices.Sorted(maps.Keys(s.environment))
	function := s.definitionOf(props.Handler)
	if function == nil {
		warn(s, "imported-function", "the function is imported, so its environment cannot be set from here; "+
			"set %s where it is defined, to the values of Environment()", strings.Join(names, ", "))
		return
	}
	owners, key := s.family.checks.environments, [2]string{pathOf(function), props.EnvironmentPrefix}
	if owner, taken := owners[key]; taken {
		s.refuse("EnvironmentPrefix", "is %q, and the server %s already gives this function %s; set another prefix, such as \"PARTNER_\", "+
			"and read it in the function with mcpfacade.ConfigFromEnv", props.EnvironmentPrefix, owner, props.EnvironmentPrefix+deployenv.Family)
	}
	owners[key] = s.path
	s.refuseCycles(function.Stack(), variables)
	// Overrides, unlike AddEnvironment, leave the function's own variables to be
	// compared with ours at synth time, whichever was set first.
	for _, name := range names {
		function.AddPropertyOverride(jsii.String("Environment.Variables."+name), s.environment[name])
	}
	s.family.checks.others = append(s.family.checks.others, func() []string { return s.checkFunction(function) })
}

// definitionOf returns the resource behind a function, version or alias, or nil
// if it is imported.
func (s *Server) definitionOf(handler awslambda.IFunction) awslambda.CfnFunction {
	if alias, ok := handler.(awslambda.IAlias); ok {
		handler = alias.Version()
	}
	version, isVersion := handler.(awslambda.IVersion)
	if isVersion {
		handler = version.Lambda()
	}
	function, _ := handler.PermissionsNode().DefaultChild().(awslambda.CfnFunction)
	if isVersion && function != nil && *version.Node().Id() != "CurrentVersion" && *version.Version() != "$LATEST" {
		warn(s, "fixed-version", "the handler runs the version %s, which is not published again when the function's environment "+
			"changes, so it can serve a stale family or URL; use the function's CurrentVersion()", pathOf(version))
	}
	return function
}

// refuseCycles stops a function in another stack from being told a value that
// only this stack's deployment gives, since the routes already depend on it.
func (s *Server) refuseCycles(functionStack awscdk.Stack, variables map[string]*string) {
	// CloudFormation orders a nested stack among its parent's resources, after the API.
	for stack := functionStack; stack != nil; stack = stack.NestedStackParent() {
		if stack == s.stack || pathOf(stack) == pathOf(s.stack) {
			return
		}
	}
	for _, source := range []struct{ variable, fix string }{
		{deployenv.BaseURL, "give the server a literal address (Domain, or BaseURL for an attached API)"},
		{deployenv.SessionTable, "set a literal Sessions.TableName"},
		{deployenv.AllowedOrigins, "give literal AllowedOrigins"},
	} {
		for _, target := range referencedBy(text(variables[source.variable])) {
			if _, isResource := target.(awscdk.CfnResource); isResource && pathOf(awscdk.Stack_Of(target)) == pathOf(s.stack) {
				s.refuse("Handler", "is in the stack %s, and its %s would come from %s. The routes in %s already depend on the function, "+
					"so that is a dependency cycle; %s, or move the function into %s",
					pathOf(functionStack), source.variable, pathOf(target), pathOf(s.stack), source.fix, pathOf(s.stack))
			}
		}
	}
}

// checkFunction runs at synth time, when the function has all its settings.
func (s *Server) checkFunction(function awslambda.CfnFunction) (problems []string) {
	properties := *function.CfnProperties()
	if seconds, _ := properties["timeout"].(float64); seconds > apimodel.MaxIntegrationTime.Seconds() {
		warn(s, "function-timeout", "the function's timeout is %v seconds, but API Gateway answers 503 after %v while the function "+
			"runs on; lower the timeout, or move long work out of the request", seconds, apimodel.MaxIntegrationTime.Seconds())
	}
	own, _ := resolvedObject(function, properties["environment"])["variables"].(map[string]any)
	size := 0
	for name, value := range own {
		known, _ := value.(string)
		size += len(name) + len(known)
	}
	for _, name := range slices.Sorted(maps.Keys(s.environment)) {
		size += len(name) + len(tokenMarker.ReplaceAllString(*s.environment[name], ""))
		if value, set := own[name]; set {
			problems = append(problems, fmt.Sprintf("%s already sets %s to %v, which this server would overwrite; "+
				"remove it there, or set EnvironmentPrefix", pathOf(function), name, value))
		}
	}
	if size > maxEnvironmentBytes {
		problems = append(problems, fmt.Sprintf("%s would have at least %d bytes of environment variables, and Lambda allows %d; "+
			"use fewer or shorter patterns, origins or variables", pathOf(function), size, maxEnvironmentBytes))
	}
	return problems
}
