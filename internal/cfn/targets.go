package cfn

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/deployenv"
	"github.com/mcpfamily/mcpfamily/internal/weburl"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

const noTarget = "none"

// A target is where an integration sends requests.
type target struct {
	description string
	lambda      *apimodel.Lambda
	family      *mcproutes.Family
}

type targetKey struct {
	api         *apimodel.API
	integration *resource
}

func (t target) applyTo(route *apimodel.Route) {
	route.Target, route.Lambda, route.Family = t.description, t.lambda, t.family
}

func (rd *reader) integrationTarget(api *apimodel.API, reference value) target {
	r := reference.refersTo(integrationType)
	if r == nil {
		return target{description: cmp.Or(reference.String(), noTarget)}
	}
	key := targetKey{api, r}
	if _, known := rd.targets[key]; known {
		return rd.targets[key]
	}
	if subtype := rd.property(r, "IntegrationSubtype"); subtype != nil {
		rd.targets[key] = target{description: subtype.String() + " " + r.id}
	} else {
		rd.targets[key] = rd.uriTarget(api, rd.property(r, "IntegrationUri"), rd.property(r, "PayloadFormatVersion").String(), rd.property(r, "TimeoutInMillis"))
	}
	return rd.targets[key]
}

func (rd *reader) uriTarget(api *apimodel.API, uri value, payloadVersion string, timeoutMillis value) target {
	invoked := uri.refersTo(functionType, aliasType, versionType, samFunctionType)
	if invoked == nil {
		return target{description: cmp.Or(uri.String(), noTarget)}
	}
	t := target{description: "lambda " + invoked.id}
	if invoked.kind == aliasType || invoked.kind == versionType {
		invoked = rd.property(invoked, "FunctionName").refersTo(functionType)
	}
	if invoked == nil || invoked.kind != functionType {
		return t
	}
	// JSON's number 2.0 is decoded as 2.
	if len(payloadVersion) == 1 {
		payloadVersion += ".0"
	}
	t.lambda = &apimodel.Lambda{Function: rd.function(invoked), PayloadVersion: payloadVersion, Timeout: time.Duration(number(timeoutMillis, 0)) * time.Millisecond}
	if prefix, ok := environmentPrefix(api, t.lambda.Function.Environment); ok {
		t.lambda.EnvironmentPrefix = prefix
		// Some other program's MCP_FAMILY declares nothing.
		if family := new(mcproutes.Family); family.UnmarshalText([]byte(t.lambda.Function.Environment[prefix+deployenv.Family])) == nil {
			t.family = family
		}
	}
	return t
}

func (rd *reader) function(r *resource) *apimodel.Function {
	if known := rd.functions[r]; known != nil {
		return known
	}
	const lambdaDefaultSeconds, lambdaDefaultMemoryMB = 3, 128
	function := &apimodel.Function{
		Name:        r.id,
		Timeout:     time.Duration(number(rd.property(r, "Timeout"), lambdaDefaultSeconds)) * time.Second,
		MemoryMB:    number(rd.property(r, "MemorySize"), lambdaDefaultMemoryMB),
		Environment: map[string]string{},
	}
	code := r.properties["Code"]
	if location := asObject(code); location != nil {
		code = location["S3Key"]
	}
	function.CodeDir, _ = r.localAsset(code, true)
	variables := asObject(asObject(r.properties["Environment"])["Variables"])
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		v := rd.evaluate(r.stack, variables[name])
		function.Environment[name] = v.String()
		if !v.isLiteral() {
			function.UnresolvedVariables = append(function.UnresolvedVariables, name)
		}
	}
	rd.functions[r] = function
	return function
}

func number(v value, otherwise int) int {
	if n, err := strconv.Atoi(v.String()); err == nil && n > 0 {
		return n
	}
	return otherwise
}

// environmentPrefix finds which of a function's sets of variables describes api:
// the only set, or the one whose base URL is the API's endpoint or domain.
func environmentPrefix(api *apimodel.API, environment map[string]string) (string, bool) {
	var prefixes []string
	for name := range environment {
		if prefix, ok := strings.CutSuffix(name, deployenv.Family); ok {
			prefixes = append(prefixes, prefix)
		}
	}
	if len(prefixes) > 1 {
		prefixes = slices.DeleteFunc(prefixes, func(prefix string) bool {
			origin, _ := weburl.Split(environment[prefix+deployenv.BaseURL])
			return !strings.HasPrefix(origin, "${"+api.ID+".") &&
				!slices.ContainsFunc(api.Mappings, func(m apimodel.Mapping) bool { return origin == "https://"+m.Domain })
		})
	}
	if len(prefixes) != 1 {
		return "", false
	}
	return prefixes[0], true
}
