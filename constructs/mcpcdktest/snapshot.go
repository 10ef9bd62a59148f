package mcpcdktest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aymanbagabas/go-udiff"
	"github.com/mcpfamily/mcpfamily/internal/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/routediff"
	"github.com/mcpfamily/mcpfamily/internal/routetable"
	"github.com/mcpfamily/mcpfamily/internal/textfile"
)

const updateVariable = "UPDATE_SNAPSHOTS"

// MatchSnapshot fails the test unless the stack's template equals the one in
// testdata/snapshots/TEST.STACK.template.json. With UPDATE_SNAPSHOTS=1 in the
// environment it writes that file instead.
//
// Asset hashes, CDK metadata and the code hash in a function version's ID are
// masked, so a change to a function's code alone still matches.
func MatchSnapshot(t testing.TB, stack awscdk.Stack) {
	t.Helper()
	if err := match(t, stack, templateFormat); err != nil {
		t.Error(err)
	}
}

// MatchRoutesSnapshot is [MatchSnapshot] for the stack's routes alone, kept as a
// Markdown table in testdata/snapshots/TEST.STACK.routes.md.
func MatchRoutesSnapshot(t testing.TB, stack awscdk.Stack) {
	t.Helper()
	if err := match(t, stack, routesFormat); err != nil {
		t.Error(err)
	}
}

// A format is one kind of snapshot file.
type format struct {
	extension string
	render    func(maskedTemplate []byte) ([]byte, error)
	// read returns a file's content, free of layout, and its routes.
	read func(file []byte) (canonical string, apis []*apimodel.API, err error)
}

var templateFormat = format{
	extension: ".template.json",
	render:    func(template []byte) ([]byte, error) { return template, nil },
	read: func(file []byte) (string, []*apimodel.API, error) {
		apis, err := apisOf(file)
		if err == nil {
			file, err = mask(file, nil)
		}
		return string(file), apis, err
	},
}

var routesFormat = format{
	extension: ".routes.md",
	render: func(template []byte) ([]byte, error) {
		apis, err := apisOf(template)
		return []byte(routetable.Markdown(apis)), err
	},
	read: func(file []byte) (string, []*apimodel.API, error) {
		apis, err := routetable.ParseMarkdown(string(file))
		return routetable.Markdown(apis), apis, err
	},
}

func match(t testing.TB, stack awscdk.Stack, f format) error {
	template, err := synthesize(stack)
	if err != nil {
		return fmt.Errorf("mcpcdktest: %w", err)
	}
	current, err := f.render(template)
	if err != nil {
		return fmt.Errorf("mcpcdktest: %w", err)
	}
	path := snapshotPath(t.Name(), *stack.Node().Path()) + f.extension
	if err := claim(t, path, current); err != nil {
		return err
	}
	switch update := os.Getenv(updateVariable); update {
	case "1":
		return writeSnapshot(path, current)
	case "", "0":
	default:
		return fmt.Errorf("mcpcdktest: %s is %q; set it to 1 to write snapshots, or unset it to compare", updateVariable, update)
	}
	stored, err := textfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("there is no snapshot at %s\nTo write it: %s", path, updateCommand(t.Name()))
	} else if err != nil {
		return fmt.Errorf("mcpcdktest: %w", err)
	}
	if bytes.Equal(stored, current) {
		return nil
	}
	if report := compare(path, stored, current, f); report != "" {
		return fmt.Errorf("%s\nTo update %s: %s", report, path, updateCommand(t.Name()))
	}
	return nil
}

// compare returns "" when the two differ only in layout.
func compare(path string, stored, current []byte, f format) string {
	was, wasAPIs, err := f.read(stored)
	if err != nil {
		return fmt.Sprintf("the snapshot %s cannot be read: %v\n", path, err)
	}
	now, nowAPIs, err := f.read(current)
	if err != nil {
		return fmt.Sprintf("the stack's template cannot be read: %v\n", err)
	}
	if was == now {
		return ""
	}
	const maxChanges, maxDiffLines = 40, 40
	summary := "No route changed, but the snapshot differs.\n"
	if changes := routediff.Compare(wasAPIs, nowAPIs); len(changes) > 0 {
		lines := make([]string, len(changes))
		for i, change := range changes {
			if lines[i] = "  " + change.String(); len(wasAPIs) > 1 || len(nowAPIs) > 1 {
				lines[i] += " on " + routetable.Printable(change.API)
			}
		}
		summary = "Routes changed:\n" + firstLines(lines, maxChanges)
	}
	diff := strings.TrimSuffix(udiff.Unified("snapshot", "synthesized", was, now), "\n")
	return summary + "\n" + firstLines(strings.Split(diff, "\n"), maxDiffLines)
}

func firstLines(lines []string, limit int) string {
	if len(lines) > limit {
		lines = append(lines[:limit:limit], "... and "+routetable.Count(len(lines)-limit, "more line"))
	}
	return strings.Join(lines, "\n") + "\n"
}
