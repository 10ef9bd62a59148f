package integ_test

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
)

const starterDir = "cmd/mcproutes/starter/"

func TestInitWritesTheStarterAsItStands(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "my app")
	initIn := func() (string, error) {
		printed, err := mcproutesCommand(t, "init", "--json", "--library", ".", dir).CombinedOutput()
		return string(printed), err
	}
	written := decode[struct{ Files []string }](t, must(initIn())).Files
	want := map[string]bool{"go.mod": true}
	for _, path := range projectFiles() {
		if name, isStarter := strings.CutPrefix(path, starterDir); isStarter {
			if want[name] = true; readFile(filepath.Join(dir, name)) != readFile(path) {
				t.Errorf("%s is not written as it stands", name)
			}
		}
	}
	if !slices.Equal(written, slices.Sorted(maps.Keys(want))) {
		t.Errorf("init wrote %q, want %q", written, slices.Sorted(maps.Keys(want)))
	}
	if goLine := strings.Split(readFile("go.mod"), "\n")[2]; !strings.Contains(readFile(filepath.Join(dir, "go.mod")), goLine) {
		t.Errorf("the new go.mod lacks the library's %q", goLine)
	}
	if printed, err := initIn(); err == nil || !strings.Contains(printed, "nothing was written") {
		t.Errorf("a second init gave %v and %s, want a refusal", err, printed)
	}
}

func TestTheStarterHasTheCDKThatWeTest(t *testing.T) {
	for name, member := range map[string]string{"cdk.json": "context", "package.json": "devDependencies"} {
		got, want := decode[map[string]any](t, readFile(starterDir+name)), decode[map[string]any](t, readFile(name))
		if want[member] == nil || !reflect.DeepEqual(got[member], want[member]) {
			t.Errorf("the starter's %s has the %s %v, want %v", name, member, got[member], want[member])
		}
	}
}
