//go:build linux

package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestColourNeedsATerminalThatWantsIt(t *testing.T) {
	terminal := must(os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0))
	defer terminal.Close()
	file := must(os.Create(filepath.Join(t.TempDir(), "out")))
	defer file.Close()
	for _, c := range []struct {
		stdout              *os.File
		noColor, term, want string
	}{
		{terminal, "", "xterm", "\x1b[31mx\x1b[0m"},
		{terminal, "1", "xterm", "x"},
		{terminal, "", "dumb", "x"},
		{file, "", "xterm", "x"},
	} {
		t.Setenv("NO_COLOR", c.noColor)
		t.Setenv("TERM", c.term)
		if got := (&streams{stdout: c.stdout}).painter(red)("x"); got != c.want {
			t.Errorf("%s, NO_COLOR=%q, TERM=%s: got %q", c.stdout.Name(), c.noColor, c.term, got)
		}
	}
}

func TestServeLeavesNoProcessBehind(t *testing.T) {
	const template = "Resources: {F: {Type: 'AWS::Lambda::Function', Properties: {Timeout: 900}}, " +
		"Api: {Type: 'AWS::ApiGatewayV2::Api', Properties: {Target: !GetAtt F.Arn}}}"
	// These functions hang, and so would never notice that serve has gone.
	const alone, withChild = "echo started; exec sleep 3600", "sleep 3600 & echo started; wait"
	for signal, script := range map[syscall.Signal]string{syscall.SIGINT: withChild, syscall.SIGTERM: withChild,
		syscall.SIGHUP: withChild, syscall.SIGQUIT: withChild, syscall.SIGPIPE: withChild, syscall.SIGKILL: alone} {
		t.Run(signal.String(), func(t *testing.T) {
			dir, scratch := t.TempDir(), t.TempDir()
			if err := os.WriteFile(filepath.Join(dir, "bootstrap"), fmt.Appendf(nil, "#!/bin/sh\n%s\n", script),
				0o700); err != nil {
				t.Fatal(err)
			}
			serve := exec.Command("mcproutes", "serve", "--port", "0", "--bootstrap", "bootstrap", "-")
			serve.Dir, serve.Stdin, serve.Env = dir, strings.NewReader(template), append(os.Environ(), "TMPDIR="+scratch)
			log := must(serve.StdoutPipe())
			stdout, stderr := bufio.NewReader(log), bufio.NewReader(must(serve.StderrPipe()))
			if err := serve.Start(); err != nil {
				t.Fatal(err)
			}
			words := strings.Fields(must(stdout.ReadString('\n')))
			go func() {
				if response, err := http.Get(words[len(words)-1]); err == nil {
					response.Body.Close()
				}
			}()
			if line := must(stderr.ReadString('\n')); line != "started\n" {
				t.Errorf("the function printed %q", line)
			}
			if signal == syscall.SIGPIPE {
				// serve finds its stdout closed when it logs this request, whose head is too large.
				_ = log.Close()
				if response, err := http.Get(words[len(words)-1] + "/" + strings.Repeat("a", 11_000)); err == nil {
					response.Body.Close()
				}
			} else if err := serve.Process.Signal(signal); err != nil {
				t.Fatal(err)
			}
			// Every process holds this pipe open, so it ends only when they all have.
			must(io.ReadAll(stderr))
			if err, left := serve.Wait(), must(os.ReadDir(scratch)); signal != syscall.SIGKILL && (err != nil || len(left) > 0) {
				t.Errorf("serve ended with %v, and left %v", err, left)
			}
		})
	}
}
