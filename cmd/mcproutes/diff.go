package main

import (
	"errors"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routediff"
	"github.com/mcpfamily/mcpfamily/internal/routetable"
	"github.com/spf13/cobra"
)

func diffCommand(s *streams) *cobra.Command {
	return &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what happened to routes, and what will fail to deploy",
		Long: `Show the routes that were added, removed, retargeted or made public, and the
changes that will fail at deploy time. The exit status is 1 if anything changed,
or if something that cannot be resolved did.`,
		Example: `  mcproutes diff deployed.template.json cdk.out
  git show main:template.yaml | mcproutes diff - template.yaml`,
		Args: argumentCount(2, 2),
		RunE: func(_ *cobra.Command, args []string) error {
			if args[0] == stdinPath && args[1] == stdinPath {
				return errors.New("OLD and NEW are both -, and standard input can be read once; put one of them in a file")
			}
			before, err := s.load(args[:1])
			if err != nil {
				return err
			}
			after, err := s.load(args[1:])
			if err != nil {
				return err
			}
			changes := routediff.Compare(before, after)
			asJSON := func() any { return map[string]any{"changes": changes} }
			if err := s.result(asJSON, func() string { return s.changesText(changes) }); err != nil {
				return err
			}
			if len(changes) > 0 {
				return errFinding
			}
			s.tellNoChange(after)
			return nil
		},
	}
}

// tellNoChange does not vouch for what the templates only point to.
func (s *streams) tellNoChange(app *apimodel.App) {
	if _, _, placeholders := apimodel.Count(app.APIs); placeholders > 0 {
		s.tell("no change was found, but %s could not be read and may differ; see mcproutes list",
			routetable.Count(placeholders, "part"))
		return
	}
	s.tell("no route changed")
}

func (s *streams) changesText(changes []routediff.Change) string {
	var out strings.Builder
	alarm := s.painter(red)
	for _, change := range changes {
		line := routetable.Printable(change.API) + ": " + change.String()
		if change.FailsDeploy || change.Kind == routediff.MadePublic {
			line = alarm(line)
		}
		out.WriteString(line + "\n")
	}
	return out.String()
}
