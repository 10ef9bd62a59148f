package mcpaws

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/mcpfamily/mcpfamily/internal/shared/deployenv"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/lambdaenv"
	"github.com/mcpfamily/mcpfamily/mcpaws/internal/localfiles"
	"github.com/mcpfamily/mcpfamily/mcpbroker"
)

// localConfig stands in for AWS under "mcproutes serve", whose processes share a folder.
func localConfig(dir string, hasConnections bool) (mcpbroker.Config, error) {
	if err := lambdaenv.RefuseLocalDir(deployenv.BrokerLocalDir); err != nil {
		return mcpbroker.Config{}, err
	}
	keys := func(context.Context) (string, error) {
		text, err := os.ReadFile(filepath.Join(dir, deployenv.BrokerLocalKeyFile))
		return string(text), err
	}
	return mcpbroker.Config{Store: folderStore{localfiles.Table(dir)}, Keys: keys, Connections: hasConnections}, nil
}

// A folderStore has one file for each row.
type folderStore struct{ table localfiles.Table }

// A placedRow is a file's content.
type placedRow struct {
	mcpbroker.Row
	mcpbroker.Place
}

func (s folderStore) Get(_ context.Context, keys ...string) ([]mcpbroker.Row, error) {
	rows := make([]mcpbroker.Row, len(keys))
	for i, key := range keys {
		if err := s.table.Read(key, &rows[i]); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (s folderStore) Put(ctx context.Context, key string, row mcpbroker.Row) error {
	return s.PutAt(ctx, key, row, mcpbroker.Place{})
}

func (s folderStore) PutAt(_ context.Context, key string, row mcpbroker.Row, place mcpbroker.Place) error {
	var stored placedRow
	return s.table.Update(key, &stored, func() error {
		if stored.Version != row.Version-1 {
			return mcpbroker.ErrConflict
		}
		stored = placedRow{row, place}
		return nil
	})
}

func (s folderStore) List(_ context.Context, list, first, last string, limit int) (positions []string, err error) {
	for _, key := range s.table.Keys() {
		var stored placedRow
		if err := s.table.Read(key, &stored); err != nil {
			return nil, err
		}
		if stored.List == list && first <= stored.Position && stored.Position <= last {
			positions = append(positions, stored.Position)
		}
	}
	slices.Sort(positions)
	return positions[:min(limit, len(positions))], nil
}
