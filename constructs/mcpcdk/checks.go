package mcpcdk

import (
	"cmp"
	"maps"
	"slices"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aws/aws-cdk-go/awscdk/v2/awsapigatewayv2"
	"github.com/aws/constructs-go/constructs/v10"
	"github.com/aws/jsii-runtime-go"
	"github.com/mcpfamily/mcpfamily/internal/apicheck"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
)

// stageChecks is the one construct in an app, or in each of its stages, that
// checks the APIs of all its families, so the tree is walked once.
type stageChecks struct {
	constructs.Construct

	stage    constructs.Node
	families []registration
	// untouched has the families' routes that no user has looked up, and so none
	// has edited. Asking Node about each again would double the cost of a synth.
	untouched map[awsapigatewayv2.CfnRoute]knownRoute
	// environments has the path of the server that owns each function's
	// variables, by the function's path and the variables' prefix.
	environments map[[2]string]string
	// others are the servers' own checks.
	others []func() (problems []string)
}

type knownRoute struct {
	apiID, key string
	scopes     []string
}

type registration struct {
	family     *RouteFamily
	routeQuota int
	adjust     adjustment
}

// An adjustment lets a Server add what it knows to an API before it is checked.
type adjustment func(*apimodel.API)

func checksOf(c constructs.IConstruct) *stageChecks {
	id := jsii.String("McpFamilyChecks")
	stage := awscdk.Stage_Of(c)
	node := stage.Node()
	if existing, ok := node.TryFindChild(id).(*stageChecks); ok {
		return existing
	}
	checks := &stageChecks{stage: node, untouched: map[awsapigatewayv2.CfnRoute]knownRoute{}, environments: map[[2]string]string{}}
	constructs.NewConstruct_Override(checks, stage, id)
	checks.Node().AddValidation(checks)
	return checks
}

// Validate implements constructs.IValidation.
func (c *stageChecks) Validate() *[]*string {
	problems := c.checkAPIs()
	for _, check := range c.others {
		problems = append(problems, check()...)
	}
	return jsii.Strings(problems...)
}

// checkAPIs returns the errors, and puts the other findings on each API's first family.
func (c *stageChecks) checkAPIs() (problems []string) {
	tree := surveyStage(c.stage, c.untouched)
	byAPI := map[*apiResources][]registration{}
	var order []*apiResources
	for _, r := range c.families {
		resources := tree.resourcesOf(*r.family.apiID, r.family)
		if byAPI[resources] == nil {
			order = append(order, resources)
		}
		byAPI[resources] = append(byAPI[resources], r)
	}
	report := func(on *RouteFamily, findings []apicheck.Finding) {
		for _, finding := range findings {
			message := finding.Subject + ": " + finding.Message
			switch finding.Severity {
			case apicheck.Error:
				problems = append(problems, message)
			case apicheck.Warning:
				warn(on, finding.Code, "%s", message)
			case apicheck.Note:
				inform(on, finding.Code, message)
			}
		}
	}
	for _, resources := range order {
		report(byAPI[resources][0].family, checkAPI(resources, byAPI[resources]))
	}
	permissions := tree.sourceARNsByFunction()
	for _, function := range slices.Sorted(maps.Keys(permissions)) {
		report(c.families[0].family, apicheck.Policy(function, permissions[function]))
	}
	return problems
}

func checkAPI(resources *apiResources, families []registration) []apicheck.Finding {
	api, addDetails := resources.read()
	quota := 0
	for _, r := range families {
		quota = max(quota, r.routeQuota)
		if r.adjust != nil {
			r.adjust(api)
		}
	}
	declare(api, families)
	api.Classify()
	quota = cmp.Or(quota, apicheck.DefaultRouteQuota)
	if len(apicheck.Check(api, quota)) == 0 {
		return nil
	}
	api.ID = pathOf(families[0].family.api)
	addDetails()
	return apicheck.Check(api, quota)
}

// declare marks the families' routes, whose custom patterns could not be told
// from other routes by their paths.
func declare(api *apimodel.API, families []registration) {
	byKey := make(map[string]*apimodel.Route, len(api.Routes))
	for _, route := range api.Routes {
		byKey[route.Key] = route
	}
	for _, r := range families {
		for _, declared := range r.family.table {
			if route := byKey[declared.Key()]; route != nil {
				route.Family = &r.family.family
			}
		}
	}
}
