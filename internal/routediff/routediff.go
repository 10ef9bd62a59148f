// Package routediff says what happened to routes between two readings of an app.
package routediff

import (
	"fmt"
	"slices"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routetable"
)

// Kind is what happened. The values appear in JSON output, so they never change.
type Kind string

// The kinds of change, most alarming first.
const (
	MadePublic        Kind = "made_public"
	LogicalIDChanged  Kind = "logical_id_changed"
	APIReplaced       Kind = "api_replaced"
	AuthorizerChanged Kind = "authorizer_changed"
	Removed           Kind = "removed"
	Retargeted        Kind = "retargeted"
	Renamed           Kind = "renamed"
	UnresolvedChanged Kind = "unresolved_changed"
	Added             Kind = "added"
)

var kinds = []struct {
	kind  Kind
	label string
}{
	{MadePublic, "authorizer removed, now public"},
	{LogicalIDChanged, "logical ID changed"},
	{APIReplaced, "API replaced, with a new ID and endpoint"},
	{AuthorizerChanged, "authorizer changed"},
	{Removed, "removed"},
	{Retargeted, "retargeted"},
	{Renamed, "variables renamed"},
	{UnresolvedChanged, "unresolved part changed"},
	{Added, "added"},
}

func (k Kind) rank() int {
	for i, entry := range kinds {
		if entry.kind == k {
			return i
		}
	}
	return len(kinds)
}

// Change is one thing that happened to one route, or to a whole API.
type Change struct {
	Kind  Kind   `json:"change"`
	API   string `json:"api"`
	Route string `json:"route"`
	Old   string `json:"old"`
	New   string `json:"new"`
	// FailsDeploy is set when CloudFormation cannot make the change.
	FailsDeploy bool `json:"failsDeploy"`
}

// String describes the change on one line that is safe to print.
func (c Change) String() string {
	line := kinds[c.Kind.rank()].label
	if c.Route != "" {
		line = c.Route + ": " + line
	}
	switch c.Kind {
	case Added:
		line += " (" + c.New + ")"
	case Removed:
	default:
		line += fmt.Sprintf(" (%s -> %s)", c.Old, c.New)
	}
	if c.FailsDeploy {
		line += "; deployment will fail with 409, because the old resource still holds the key"
	}
	return routetable.Printable(line)
}

// Compare returns the changes from before to after, most alarming first.
func Compare(before, after []*apimodel.API) []Change {
	changes := []Change{}
	apis, gone, fresh := pairUp(before, after, (*apimodel.API).Name, func(a *apimodel.API) string { return a.ID })
	if len(gone) == 1 && len(fresh) == 1 {
		apis, gone, fresh = append(apis, [2]*apimodel.API{gone[0], fresh[0]}), nil, nil
	}
	for _, api := range gone {
		apis = append(apis, [2]*apimodel.API{api, {Stack: api.Stack, ID: api.ID}})
	}
	for _, api := range fresh {
		apis = append(apis, [2]*apimodel.API{{Stack: api.Stack, ID: api.ID}, api})
	}
	for _, pair := range apis {
		changes = append(changes, compareAPI(pair[0], pair[1])...)
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return a.Kind.rank() - b.Kind.rank() })
	return changes
}

func compareAPI(before, after *apimodel.API) (changes []Change) {
	note := func(kind Kind, route, was, now string) {
		changes = append(changes, Change{Kind: kind, API: after.Name(), Route: route, Old: was, New: now})
	}
	// An API that is imported on one side may well be the same API.
	replaced := !before.Imported && !after.Imported && (before.ID != after.ID || moved(before.Stack, after.Stack))
	if replaced {
		note(APIReplaced, "", before.Name(), after.Name())
	}
	routes, gone, fresh := pairUp(before.Routes, after.Routes, func(r *apimodel.Route) string { return shape(r) + " " + r.LogicalID }, shape)
	for _, route := range gone {
		note(Removed, route.Key, summary(route), "")
	}
	for _, route := range fresh {
		note(Added, route.Key, "", summary(route))
	}
	for _, pair := range routes {
		was, now := pair[0], pair[1]
		guard := AuthorizerChanged
		if now.Guard() == apimodel.NoGuard {
			guard = MadePublic
		}
		for _, field := range []struct {
			kind     Kind
			was, now string
		}{
			{guard, was.Guard(), now.Guard()},
			{Retargeted, was.Target, now.Target},
			{Renamed, was.Key, now.Key},
			{UnresolvedChanged, was.Unresolved, now.Unresolved},
		} {
			if field.was != field.now {
				note(field.kind, now.Key, field.was, field.now)
			}
		}
		switch {
		case moved(was.Stack, now.Stack):
			note(LogicalIDChanged, now.Key, apimodel.Qualify(was.Stack, was.LogicalID), apimodel.Qualify(now.Stack, now.LogicalID))
		case was.LogicalID != now.LogicalID:
			note(LogicalIDChanged, now.Key, was.LogicalID, now.LogicalID)
		default:
			continue
		}
		changes[len(changes)-1].FailsDeploy = !replaced && was.LogicalID != "" && now.LogicalID != ""
	}
	return changes
}

// moved is false when either side is a lone template, which has no stack name.
func moved(before, after string) bool { return before != "" && after != "" && before != after }

func shape(route *apimodel.Route) string {
	if route.Routable() {
		return route.Parsed.Shape()
	}
	return route.Key
}

func summary(route *apimodel.Route) string {
	return "target " + route.Target + ", authorizer " + route.Guard()
}

// pairUp matches the items of two lists by each identity in turn, and returns
// the pairs and what is left of each list.
func pairUp[T comparable](before, after []T, identities ...func(T) string) (pairs [][2]T, gone, fresh []T) {
	for _, identity := range identities {
		waiting := map[string][]T{}
		for _, item := range before {
			waiting[identity(item)] = append(waiting[identity(item)], item)
		}
		paired := map[T]bool{}
		after = slices.DeleteFunc(slices.Clone(after), func(item T) bool {
			queue := waiting[identity(item)]
			if len(queue) > 0 {
				pairs = append(pairs, [2]T{queue[0], item})
				paired[queue[0]], waiting[identity(item)] = true, queue[1:]
			}
			return len(queue) > 0
		})
		before = slices.DeleteFunc(slices.Clone(before), func(item T) bool { return paired[item] })
	}
	return pairs, before, after
}
