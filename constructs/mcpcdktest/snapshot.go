package mcpcdktest

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
	"github.com/aymanbagabas/go-udiff"
	"github.com/mcpfamily/mcpfamily/internal/templates/apimodel"
	"github.com/mcpfamily/mcpfamily/internal/templates/cfn"
	"github.com/mcpfamily/mcpfamily/internal/templates/routediff"
	"github.com/mcpfamily/mcpfamily/internal/templates/routetable"
	"github.com/mcpfamily/mcpfamily/internal/templates/snapshotfile"
)

// MatchSnapshot fails the test unless the stack's template equals the one in
// testdata/snapshots/TEST.STACK.template.json. With UPDATE_SNAPSHOTS=1 in the
// environment it writes that file instead.
//
// The file also holds the templates of the stack's nested stacks.
//
// Asset hashes, CDK metadata and the code hash in a function version's ID are
// masked, so a change to a function's code alone still matches. So are the hashes that a
// pipeline publishes for its stages, and the bootstrap version's parameter and rule.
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
	render    func(template) ([]byte, error)
	// older are the ways in which earlier releases wrote the file.
	older []olderFormat
	// read returns a file's content, free of layout, and its routes.
	read func(file []byte, s *synthesis) (canonical string, app *apimodel.App, err error)
}

// An olderFormat still matches, though it sees less.
type olderFormat struct {
	render    func(template) ([]byte, error)
	leavesOut string
	// marks reports whether a file says that it has this format. It is nil if none does.
	marks func(file []byte) bool
}

const withoutNesting = "nested stacks or what conditions and mappings decide"

var templateFormat = format{
	extension: ".template.json",
	render:    func(t template) ([]byte, error) { return t.bytes(), nil },
	older: []olderFormat{{
		render:    func(t template) ([]byte, error) { return t.alone().bytes(), nil },
		leavesOut: withoutNesting,
	}},
	read: func(file []byte, s *synthesis) (string, *apimodel.App, error) {
		// This refuses what is too large or has a repeated key, and says where.
		if _, err := cfn.Read(bytes.NewReader(file)); err != nil {
			return "", nil, err
		}
		masked, err := mask(file, s.assetHashes)
		if err != nil {
			return "", nil, err
		}
		app, err := masked.read(false)
		return string(masked.bytes()), app, err
	},
}

var routesFormat = format{
	extension: ".routes.md",
	render:    func(t template) ([]byte, error) { return routesTable(t, false, routetable.WithREST) },
	older: []olderFormat{
		{
			render:    func(t template) ([]byte, error) { return routesTable(t, false, routetable.HTTPOnly) },
			leavesOut: "REST APIs",
			marks:     func(file []byte) bool { return routetable.FormatOf(string(file)) == routetable.HTTPOnly },
		},
		{
			render:    func(t template) ([]byte, error) { return routesTable(t.alone(), true, routetable.HTTPOnly) },
			leavesOut: withoutNesting + ", and REST APIs",
		},
	},
	read: func(file []byte, _ *synthesis) (string, *apimodel.App, error) {
		apis, err := routetable.ParseMarkdown(string(file))
		return routetable.Markdown(apis, routetable.FormatOf(string(file))), &apimodel.App{APIs: apis}, err
	},
}

func routesTable(t template, shallow bool, version routetable.Format) ([]byte, error) {
	app, err := t.read(shallow)
	if err != nil {
		return nil, err
	}
	return []byte(routetable.Markdown(app.APIs, version)), nil
}

func match(t testing.TB, stack awscdk.Stack, f format) error {
	s, err := synthesize(stack)
	if err != nil {
		return fmt.Errorf("mcpcdktest: %w", err)
	}
	current, err := f.render(s.template)
	if err != nil {
		return fmt.Errorf("mcpcdktest: %w", err)
	}
	path := snapshotfile.Path(t.Name(), *stack.Node().Path()) + f.extension
	stored, err := snapshotfile.Load(t, path, current)
	if err != nil {
		return fmt.Errorf("mcpcdktest: %w", err)
	}
	if bytes.Equal(stored, current) {
		return nil
	}
	report := s.compare(path, stored, current, f)
	if report == "" {
		return nil
	}
	for _, older := range f.older {
		file, err := older.render(s.template)
		if err != nil {
			continue
		}
		if differences := s.compare(path, stored, file, f); differences != "" {
			if older.marks != nil && older.marks(stored) {
				report = differences // what that format could not hold is no change
			}
			continue
		}
		if !sameContent(file, current) {
			t.Logf("%s matches, but it was written by an older mcpfamily, and leaves out %s. Changes there are not seen. "+
				"To cover them: %s", path, older.leavesOut, snapshotfile.UpdateCommand(t.Name()))
		}
		return nil
	}
	return fmt.Errorf("%s\nTo update %s: %s", report, path, snapshotfile.UpdateCommand(t.Name()))
}

// sameContent reports whether two files differ only in the line that names their format.
func sameContent(a, b []byte) bool {
	_, a, _ = bytes.Cut(a, []byte("\n"))
	_, b, _ = bytes.Cut(b, []byte("\n"))
	return bytes.Equal(a, b)
}

// compare returns "" when the two differ only in layout.
func (s *synthesis) compare(path string, stored, current []byte, f format) string {
	was, wasApp, err := f.read(stored, s)
	if err != nil {
		return fmt.Sprintf("the snapshot %s cannot be read: %v\n", path, err)
	}
	now, nowApp, err := f.read(current, s)
	if err != nil {
		return fmt.Sprintf("the stack's template cannot be read: %v\n", err)
	}
	if was == now {
		return ""
	}
	summary := "No route changed, but the snapshot differs.\n"
	if changes := routediff.Compare(wasApp, nowApp); len(changes) > 0 {
		lines := make([]string, len(changes))
		for i, change := range changes {
			lines[i] = "  " + change.String()
			if len(wasApp.APIs) > 1 || len(nowApp.APIs) > 1 {
				lines[i] += " on " + routetable.Printable(change.API)
			}
		}
		summary = "Routes changed:\n" + snapshotfile.FirstLines(lines)
	}
	diff := strings.TrimSuffix(udiff.Unified("snapshot", "synthesized", was, now), "\n")
	return summary + "\n" + snapshotfile.FirstLines(strings.Split(diff, "\n"))
}
