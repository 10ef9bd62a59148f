package cfn

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/templates/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/eval"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/names"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn/tree"
)

// A reader collects the model of the stacks that were loaded.
type reader struct {
	*eval.Evaluator
	app          *apimodel.App
	apis         map[apiKey]*apimodel.API
	declarations map[*eval.Stack][]Declaration

	targets     map[targetKey]target
	functions   map[*eval.Resource]*function
	authorizers map[*eval.Resource]settings
	// paths has the path of each resource of a REST API.
	paths map[*eval.Resource]eval.Value
	// managed has the route that quick create gives an API.
	managed map[*apimodel.API][]*apimodel.Route
	// sourceARNs has each function's invoke permissions.
	sourceARNs map[eval.Scoped][]string
}

// An apiKey is a defined API's stack and logical ID, or an imported one's scope and name.
type apiKey struct {
	stack *eval.Stack
	eval.Scoped
}

func (l *loader) read() (*apimodel.App, error) {
	l.Connect(l.stacks)
	rd := &reader{
		Evaluator:    l.Evaluator,
		declarations: l.declarations,
		app:          &apimodel.App{SynthWarnings: l.warnings, RepeatedKeys: l.repeats},
		apis:         map[apiKey]*apimodel.API{},
		targets:      map[targetKey]target{},
		functions:    map[*eval.Resource]*function{},
		authorizers:  map[*eval.Resource]settings{},
		paths:        map[*eval.Resource]eval.Value{},
		managed:      map[*apimodel.API][]*apimodel.Route{},
		sourceARNs:   map[eval.Scoped][]string{},
	}
	rd.app.LoggingRoles = map[string][]string{}
	// A route's target is read in the light of its API's domains, and an override
	// edits a route, so the order matters.
	for _, read := range []func(*eval.Resource){rd.readSettings, rd.readRESTSettings, rd.readRoutes, rd.readOverrides} {
		for _, s := range l.stacks {
			for _, r := range s.Resources {
				rd.eachVariant(r, read)
			}
		}
	}
	for _, s := range l.stacks {
		rd.readMacros(s)
		rd.readDeclarations(s)
		rd.app.Stacks = append(rd.app.Stacks, s.Stack)
	}
	var resources []*eval.Resource
	for _, s := range l.stacks {
		resources = append(resources, s.Resources...)
	}
	rd.readTaskWorkers(resources)
	rd.readStores(resources)
	if err := rd.Budget.Err(); err != nil {
		return nil, err
	}
	rd.finishPolicies(l.stacks)
	rd.finishAPIs()
	return rd.app, nil
}

// eachVariant reads a resource once for each branch, if its properties are an Fn::If.
func (rd *reader) eachVariant(r *eval.Resource, read func(*eval.Resource)) {
	if r.Body == nil || rd.Budget.Err() != nil {
		return
	}
	if !strings.HasPrefix(r.Kind, names.GatewayPrefix) || !eval.HasIntrinsic(r.Properties) {
		read(r)
		return
	}
	for _, branch := range rd.Present(eval.Node{Stack: r.Stack, Raw: r.Properties}) {
		variant := *r
		variant.Properties, variant.When = tree.AsObject(branch.Raw), branch.When
		read(&variant)
	}
}

func (rd *reader) finishAPIs() {
	rd.app.APIs = slices.DeleteFunc(rd.app.APIs, func(api *apimodel.API) bool {
		// A stage or mapping alone does not show what kind an imported API is.
		return api.Protocol == apimodel.WebSocket || (api.Imported && len(api.Routes) == 0)
	})
	for _, api := range rd.app.APIs {
		api.Classify()
	}
	slices.SortStableFunc(rd.app.APIs, func(x, y *apimodel.API) int { return cmp.Compare(x.Name(), y.Name()) })
}

func (rd *reader) finishPolicies(stacks []*eval.Stack) {
	acknowledged := map[string][]string{} // by scope
	for _, s := range stacks {
		for _, d := range rd.declarations[s] {
			acknowledged[s.Scope()] = append(acknowledged[s.Scope()], d.Acknowledged...)
		}
	}
	byName := func(a, b eval.Scoped) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Scope, b.Scope)) }
	for _, function := range slices.SortedFunc(maps.Keys(rd.sourceARNs), byName) {
		rd.app.Policies = append(rd.app.Policies, apimodel.Policy{
			Function: function.Name, SourceARNs: rd.sourceARNs[function], Acknowledged: acknowledged[function.Scope],
		})
	}
}

func (rd *reader) apiByKey(key apiKey, fresh apimodel.API) *apimodel.API {
	if rd.apis[key] == nil {
		rd.Budget.CountAPI(&fresh)
		rd.apis[key] = new(fresh)
		rd.app.APIs = append(rd.app.APIs, rd.apis[key])
	}
	return rd.apis[key]
}

func (rd *reader) definedAPI(r *eval.Resource) *apimodel.API {
	protocol := apimodel.HTTP
	if r.Properties["ProtocolType"] == "WEBSOCKET" {
		protocol = apimodel.WebSocket
	}
	if r.Kind == names.RESTAPIType {
		protocol = apimodel.REST
	}
	return rd.apiByKey(apiKey{r.Stack, eval.Scoped{Name: r.ID}}, apimodel.API{
		Stack: r.Stack.Name, ID: r.ID, Protocol: protocol,
	})
}

// apiOf returns the API that an ID means in a stack.
func (rd *reader) apiOf(s *eval.Stack, id eval.Value) *apimodel.API {
	if r := id.RefersTo(names.APIType, names.RESTAPIType); r != nil {
		return rd.definedAPI(r)
	}
	api := apimodel.API{
		ID: cmp.Or(id.String(), "(no ApiId)"), Protocol: apimodel.UnknownProtocol, Imported: true, Basis: id.Basis(),
	}
	if len(id) == 1 && id[0].IsMissing {
		api.Missing = id[0].Text
	}
	// A parameter means something only in its own stack.
	if !id.IsLiteral() && !strings.HasPrefix(api.ID, "${import ") {
		api.Stack = s.Name
	}
	return rd.apiByKey(apiKey{Scoped: eval.Scoped{Scope: s.Scope(), Name: api.Name()}}, api)
}

// apiNamedBy returns the API of a resource's ApiId.
func (rd *reader) apiNamedBy(r *eval.Resource) *apimodel.API {
	return rd.apiOf(r.Stack, rd.Evaluate(r.Stack, r.Properties["ApiId"]))
}

// readDeclarations gives routes the families that their constructs declared at synth.
func (rd *reader) readDeclarations(top *eval.Stack) {
	for i, d := range rd.declarations[top] {
		s := top
		for _, id := range d.Nesting {
			if r := s.ByID[id]; r != nil && r.Nested != nil {
				s = r.Nested
			}
		}
		api, owner := rd.apiOf(s, rd.Evaluate(s, d.APIID)), &rd.declarations[top][i].Owner
		api.Owners = append(api.Owners, owner)
		rd.addBaseURL(api, rd.Evaluate(s, d.BaseURL))

		family, table := rd.parseFamily(d.Family)
		declared := make(map[string]bool, len(table))
		for _, route := range table {
			declared[route.Key()] = true
		}
		if !rd.Budget.Spend(len(api.Routes)) {
			return
		}
		for _, route := range api.Routes {
			if declared[route.Key] {
				route.Family, route.Owner = family, owner
			}
		}
	}
}
