package mcpcdktest

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
)

// A run holds a lock in its scratch folder, which the system releases however the
// process ends. A process ID would not do: containers may share the folder.
const (
	scratchPrefix = "mcpcdktest"
	lockName      = "lock"
	// lockedName is made once the lock is held, so that a new folder is not taken for an abandoned one.
	lockedName = "locked"
)

func newScratch(parent string) (dir string, remove func(), err error) {
	if dir, err = os.MkdirTemp(parent, scratchPrefix); err != nil {
		return "", nil, err
	}
	lock := flock.New(filepath.Join(dir, lockName))
	// On a file system with no locks, the folder is just never taken for abandoned.
	if lock.Lock() == nil {
		_ = os.WriteFile(filepath.Join(dir, lockedName), nil, 0o600)
	}
	return dir, func() {
		_ = lock.Unlock()
		_ = os.RemoveAll(dir) // at worst the system clears it later
	}, nil
}

// removeAbandoned removes the scratch folders of runs that have ended.
func removeAbandoned(parent string) {
	entries, _ := os.ReadDir(parent) // if it cannot be read, there is nothing to do
	for _, entry := range entries {
		dir := filepath.Join(parent, entry.Name())
		if !entry.IsDir() || !strings.HasPrefix(entry.Name(), scratchPrefix) {
			continue
		}
		if _, err := os.Stat(filepath.Join(dir, lockedName)); err != nil {
			continue
		}
		lock := flock.New(filepath.Join(dir, lockName))
		if abandoned, _ := lock.TryLock(); abandoned {
			_ = lock.Unlock()
			_ = os.RemoveAll(dir)
		}
	}
}
