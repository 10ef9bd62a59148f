package mcpcdktest

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"
)

func TestOnlyTheFoldersOfEndedRunsAreRemoved(t *testing.T) {
	parent := t.TempDir()
	running, remove, err := newScratch(parent)
	if err != nil {
		t.Fatal(err)
	}
	defer remove()
	ended, starting, foreign := filepath.Join(parent, scratchPrefix+"1"), filepath.Join(parent, scratchPrefix+"2"),
		filepath.Join(parent, "other")
	for _, dir := range []string{filepath.Join(ended, lockedName), starting, filepath.Join(foreign, lockedName)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
	}

	removeAbandoned(parent)
	for dir, stays := range map[string]bool{running: true, starting: true, foreign: true, ended: false} {
		if _, err := os.Stat(dir); (err == nil) != stays {
			t.Errorf("%s: %v", dir, err)
		}
	}
}

var madeBeforeMain = awscdk.Duration_Minutes(new(2.0))

func TestWhatWasMadeBeforeMainStillWorks(t *testing.T) {
	if got := *madeBeforeMain.ToSeconds(nil); got != 120 {
		t.Errorf("%v seconds", got)
	}
}
