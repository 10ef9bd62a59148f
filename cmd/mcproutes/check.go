package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apicheck"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/cfn"
	"github.com/mcpfamily/mcpfamily/internal/routetable"
	"github.com/spf13/cobra"
)

func checkCommand(c *console) *cobra.Command {
	var ignored []string
	var routeQuota int
	command := &cobra.Command{
		Use:   "check [PATH]",
		Short: "Find what would fail at deploy time or at first login",
		Long: `Find what would fail at deploy time or at first login. The exit status is 1 for an
error or a warning. A note says what could not be checked, and does not count.`,
		Example: `  mcproutes check
  mcproutes check --ignore overlap template.yaml`,
		Args: argumentCount(0, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			for _, code := range ignored {
				if !slices.Contains(apicheck.Codes, code) {
					return fmt.Errorf("--ignore has %q; use codes from: %s", code, strings.Join(apicheck.Codes, ", "))
				}
			}
			if routeQuota < 1 {
				return fmt.Errorf("--route-quota is %d; give the number of routes that AWS allows on an API", routeQuota)
			}
			assembly, err := c.load(args)
			if err != nil {
				return err
			}
			apis := assembly.APIs()
			findings := findFaults(assembly, apis, routeQuota)
			return c.report(apis, slices.DeleteFunc(findings, func(f apicheck.Finding) bool { return slices.Contains(ignored, f.Code) }))
		},
	}
	command.Flags().StringSliceVar(&ignored, "ignore", nil, "leave out findings with this `CODE`; may be repeated")
	command.Flags().IntVar(&routeQuota, "route-quota", apicheck.DefaultRouteQuota, "how many routes AWS allows on an API")
	return command
}

var severities = []apicheck.Severity{apicheck.Error, apicheck.Warning, apicheck.Note}

// findFaults returns the worst findings first.
func findFaults(assembly *cfn.Assembly, apis []*apimodel.API, routeQuota int) (findings []apicheck.Finding) {
	for _, api := range apis {
		findings = append(findings, apicheck.Check(api, routeQuota)...)
		findings = append(findings, apicheck.Companions(api)...)
	}
	permissions := assembly.Permissions()
	for _, function := range slices.Sorted(maps.Keys(permissions)) {
		findings = append(findings, apicheck.Policy(function, permissions[function])...)
	}
	for _, stack := range assembly.Stacks {
		findings = append(findings, apicheck.Stack(cmp.Or(stack.Name, "template"), stack.ResourceCount(), stack.Bytes)...)
	}
	slices.SortStableFunc(findings, func(a, b apicheck.Finding) int {
		return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
	})
	return findings
}

func (c *console) report(apis []*apimodel.API, findings []apicheck.Finding) error {
	if err := c.result(func() any { return map[string]any{"findings": orEmpty(findings)} }, func() string { return c.findingsText(findings) }); err != nil {
		return err
	}
	routes, counts := 0, map[apicheck.Severity]int{}
	for _, api := range apis {
		routes += len(api.Routes)
	}
	for _, finding := range findings {
		counts[finding.Severity]++
	}
	count := routetable.Count
	c.tell("checked %s on %s: %s, %s, %s", count(routes, "route"), count(len(apis), "HTTP API"),
		count(counts[apicheck.Error], "error"), count(counts[apicheck.Warning], "warning"), count(counts[apicheck.Note], "note"))
	if counts[apicheck.Error]+counts[apicheck.Warning] > 0 {
		return errFinding
	}
	return nil
}

func (c *console) findingsText(findings []apicheck.Finding) string {
	var out strings.Builder
	paint := map[apicheck.Severity]func(string) string{apicheck.Error: c.painter(red), apicheck.Warning: c.painter(yellow), apicheck.Note: c.painter(bold)}
	for _, f := range findings {
		fmt.Fprintf(&out, "%s [%s] %s\n", paint[f.Severity](string(f.Severity)), f.Code, routetable.Printable(f.Subject+": "+f.Message))
	}
	return out.String()
}
