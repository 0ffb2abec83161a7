package embedded

import (
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2"
)

// compactRows gives back the space of deleted rows, which Pebble does by itself
// only as more rows arrive. It pushes deletions down a table at a time, so it
// needs little room. Unless space is urgent, it waits until many rows are dead.
func (s *Store) compactRows(urgent bool, enough func() bool) error {
	const maxSteps = 64
	for step := 0; step < maxSteps && !enough(); step++ {
		levels, err := s.table.db.SSTables(pebble.WithProperties())
		if err != nil {
			return err
		}
		var entries, deletions, most uint64
		var start []byte
		for level, tables := range levels {
			for _, table := range tables {
				entries += table.Properties.NumEntries
				deletions += table.Properties.NumDeletions
				if level < len(levels)-1 && table.Properties.NumDeletions > most {
					most, start = table.Properties.NumDeletions, table.Smallest.UserKey
				}
			}
		}
		if most == 0 || !urgent && deletions < entries/8 {
			return nil
		}
		if err := s.pushDown(start); err != nil {
			return err
		}
	}
	return nil
}

// awaitCompaction holds a checkpoint back while earlier ones are not merged, or
// reads would slow down and the merge outgrow the headroom. Pebble itself never
// makes a finished table wait.
func (s *Store) awaitCompaction() error {
	const maxUnmerged = 8
	levels, err := s.table.db.SSTables()
	if err != nil {
		return err
	}
	var size int64
	for _, table := range levels[0] {
		size += int64(table.Size)
	}
	if len(levels[0]) < maxUnmerged && size < s.sizes.headroom/4 {
		return nil
	}
	return s.pushDown(appendKey(nil, stateKey)) // It is in every checkpoint.
}

// pushDown merges each table that spans the key into the level below.
func (s *Store) pushDown(key []byte) error {
	ctx := s.setbacks.untilNext()
	err := s.table.db.Compact(ctx, key, append(slices.Clone(key), 0), false)
	if errors.Is(err, context.Canceled) {
		return context.Cause(ctx)
	}
	return err
}
