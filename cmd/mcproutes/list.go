package main

import (
	"errors"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routetable"
	"github.com/spf13/cobra"
)

func listCommand(c *console) *cobra.Command {
	var markdown bool
	command := &cobra.Command{
		Use:   "list [PATH]",
		Short: "List each API's routes, grouped by MCP pattern",
		Example: `  mcproutes list
  cdk synth | mcproutes list --markdown -`,
		Args: argumentCount(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			if markdown && c.json {
				return errors.New("--markdown and --json are both set; choose one")
			}
			assembly, err := c.load(args)
			if err != nil {
				return err
			}
			apis := assembly.APIs()
			if len(apis) == 0 {
				c.tell(noAPI)
			}
			return c.result(func() any { return listJSON(apis) }, func() string {
				if markdown {
					return routetable.Markdown(apis)
				}
				return routetable.Text(apis, c.painter(bold))
			})
		},
	}
	command.Flags().BoolVar(&markdown, "markdown", false, "print Markdown tables, for a pull request")
	return command
}

type apiJSON struct {
	Name     string       `json:"name"`
	Imported bool         `json:"imported"`
	Routes   []*routeJSON `json:"routes"`
}

type routeJSON struct {
	Key        string   `json:"key"`
	Method     string   `json:"method"`
	Path       string   `json:"path"`
	Kind       string   `json:"kind"`
	Role       string   `json:"role"`
	Pattern    string   `json:"pattern"`
	Authorizer string   `json:"authorizer"`
	Scopes     []string `json:"scopes"`
	Target     string   `json:"target"`
	Stack      string   `json:"stack"`
	LogicalID  string   `json:"logicalId"`
	Unresolved string   `json:"unresolved"`
}

func listJSON(apis []*apimodel.API) any {
	listed := []apiJSON{}
	for _, api := range apis {
		routes := []*routeJSON{}
		for _, route := range api.Routes {
			routes = append(routes, newRouteJSON(route))
		}
		listed = append(listed, apiJSON{api.Name(), api.Imported, routes})
	}
	return map[string]any{"apis": listed}
}

func newRouteJSON(r *apimodel.Route) *routeJSON {
	method, path := routetable.MethodAndPath(r)
	authorizer := r.Authorizer
	if r.GuardUnresolved && authorizer == "" {
		authorizer = r.Guard()
	}
	return &routeJSON{
		r.Key, method, path, string(r.Kind), string(r.Role), r.Pattern,
		authorizer, orEmpty(r.Scopes), r.Target, r.Stack, r.LogicalID, r.Unresolved,
	}
}
