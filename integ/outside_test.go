package integ_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, []byte(content), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func readFile(path string) string { return string(must(os.ReadFile(path))) }

// projectFiles lists the checkout's own files, as they are now, committed or not.
func projectFiles() (paths []string) {
	generated := []string{".git", "bin", "build", "cdk.out", "dist", "node_modules"}
	must(0, filepath.WalkDir(".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains(generated, entry.Name()):
			return filepath.SkipDir
		case entry.Type().IsRegular() && entry.Name() != ".git":
			paths = append(paths, filepath.ToSlash(path))
		}
		return nil
	}))
	return paths
}

func inDir(dir string, cmd *exec.Cmd, environment ...string) *exec.Cmd {
	cmd.Dir, cmd.Env = dir, append(cmd.Env, environment...)
	return cmd
}

func fileURL(path string) string {
	return "file:///" + strings.TrimPrefix(filepath.ToSlash(path), "/")
}

// publish commits the checkout to a local git repository, and has Go fetch the
// module from there. It returns the version, and a GOPROXY that has that version
// and this machine's cached modules, so that nothing touches a network.
func publish(t *testing.T) (version, proxy string) {
	if _, err := exec.LookPath("git"); err != nil {
		t.Skip("this test needs git")
	}
	repository, cache := t.TempDir(), t.TempDir()
	for _, path := range projectFiles() {
		writeFile(t, filepath.Join(repository, path), readFile(path))
	}
	gitConfig := filepath.Join(t.TempDir(), "gitconfig")
	writeFile(t, gitConfig, "[user]\nname = test\nemail = test@example.com\n[protocol \"file\"]\nallow = always\n"+
		"[url \""+fileURL(repository)+"\"]\ninsteadOf = https://"+module+"\n")
	gitEnvironment := []string{"GIT_CONFIG_GLOBAL=" + gitConfig, "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file"}
	for _, args := range [][]string{{"init", "--initial-branch=main"}, {"add", "."}, {"commit", "--message=" + t.Name()}} {
		output(t, inDir(repository, command(t, "git", args...), gitEnvironment...))
	}
	download := command(t, "go", "mod", "download", "-modcacherw", "-json", module+"@main")
	download = inDir(t.TempDir(), download,
		append(gitEnvironment, "GOMODCACHE="+cache, "GOPROXY=direct", "GOSUMDB=off")...)
	version = decode[struct{ Version string }](t, output(t, download)).Version

	// The app shares this machine's caches, or it would compile the CDK afresh.
	shared := strings.TrimSpace(output(t, command(t, "go", "env", "GOMODCACHE")))
	t.Cleanup(func() {
		for _, pattern := range []string{module + "@" + version, "cache/download/" + module + "/@v/" + version + ".*"} {
			for _, path := range must(filepath.Glob(filepath.Join(shared, pattern))) {
				must(0, os.RemoveAll(path))
			}
		}
	})
	return version, fileURL(cache) + "/cache/download," + fileURL(shared) + "/cache/download"
}

func TestEachExampleCanBeCopiedOutWhole(t *testing.T) {
	t.Parallel()
	app := t.TempDir()
	writeFile(t, filepath.Join(app, "go.mod"), strings.Replace(readFile("go.mod"), module, "example.com/app", 1)+
		"require "+module+" v0.0.0\nreplace "+module+" => \""+filepath.ToSlash(root)+"\"\n")
	writeFile(t, filepath.Join(app, "go.sum"), readFile("go.sum"))
	for _, path := range filesEndingIn(".go") {
		if copied, isExample := strings.CutPrefix(path, "examples/"); isExample {
			if writeFile(t, filepath.Join(app, copied), readFile(path)); strings.Contains(readFile(path), module+"/examples") {
				t.Errorf("%s needs another example", path)
			}
		}
	}
	output(t, inDir(app, command(t, "go", "vet", "./...")))
}

func TestAnAppOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	version, proxy := publish(t)
	app, scratch := filepath.Join(t.TempDir(), "my app"), t.TempDir()
	for name, content := range map[string]string{
		"go.mod":                   "module example.com/app\n\ngo 1.26.0\n\nrequire " + module + " " + version + "\n",
		"cdk.json":                 `{"app": "go run ."}`,
		"main.go":                  readFile("integ/app/main.go"),
		"main_test.go":             readFile("integ/app/main_test.go"),
		"build/function/bootstrap": "",
	} {
		writeFile(t, filepath.Join(app, name), content)
	}
	inApp := func(cmd *exec.Cmd, environment ...string) *exec.Cmd {
		return inDir(app, cmd, append(environment, "GOPROXY="+proxy, "GOSUMDB=off", "GOFLAGS=-mod=mod -modcacherw")...)
	}

	// What cdk synth prints and what it leaves in cdk.out have the same routes.
	fromYAML := inApp(mcproutesCommand(t, "list", "--json", "-"))
	fromYAML.Stdin = strings.NewReader(output(t, inApp(cdkSynth(t))))
	for _, list := range []*exec.Cmd{fromYAML, inApp(mcproutesCommand(t, "list", "--json"))} {
		type route struct{ Key string }
		listed := decode[struct{ APIs []struct{ Routes []route } }](t, output(t, list)).APIs[0].Routes
		if !slices.EqualFunc(listed, must(mcproutes.Family{}.Table()),
			func(got route, want mcproutes.Route) bool { return got.Key == want.Key() }) {
			t.Errorf("%s gave %q", list, listed)
		}
	}

	test := func(wantFailure string, environment ...string) {
		t.Helper()
		cmd := inApp(command(t, "go", "test", "-count=1", "."), append([]string{
			"TMPDIR=" + scratch, "UPDATE_SNAPSHOTS=",
		}, environment...)...)
		if printed, err := cmd.CombinedOutput(); (err != nil) != (wantFailure != "") ||
			!strings.Contains(string(printed), wantFailure) {
			t.Fatalf("go test gave %v, want a failure with %q:\n%s", err, wantFailure, printed)
		}
	}
	test("UPDATE_SNAPSHOTS=1")
	test("", "UPDATE_SNAPSHOTS=1")
	test("")
	source := strings.Replace(readFile("integ/app/main.go"), "{Handler: fn}",
		`{Handler: fn, AllowedOrigins: []string{"https://app.example.com"}}`, 1)
	writeFile(t, filepath.Join(app, "main.go"), source)
	test("OPTIONS /{client_namespace}/mcp: added")

	// A panic ends the run before it can clean up, so the next run does.
	panicking := filepath.Join(app, "panic_test.go")
	writeFile(t, panicking, "package main\nimport \"testing\"\nfunc TestPanics(*testing.T) { panic(\"on purpose\") }\n")
	test("on purpose")
	must(0, os.Remove(panicking))
	test("OPTIONS /{client_namespace}/mcp: added")

	// Neither passing runs nor failing ones leave a folder or a Node process.
	if left := must(os.ReadDir(scratch)); len(left) > 0 {
		t.Errorf("the tests left %v", left)
	}
	for _, process := range must(filepath.Glob("/proc/[0-9]*/cmdline")) {
		if commandLine, _ := os.ReadFile(process); strings.Contains(string(commandLine), scratch) {
			t.Errorf("still running: %q", commandLine)
		}
	}
}
