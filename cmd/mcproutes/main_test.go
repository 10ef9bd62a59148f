package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"mcproutes": main, "function": function})
}

// TestScripts runs the transcripts in testdata/script. UPDATE_SNAPSHOTS=1
// rewrites the files that they compare with.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: os.Getenv("UPDATE_SNAPSHOTS") == "1",
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "edit": edit, "resave": resave, "serve": startServe, "http": request,
		},
		Setup: func(env *testscript.Env) error {
			path, err := exec.LookPath("function")
			env.Setenv("FUNCTION", path)
			env.Setenv("NEWLINE", "\n")
			return err
		},
	})
}

// exits STATUS ARGS runs mcproutes, which must end with exactly that status.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	got, err := "exit status 0", ts.Exec("mcproutes", args[1:]...)
	if err != nil {
		got = err.Error()
	}
	if got != "exit status "+args[0] {
		ts.Fatalf("mcproutes ended with %s", got)
	}
}

// edit FROM TO OLD NEW copies a file, with NEW for each OLD.
func edit(ts *testscript.TestScript, _ bool, args []string) {
	text := ts.ReadFile(args[0])
	if !strings.Contains(text, args[2]) {
		ts.Fatalf("%s lacks %q", args[0], args[2])
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(strings.ReplaceAll(text, args[2], args[3])), 0o600))
}

// resave FROM TO copies a file as Windows tools save it: with CRLF and a
// byte-order mark, and in UTF-16 if TO says so.
func resave(ts *testscript.TestScript, _ bool, args []string) {
	text := "\ufeff" + strings.ReplaceAll(ts.ReadFile(args[0]), "\n", "\r\n")
	data := []byte(text)
	if strings.Contains(args[1], "utf16") {
		data = nil
		for _, r := range text {
			data = append(data, byte(r), byte(r>>8))
		}
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), data, 0o600))
}

// serveLogs has the standard output of each script's last serve.
var serveLogs sync.Map

// serve ARGS starts mcproutes serve on a free port, and sets $URL. Its messages
// go to serve.err.
func startServe(ts *testscript.TestScript, _ bool, args []string) {
	cmd := exec.Command("mcproutes", append([]string{"serve", "--port", "0"}, args...)...)
	cmd.Dir, cmd.Env = ts.MkAbs("."), append(os.Environ(), "FROM_THE_SHELL=yes", "SHELL_SECRET=kept")
	stdout, err := cmd.StdoutPipe()
	ts.Check(err)
	messages, err := os.Create(ts.MkAbs("serve.err"))
	ts.Check(err)
	defer messages.Close()
	cmd.Stderr = messages
	ts.Check(cmd.Start())
	ts.Defer(func() {
		ts.Check(cmd.Process.Signal(syscall.SIGTERM))
		ts.Check(cmd.Wait())
	})
	lines := bufio.NewScanner(stdout)
	if !lines.Scan() {
		ts.Fatalf("serve ended: %s", ts.ReadFile("serve.err"))
	}
	_, _ = fmt.Fprintln(ts.Stdout(), lines.Text())
	_, address, _ := strings.Cut(lines.Text(), "http://")
	ts.Setenv("URL", "http://"+address[:strings.IndexAny(address+"/", `/"`)])
	serveLogs.Store(ts, lines)
}

// http METHOD PATH sends a request to the last serve, and prints the reply and
// the line that serve logged.
func request(ts *testscript.TestScript, _ bool, args []string) {
	r, err := http.NewRequest(args[0], ts.Getenv("URL")+args[1], nil)
	ts.Check(err)
	response, err := http.DefaultTransport.RoundTrip(r)
	ts.Check(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	ts.Check(err)
	stored, _ := serveLogs.Load(ts)
	log, _ := stored.(*bufio.Scanner)
	log.Scan()
	_, _ = fmt.Fprintf(ts.Stdout(), "%s\n%s\nlog: %s\n", response.Status, body, log.Text())
}

// function is a Lambda function that answers with its path and environment.
func function() {
	lambda.Start(func(event events.APIGatewayV2HTTPRequest) (json.RawMessage, error) {
		if event.RawQueryString == "crash" {
			os.Exit(3)
		}
		if event.RawQueryString == "hostile" {
			return json.Marshal(events.APIGatewayV2HTTPResponse{StatusCode: 400, Body: `{"error":"\u001b[2J\nforged"}`})
		}
		return json.Marshal("rawPath=" + event.RawPath + "\n" + strings.Join(os.Environ(), "\n"))
	})
}
