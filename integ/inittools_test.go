//go:build ci

package integ_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"
)

// This is the tutorial, as far as it goes without an account.
func TestFromNothingToALogin(t *testing.T) {
	t.Parallel()
	version, proxy := publish(t)
	bin, app := t.TempDir(), filepath.Join(t.TempDir(), "my app")
	must(0, os.Mkdir(app, 0o700))
	inApp := func(name string, args ...string) *exec.Cmd {
		return inDir(app, command(t, name, args...), "GOPROXY="+proxy, "GOSUMDB=off", "GOFLAGS=-modcacherw", "GOBIN="+bin,
			"UPDATE_SNAPSHOTS=", "MAKEFLAGS=", "JSII_SILENCE_WARNING_END_OF_LIFE_NODE_VERSION=", "npm_config_prefer_offline=true")
	}
	output(t, inApp("go", "install", module+"/cmd/mcproutes@"+version))
	output(t, inApp(filepath.Join(bin, "mcproutes"), "init", "."))
	if goMod := readFile(filepath.Join(app, "go.mod")); !strings.Contains(goMod, module+" "+version) {
		t.Errorf("go.mod is %s, want the version %s", goMod, version)
	}

	output(t, inApp("make", "test"))
	printed, err := inApp("make", "synth").CombinedOutput()
	if err != nil || !strings.Contains(string(printed), ": 45 routes") || regexp.MustCompile(`(?i)warning|feature flags|end-of-life`).Match(printed) {
		t.Errorf("make synth gave %v, want 45 routes and no warning:\n%s", err, printed)
	}
	template := filepath.Join(app, "cdk.out", "McpServer.template.json")
	output(t, cfnLint(t, template))

	dev := inApp("make", "dev", "PORT=0")
	// As Ctrl-C does, this reaches make and all that it has started.
	dev.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	dev.Cancel = func() error { return syscall.Kill(-dev.Process.Pid, syscall.SIGINT) }
	endpoint := regexp.MustCompile(`\S+$`).FindString(start(t, dev, "give an MCP client"))
	session := logInAs(t, endpoint, "ada", "acme")
	if got := must(callTool(t, session, "whoami", nil)); got != `{"tenant":"acme","user":"ada"}` {
		t.Errorf("whoami said %s, want ada of acme", got)
	}

	tools := filepath.Join(app, "function", "tools.go")
	writeFile(t, tools, strings.Replace(readFile(tools), "User: caller.Subject", `User: "dear " + caller.Subject`, 1))
	for giveUp := time.Now().Add(3 * time.Minute); !strings.Contains(must(callTool(t, session, "whoami", nil)), "dear ada"); {
		if time.Sleep(500 * time.Millisecond); time.Now().After(giveUp) {
			t.Fatal("the saved tool was not reloaded")
		}
	}
}
