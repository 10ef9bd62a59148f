package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mcpfamily/mcpfamily/internal/templates/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/templates/routediff"
	"github.com/mcpfamily/mcpfamily/internal/templates/routetable"
	"github.com/spf13/cobra"
)

// anyDangerous is the name, in --fail-on, for every change that leads the comment.
const anyDangerous = "dangerous"

type diffOptions struct {
	markdown bool
	failOn   []string
	// accept names a file.
	accept string
}

func diffCommand(s *streams) *cobra.Command {
	var options diffOptions
	command := &cobra.Command{
		Use:   "diff OLD NEW",
		Short: "Show what happened to routes or to tools, and what that breaks",
		Long: `Show the routes that were added, removed, retargeted or made public, and the
changes that will fail at deploy time. The exit status is 1 if anything changed,
or if something that cannot be resolved did.

Given two snapshots of tools, or two results of tools/list, it says of each change
whether it is harmless, breaking or dangerous, or that it cannot tell.

The kinds of change to routes, as --fail-on and --json name them:

  added, removed, retargeted
  made_public         a request that was guarded no longer is: its route lost its authorizer,
                      its family lost its login, or a public route now takes it
  authorizer_changed  another authorizer or scopes, or other settings, such as its issuer
  renamed             a route's variables have other names; with a REST API's resources,
                      that fails to deploy
  logical_id_changed  a route has a new resource, which fails to deploy unless its API is new too
  api_replaced        the routes are on another API
  domain_collides     a custom domain has a new resource, which fails to deploy
  address_changed     a domain, base path, stage or base URL is gone, so URLs and audiences move
  store_replaced      a table, the bucket, or the broker's key or app client is replaced or gone,
                      or Connections is turned off
  not_deployed        a REST API's routes changed but its deployment did not, so the stage
                      keeps the old ones
  settings_left       a route's throttle left the template, but stays on the stage
  unresolved_changed  something that cannot be resolved changed`,
		Example: `  mcproutes diff deployed.template.json cdk.out
  git show main:template.yaml | mcproutes diff - template.yaml
  mcproutes diff --markdown --fail-on dangerous base.out cdk.out
  mcproutes diff --fail-on dangerous --accept accepted.txt old.tools.json new.tools.json`,
		Args: argumentCount(2, 2),
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("fail-on") && len(options.failOn) == 0 {
				options.failOn = []string{""} // an empty variable must not turn a gate off
			}
			if err := options.check(s, args); err != nil {
				return err
			}
			return s.diff(args, options)
		},
	}
	command.Flags().BoolVar(&options.markdown, "markdown", false, "print a comment for a pull request")
	command.Flags().StringSliceVar(&options.failOn, "fail-on", nil,
		"exit with 1 only for these `CHANGES` (dangerous, or kinds as --json names them), and for what cannot be told")
	command.Flags().StringVar(&options.accept, "accept", "", "pass the changes to tools whose lines are in this `FILE`")
	return command
}

func (o diffOptions) check(s *streams, args []string) error {
	if args[0] == stdinPath && args[1] == stdinPath {
		return errors.New("OLD and NEW are both -, and standard input can be read once; put one of them in a file")
	}
	if o.markdown && s.json {
		return errMarkdownAndJSON
	}
	names := append(routediff.Kinds(), anyDangerous)
	for _, name := range o.failOn {
		if !slices.Contains(names, strings.TrimSpace(name)) {
			return fmt.Errorf("--fail-on has %q; use names from: %s", name, strings.Join(names, ", "))
		}
	}
	return nil
}

func (o diffOptions) fails(change routediff.Change) bool {
	isListed := func(name string) bool {
		name = strings.TrimSpace(name)
		return name == string(change.Kind) || (name == anyDangerous && change.Dangerous)
	}
	return len(o.failOn) == 0 || change.IsUncertain() || slices.ContainsFunc(o.failOn, isListed)
}

func (s *streams) diff(args []string, options diffOptions) error {
	before, err := s.read(args[:1])
	if err != nil {
		return err
	}
	after, err := s.read(args[1:])
	const unlike = "%q is a list of tools, and %q has templates; compare tools with tools, or templates with templates"
	switch {
	case err != nil:
		return err
	case before.tools != nil && after.tools != nil:
		return s.diffTools(before.tools, after.tools, options)
	case before.tools != nil:
		return fmt.Errorf(unlike, args[0], args[1])
	case after.tools != nil:
		return fmt.Errorf(unlike, args[1], args[0])
	case options.accept != "":
		return errors.New("--accept is for lists of tools, and these are templates; choose with --fail-on what fails")
	}
	return s.diffRoutes(before.app, after.app, options)
}

func (s *streams) diffRoutes(before, after *apimodel.App, options diffOptions) error {
	s.tellOfSlips(before)
	s.tellOfSlips(after)
	changes := routediff.Compare(before, after)
	// The command does not vouch for what the templates only point to.
	_, _, placeholders := apimodel.Count(after.APIs)
	unread := routetable.Count(placeholders, "part") + " could not be read and may differ; see mcproutes list"
	err := s.result(func() any { return map[string]any{"changes": orEmpty(changes)} }, func() string {
		switch {
		case !options.markdown:
			return s.changesText(changes)
		case placeholders > 0:
			return routediff.Markdown(changes) + "\n" + unread + ".\n"
		}
		return routediff.Markdown(changes)
	})
	switch {
	case err != nil:
		return err
	case slices.ContainsFunc(changes, options.fails):
		return errFinding
	case len(changes) > 0:
		s.tell("%s, none of which --fail-on names", routetable.Count(len(changes), "change"))
	case placeholders > 0:
		s.tell("no change was found, but %s", unread)
	default:
		s.tell("no route changed")
	}
	return nil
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
