// Package localfiles stands in for a table under "mcproutes serve", whose processes share a folder.
package localfiles

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/natefinch/atomic"
)

// A Table is a folder with one JSON file for each key.
type Table string

const suffix = ".json"

func (t Table) path(key string) string { return filepath.Join(string(t), url.QueryEscape(key)+suffix) }

// Read leaves value as it is if the key has none.
func (t Table) Read(key string, value any) error {
	data, err := os.ReadFile(t.path(key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(data, value)
}

// Update reads a value, calls change, and writes the value unless that fails. No other
// process comes between.
func (t Table) Update(key string, value any, change func() error) error {
	lock := flock.New(filepath.Join(string(t), "lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }() // the system releases it at the latest

	if err := t.Read(key, value); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return atomic.WriteFile(t.path(key), bytes.NewReader(data))
}

// Keys lists every key. Reading them all is good enough for one developer.
func (t Table) Keys() (keys []string) {
	names, _ := fs.Glob(os.DirFS(string(t)), "*"+suffix) // the pattern is well formed
	for _, name := range names {
		key, _ := url.QueryUnescape(strings.TrimSuffix(name, suffix)) // path has escaped it
		keys = append(keys, key)
	}
	return keys
}
