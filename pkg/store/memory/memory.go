// Package memory is the store for tests and simulations. It starts no goroutine
// and reads no clock, so the same calls always give the same results.
package memory

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/millrace/millrace/pkg/store"
)

const treeDegree = 16

// Store keeps rows and blobs in memory, within the limits of the seam.
type Store struct {
	mu    sync.RWMutex
	rows  *btree.BTreeG[entry]
	blobs *btree.BTreeG[blob]
}

var _ store.Store = (*Store)(nil)

// entry keeps the tree's nodes small, and a search free of allocation.
type entry struct {
	key store.Key
	row *store.Row
}

// New returns an empty store.
func New() *Store {
	return &Store{
		rows: btree.NewG(treeDegree, func(a, b entry) bool {
			if a.key.Partition != b.key.Partition {
				return a.key.Partition < b.key.Partition
			}
			return a.key.Sort < b.key.Sort
		}),
		blobs: btree.NewG(treeDegree, func(a, b blob) bool { return a.name < b.name }),
	}
}

// Read implements store.Rows.
func (s *Store) Read(ctx context.Context, query store.Query) (store.Result, error) {
	if err := ctx.Err(); err != nil {
		return store.Result{}, err
	}
	if err := store.CheckQuery(query); err != nil {
		return store.Result{}, err
	}
	result := store.Result{Rows: make([]store.Row, len(query.Keys)), Pages: make([]store.Page, len(query.Ranges))}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for i, key := range query.Keys {
		result.Rows[i] = s.row(key)
	}
	for i, wanted := range query.Ranges {
		result.Pages[i] = s.page(wanted)
	}
	return result, nil
}

func (s *Store) row(key store.Key) store.Row {
	if found, ok := s.rows.Get(entry{key: key}); ok {
		return *found.row
	}
	return store.Row{Key: key}
}

// page ends as DynamoDB's does: a full page has a Next even if no row follows.
func (s *Store) page(wanted store.Range) store.Page {
	var page store.Page
	size := 0
	s.rows.AscendGreaterOrEqual(entry{key: store.Key{Partition: wanted.Partition, Sort: wanted.After}}, func(e entry) bool {
		if e.key.Partition != wanted.Partition || wanted.Through != "" && e.key.Sort > wanted.Through {
			return false
		}
		if e.key.Sort == wanted.After {
			return true
		}
		page.Rows = append(page.Rows, *e.row)
		size += store.RowSize(*e.row)
		if len(page.Rows) == wanted.Limit || size >= store.MaxPageSize {
			page.Next = e.key.Sort
		}
		return page.Next == ""
	})
	return page
}

// Add implements store.Rows.
func (s *Store) Add(ctx context.Context, add store.Add) (store.Row, error) {
	if err := ctx.Err(); err != nil {
		return store.Row{}, err
	}
	if err := store.CheckAdd(add); err != nil {
		return store.Row{}, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	row, err := add.Applied(s.row(add.Key))
	if err != nil {
		return store.Row{}, err
	}
	s.put(row)
	return row, nil
}

// Write implements store.Rows.
func (s *Store) Write(ctx context.Context, commits ...store.Commit) []error {
	if err := ctx.Err(); err != nil {
		return slices.Repeat([]error{err}, len(commits))
	}
	outcomes := make([]error, len(commits))
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, commit := range commits {
		outcomes[i] = s.commit(commit)
	}
	return outcomes
}

func (s *Store) commit(commit store.Commit) error {
	if err := store.CheckCommit(commit); err != nil {
		return err
	}
	for i, write := range commit {
		if !write.If.Always() && !write.If.Holds(s.row(write.Row.Key)) {
			return &store.ConditionError{Index: i}
		}
	}
	for _, write := range commit {
		switch write.Action {
		case store.Put:
			s.put(write.Row.Stored())
		case store.Delete:
			s.rows.Delete(entry{key: write.Row.Key})
		case store.Check:
		}
	}
	return nil
}

func (s *Store) put(row store.Row) { s.rows.ReplaceOrInsert(entry{key: row.Key, row: &row}) }

// Rows returns every row, in key order.
func (s *Store) Rows() []store.Row {
	s.mu.RLock()
	defer s.mu.RUnlock()
	rows := make([]store.Row, 0, s.rows.Len())
	s.rows.Ascend(func(e entry) bool {
		rows = append(rows, *e.row)
		return true
	})
	return rows
}

// Expire removes the rows that expired before now, as other stores do unasked.
// It visits every row.
func (s *Store) Expire(now time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var expired []entry
	s.rows.Ascend(func(e entry) bool {
		if !e.row.Expires.IsZero() && e.row.Expires.Unix() < now.Unix() {
			expired = append(expired, e)
		}
		return true
	})
	for _, e := range expired {
		s.rows.Delete(e)
	}
}
