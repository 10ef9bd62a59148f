package cfn

import (
	"cmp"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/internal/shared/weburl"
	"github.com/mcpfamily/mcpfamily/internal/templates/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/eval"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/names"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/tree"
	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// A target is where an integration sends requests.
type target struct {
	description string
	source      eval.Value // what the description was worked out from
	lambda      *apimodel.Lambda
	family      *mcproutes.Family
}

type targetKey struct {
	api         *apimodel.API
	integration *eval.Resource
}

func described(v eval.Value) target {
	return target{description: cmp.Or(v.String(), apimodel.NoTarget), source: v}
}

func (t target) applyTo(route *apimodel.Route) {
	route.Target, route.Lambda, route.Family = t.description, t.lambda, t.family
	dependOn(route, t.source)
}

func (rd *reader) integrationTarget(api *apimodel.API, reference eval.Value) target {
	r := reference.RefersTo(names.IntegrationType)
	if r == nil {
		return described(reference)
	}
	key := targetKey{api, r}
	if known, ok := rd.targets[key]; ok {
		return known
	}
	var t target
	if subtype := rd.Evaluate(r.Stack, r.Properties["IntegrationSubtype"]); subtype != nil {
		t = target{description: subtype.String() + " " + r.ID, source: subtype}
	} else {
		version := rd.Property(r, "PayloadFormatVersion").String()
		t = rd.uriTarget(api, rd.Property(r, "IntegrationUri"), version, rd.Property(r, "TimeoutInMillis"))
	}
	rd.targets[key] = t
	return t
}

func (rd *reader) uriTarget(api *apimodel.API, uri eval.Value, payloadVersion string, timeoutMillis eval.Value) target {
	invoked := uri.RefersTo(names.FunctionType, names.AliasType, names.VersionType)
	if invoked == nil {
		return described(uri)
	}
	t := target{description: "lambda " + invoked.ID, source: uri}
	if invoked = rd.functionBehind(uri); invoked == nil {
		return t
	}
	// A program that rewrites a template may turn 2.0 into 2.
	if len(payloadVersion) == 1 {
		payloadVersion += ".0"
	}
	f := rd.function(invoked)
	t.lambda = &apimodel.Lambda{
		Function:       f.Function,
		PayloadVersion: payloadVersion,
		Timeout:        time.Duration(number(timeoutMillis, 0)) * time.Millisecond,
	}
	if told := rd.toldAbout(api, f); told != nil {
		t.lambda.EnvironmentPrefix, t.family = told.prefix, told.family
		if t.lambda.IsToldFamily = told.family != nil; t.lambda.IsToldFamily {
			rd.addBaseURL(api, told.baseURL)
		}
	}
	return t
}

type function struct {
	*apimodel.Function
	servers []*toldServer
}

// A toldServer is one set of a function's variables that describes a server.
type toldServer struct {
	prefix  string
	family  *mcproutes.Family // nil for some other program's MCP_FAMILY
	baseURL eval.Value
}

func (rd *reader) function(r *eval.Resource) *function {
	if known := rd.functions[r]; known != nil {
		return known
	}
	const lambdaDefaultSeconds, lambdaDefaultMemoryMB = 3, 128
	timeout := rd.Property(r, "Timeout")
	f := &function{Function: &apimodel.Function{
		Name:              r.ID,
		Where:             r.Name(),
		Timeout:           time.Duration(number(timeout, lambdaDefaultSeconds)) * time.Second,
		TimeoutUnresolved: !timeout.IsLiteral(),
		MemoryMB:          number(rd.Property(r, "MemorySize"), lambdaDefaultMemoryMB),
		Environment:       map[string]string{},
		TaskWorkers:       map[string]*apimodel.Function{},
	}}
	code := r.Properties["Code"]
	if location := tree.AsObject(code); location != nil {
		code = location["S3Key"]
	}
	f.CodeDir, _ = r.LocalAsset(rd.WithoutContext(code), os.FileInfo.IsDir)

	variables := tree.AsObject(tree.At(r.Properties, "Environment", "Variables"))
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		v := rd.Evaluate(r.Stack, variables[name])
		f.Environment[name] = v.String()
		if !v.IsLiteral() {
			f.UnresolvedVariables = append(f.UnresolvedVariables, name)
		}
		if prefix, ok := strings.CutSuffix(name, deployenv.Family); ok {
			family, _ := rd.parseFamily(v.String())
			f.servers = append(f.servers, &toldServer{prefix, family, rd.Evaluate(r.Stack, variables[prefix+deployenv.BaseURL])})
		}
	}
	rd.functions[r] = f
	return f
}

// parseFamily returns nil for text that is not a family's.
func (rd *reader) parseFamily(text string) (*mcproutes.Family, mcproutes.Table) {
	// One byte of the text can become this many of its table.
	const expansion = 512
	family := new(mcproutes.Family)
	if !strings.HasPrefix(text, "v") || !rd.Budget.Spend(expansion*len(text)) ||
		family.UnmarshalText([]byte(text)) != nil {
		return nil, nil
	}
	table, _ := family.Table() // UnmarshalText has checked it
	return family, table
}

func number(v eval.Value, otherwise int) int {
	if n, err := strconv.Atoi(v.String()); err == nil && n > 0 {
		return n
	}
	return otherwise
}

// toldAbout finds which of a function's sets of variables describes api: the only
// set, or the one whose base URL is the API's endpoint or domain.
func (rd *reader) toldAbout(api *apimodel.API, f *function) *toldServer {
	if len(f.servers) == 1 {
		return f.servers[0]
	}
	var matching []*toldServer
	for _, server := range f.servers {
		if !rd.Budget.Spend(server.baseURL.Size() + len(api.Mappings) + 1) {
			return nil
		}
		origin, _ := weburl.Split(server.baseURL.String())
		isEndpoint := strings.HasPrefix(origin, "${"+api.ID+".")
		isDomain := slices.ContainsFunc(api.Mappings, func(m apimodel.Mapping) bool { return origin == "https://"+m.Domain })
		if isEndpoint || isDomain {
			matching = append(matching, server)
		}
	}
	if len(matching) != 1 {
		return nil
	}
	return matching[0]
}
