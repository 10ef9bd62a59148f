// Package mcpcdktest snapshot-tests CDK stacks, and explains a mismatch by what happened to the routes.
// Use it in the tests of your CDK app.
//
//	func TestMain(m *testing.M) { mcpcdktest.Main(m) }
//
//	func TestStack(t *testing.T) {
//		mcpcdktest.MatchSnapshot(t, stack)
//		mcpcdktest.MatchRoutesSnapshot(t, stack)
//	}
//
// Run the tests with UPDATE_SNAPSHOTS=1 to write the snapshots, and commit them.
//
// The CDK's Go client cannot be used by two tests at once. Importing this
// package therefore makes the test binary run parallel tests one at a time.
package mcpcdktest

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	constructsmodule "github.com/aws/constructs-go/constructs/v10/jsii"
	"github.com/aws/jsii-runtime-go"
)

// This cannot wait for a call: tests build their stacks, and garble each other's
// replies from Node, before they reach any function of ours.
func init() {
	if !testing.Testing() {
		return
	}
	testing.Init()
	if parallel := flag.Lookup("test.parallel"); parallel != nil && parallel.Value.Set("1") == nil {
		parallel.Value = pinned{parallel.Value}
	}
}

// pinned is a flag's value that the command line cannot change.
type pinned struct{ flag.Value }

func (p pinned) String() string { return "1" }

func (p pinned) Set(value string) error {
	if value != p.String() {
		fmt.Fprintf(os.Stderr,
			"mcpcdktest: ignoring -parallel=%s: the CDK's Go client cannot be used by two tests at once\n", value)
	}
	return nil
}

// Main runs a package's tests, stops the CDK's Node process, removes the
// temporary folders that the CDK made, and exits. Call it from TestMain.
//
// A test that panics ends the process at once. The next run removes its folders.
func Main(m *testing.M) {
	os.Exit(run(m))
}

func run(m *testing.M) int {
	removeAbandoned(os.TempDir())
	scratch, remove, err := newScratch(os.TempDir())
	if err != nil {
		fmt.Fprintln(os.Stderr, "mcpcdktest:", err)
		return 1
	}
	defer remove()

	// jsii makes a folder as the program starts, wherever temporary files then go. Closing
	// removes that one, and jsii makes another when it is next used.
	if !nodeHasStarted(scratch) {
		jsii.Close()
	}
	setTempDir(scratch)
	defer jsii.Close()
	return m.Run()
}

// nodeHasStarted reports whether something, a package's variable say, has used the CDK
// already. jsii cannot be asked. But loading a module does nothing the second time, and
// the first time needs a temporary file before it starts Node.
func nodeHasStarted(scratch string) (started bool) {
	setTempDir(filepath.Join(scratch, "does not exist"))
	defer func() { started = recover() == nil }()
	constructsmodule.Initialize()
	return true
}

func setTempDir(dir string) {
	// Go and Node look at these, on one system or another.
	for _, name := range []string{"TMPDIR", "TMP", "TEMP"} {
		_ = os.Setenv(name, dir) // fails only for a bad name, or a NUL, which no folder's path has
	}
}
