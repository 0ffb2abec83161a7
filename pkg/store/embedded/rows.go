package embedded

import (
	"context"
	"slices"

	"github.com/millrace/millrace/pkg/store"
)

// Read implements store.Rows. It first waits for commits in progress on the rows it asks for.
func (s *Store) Read(ctx context.Context, query store.Query) (store.Result, error) {
	if err := store.CheckQuery(query); err != nil {
		return store.Result{}, err
	}
	if err := s.enter(ctx); err != nil {
		return store.Result{}, err
	}
	defer s.leave()

	lookups := make([]lookup, len(query.Keys))
	for i, key := range query.Keys {
		lookups[i] = lookupOf(key)
	}
	s.table.lockWith(lookups)
	busy := s.lastGroupIn(query)
	s.table.mu.Unlock()
	if busy != nil {
		if err := busy.wait(ctx); err != nil {
			return store.Result{}, err
		}
		s.table.look(lookups)
	}

	result := store.Result{Rows: make([]store.Row, len(lookups)), Pages: make([]store.Page, len(query.Ranges))}
	for i := range lookups {
		if lookups[i].err != nil {
			return store.Result{}, lookups[i].err
		}
		result.Rows[i] = lookups[i].row
	}
	for i, wanted := range query.Ranges {
		var err error
		if result.Pages[i], err = s.table.page(wanted); err != nil {
			return store.Result{}, err
		}
	}
	return result, nil
}

// lastGroupIn returns the last group that writes a row of the query, or nil. It needs the table's lock.
func (s *Store) lastGroupIn(query store.Query) (last *group) {
	if len(s.pending) == 0 {
		return nil
	}
	for _, key := range query.Keys {
		if g := s.pending[key]; g != nil && last != s.gathering {
			last = g
		}
	}
	if len(query.Ranges) == 0 {
		return last
	}
	for key, g := range s.pending {
		if last != s.gathering && slices.ContainsFunc(query.Ranges, func(wanted store.Range) bool { return inRange(key, wanted) }) {
			last = g
		}
	}
	return last
}

// Add implements store.Rows. The change reaches the disk with the next commit.
func (s *Store) Add(ctx context.Context, add store.Add) (store.Row, error) {
	if err := store.CheckAdd(add); err != nil {
		return store.Row{}, err
	}
	if err := s.enter(ctx); err != nil {
		return store.Row{}, err
	}
	defer s.leave()

	lookups := []lookup{lookupOf(add.Key)}
	if err := s.lockSettled(ctx, lookups, func() *group { return s.pending[add.Key] }); err != nil {
		return store.Row{}, err
	}
	defer s.table.mu.Unlock()
	if lookups[0].err != nil {
		return store.Row{}, lookups[0].err
	}
	row, err := add.Applied(lookups[0].row)
	if err != nil {
		return store.Row{}, err
	}
	s.table.set(change{row: row})
	s.added[row.Key] = row
	return row, nil
}

// lockSettled is table.lockWith at a moment when obstacle finds no commit in
// progress. If it fails it does not hold the lock.
func (s *Store) lockSettled(ctx context.Context, lookups []lookup, obstacle func() *group) error {
	for {
		s.table.lockWith(lookups)
		busy, failure := obstacle(), s.health.err()
		if busy == nil && failure == nil {
			return nil
		}
		s.table.mu.Unlock()
		if failure != nil {
			return failure
		}
		if err := busy.wait(ctx); err != nil {
			return err
		}
	}
}
