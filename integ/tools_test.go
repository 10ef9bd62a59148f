//go:build ci

package integ_test

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/mcpfamily/mcpfamily/mcproutes"
)

// tool returns a program that .ci/run has installed and named in a variable.
func tool(t *testing.T, variable string) string {
	t.Helper()
	path, err := exec.LookPath(os.Getenv(variable))
	if err != nil {
		t.Fatalf("%s: %v; .ci/run shows how to install it", variable, err)
	}
	return path
}

func exampleTemplates(t *testing.T) (templates []string) {
	for _, example := range examples {
		templates = append(templates, must(filepath.Glob(filepath.Join(synthesized(t, example), "*.template.json")))[0])
	}
	return templates
}

// spoiled returns a copy of a template with a fault in it, to show that a checker can fail.
func spoiled(t *testing.T, template, from, to string) string {
	path := filepath.Join(t.TempDir(), "spoiled.template.json")
	writeFile(t, path, strings.ReplaceAll(readFile(template), from, to))
	return path
}

func mustFailWith(t *testing.T, cmd *exec.Cmd, want string) {
	t.Helper()
	if printed, err := cmd.CombinedOutput(); err == nil || !strings.Contains(string(printed), want) {
		t.Errorf("%s gave %v, want %s:\n%.2000s", cmd, err, want, printed)
	}
}

// cfnLint calls the main function, since the launcher of conda-forge's build is broken.
func cfnLint(t *testing.T, templates ...string) *exec.Cmd {
	args := []string{"-c", "from cfnlint.runner import main; main()", "--non-zero-exit-code", "error", "--template"}
	return command(t, tool(t, "CFN_LINT_PYTHON"), append(args, templates...)...)
}

func TestExamplesPassCfnLint(t *testing.T) {
	t.Parallel()
	templates := exampleTemplates(t)
	t.Log(output(t, cfnLint(t, templates...)))
	mustFailWith(t, cfnLint(t, spoiled(t, templates[0], `"RouteKey"`, `"RouteKeys"`)), "RouteKeys")
}

func TestExamplesPassCdkNag(t *testing.T) {
	t.Parallel()
	nag := func(templates ...string) *exec.Cmd {
		return inDir("integ/nagcheck", command(t, "go", append([]string{"run", "."}, templates...)...))
	}
	templates := exampleTemplates(t)
	output(t, nag(templates...))
	mustFailWith(t, nag(spoiled(t, templates[0], "AwsSolutions-APIG4", "AwsSolutions-APIG3")), "AwsSolutions-APIG4")
}

func TestConformance(t *testing.T) {
	t.Parallel()
	// docs/verification.md says why each of these cannot apply.
	notApplicable := regexp.MustCompile(`^(tools-call-(with-logging|with-progress|sampling|elicitation)|elicitation-.*|server-sse-.*|resources-(un)?subscribe)$`)
	runner := func(args ...string) *exec.Cmd {
		script := installed(t, "integ/node/node_modules/@modelcontextprotocol/conformance/dist/index.js")
		return inDir(t.TempDir(), command(t, tool(t, "CONFORMANCE_NODE"), append([]string{script}, args...)...), "NO_COLOR=1")
	}
	baseURL := serve(t, "--bootstrap", built(t, "./integ/conformance"),
		synthesizeBehind(t, httpDoor, mcproutes.Family{OAuth: mcproutes.OAuthNone}))
	allPassed := regexp.MustCompile(`Passed: [1-9]\d*/\d+, 0 failed, 0 warnings`)
	ran := 0
	for _, listed := range regexp.MustCompile(`(?m)^\s+- (\S+)`).FindAllStringSubmatch(output(t,
		runner("list", "--server")), -1) {
		if scenario := listed[1]; !notApplicable.MatchString(scenario) {
			ran++
			if report := output(t, runner("server", "--url", baseURL+"/acme/agents/bot/mcp", "--scenario",
				scenario)); !allPassed.MatchString(report) {
				t.Errorf("%s:\n%s", scenario, report)
			}
		}
	}
	if ran != 22 {
		t.Errorf("%d scenarios ran; update this test and docs/verification.md", ran)
	}
}

func TestAPageOnAnotherOrigin(t *testing.T) {
	page := func() string {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "<!doctype html>")
		}))
		t.Cleanup(server.Close)
		return server.URL
	}
	allowed, foreign := page(), page()
	provider := []string{"--env", "OAUTH_ISSUER=" + startProvider(t, "standard"), "--env", "OAUTH_MODE=direct",
		"--env", "MCP_ALLOWED_ORIGINS=" + allowed}
	// The domain example is the one with preflight routes.
	wantPagesToSee(t, serve(t, append(provider, synthesized(t, "domain"))...), allowed, foreign)
	wantPagesToSee(t, serve(t, append(provider, "--bootstrap", built(t, "./examples/streaming/function"),
		synthesizeBehind(t, streamingDoor, mcproutes.Family{Preflight: true}))...), allowed, foreign)
}

func wantPagesToSee(t *testing.T, baseURL, allowed, foreign string) {
	endpoint := baseURL + "/acme/mcp"
	token := accessToken(t, endpoint)
	type seen struct {
		Resource, Error string
		Caller          caller
	}
	for origin, want := range map[string]seen{
		allowed: {Resource: endpoint, Caller: caller{User: "dev-user", Tenant: "acme"}},
		foreign: {Error: "TypeError: Failed to fetch"},
	} {
		if got := decode[seen](t,
			output(t, script(t, "browser", tool(t, "CHROMIUM"), origin, endpoint, token))); got != want {
			t.Errorf("the page at %s saw %+v, want %+v", origin, got, want)
		}
	}
}

func freeAddress() string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}

func TestTheExampleAnswersAlikeInAWSsEmulator(t *testing.T) {
	t.Parallel()
	const issuer = "https://login.example.com"
	bootstrap, address := built(t, "./examples/function"), freeAddress()
	// Without both addresses, the emulator listens on every interface.
	emulator := command(t, tool(t, "LAMBDA_RIE"), "--runtime-interface-emulator-address", address, "--runtime-api-address",
		freeAddress(), bootstrap)
	for name, value := range exampleEnvironment(issuer) {
		emulator.Env = append(emulator.Env, name+"="+value)
	}
	if err := emulator.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = emulator.Wait() }) // it was told to stop

	invoke := func() (*http.Response, error) {
		return http.Post("http://"+address+"/2015-03-31/functions/function/invocations", "application/json",
			strings.NewReader(metadataEvent))
	}
	response, err := invoke()
	for ctx := withinAMinute(t); err != nil && ctx.Err() == nil; response, err = invoke() {
		time.Sleep(50 * time.Millisecond)
	}
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	theirs, ours := decode[any](t, string(must(io.ReadAll(response.Body)))),
		decode[any](t, coldStart(t, bootstrap, exampleEnvironment(issuer)))
	if !reflect.DeepEqual(theirs, ours) {
		t.Errorf("the emulator gave\n%v\nand locallambda\n%v", theirs, ours)
	}
}
