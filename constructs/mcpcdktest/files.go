package mcpcdktest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/natefinch/atomic"
)

var unsafeInFileName = regexp.MustCompile(`[^\w-]`)

// snapshotPath gives subtests folders. Escaping, not replacing, keeps two names
// from sharing a file, and keeps any name inside testdata.
func snapshotPath(testName, stackPath string) string {
	escape := func(name string) string {
		return unsafeInFileName.ReplaceAllStringFunc(name, func(char string) string { return fmt.Sprintf("%%%02X", char) })
	}
	parts := []string{"testdata", "snapshots"}
	for part := range strings.SplitSeq(testName, "/") {
		parts = append(parts, escape(part))
	}
	return filepath.Join(parts...) + "." + escape(stackPath)
}

// updateCommand is quoted for a POSIX shell, and runs only the named test.
func updateCommand(testName string) string {
	pattern := "^" + strings.ReplaceAll(regexp.QuoteMeta(testName), "/", "$/^") + "$"
	return fmt.Sprintf("%s=1 go test ./... -run '%s'", updateVariable, strings.ReplaceAll(pattern, "'", `'\''`))
}

// claimed has the content that running tests expect of each snapshot file.
var claimed sync.Map

// claim stops two stacks of one test from overwriting each other's snapshot.
func claim(t testing.TB, path string, content []byte) error {
	earlier, taken := claimed.LoadOrStore(path, string(content))
	if !taken {
		t.Cleanup(func() { claimed.Delete(path) })
	} else if earlier != string(content) {
		return fmt.Errorf("mcpcdktest: this test has two different stacks for %s; give them different IDs, or a subtest each",
			path)
	}
	return nil
}

func writeSnapshot(path string, content []byte) error {
	existing, readErr := os.ReadFile(path)
	if readErr == nil && bytes.Equal(existing, content) {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		err = atomic.WriteFile(path, bytes.NewReader(content))
	}
	// A new file has its temporary file's private mode.
	if err == nil && readErr != nil {
		err = os.Chmod(path, 0o644)
	}
	if err != nil {
		return fmt.Errorf("mcpcdktest: writing the snapshot: %w", err)
	}
	return nil
}
