// Package meter counts what a caller asks of a store, and what AWS would bill for it.
package meter

import (
	"context"
	"sync"

	"github.com/millrace/millrace/pkg/store"
)

const (
	readUnitSize  = 4 << 10
	writeUnitSize = 1 << 10
)

// Counts is the use of a store since the last reset.
type Counts struct {
	// RoundTrips counts calls of the seam, whether or not they overlap.
	RoundTrips int64
	// RowWrites counts adds and the writes of commits, checks and failed ones included.
	RowWrites int64
	// RowsRead counts the keys asked for and the rows of pages.
	RowsRead int64
	// ReadUnits and WriteUnits are DynamoDB's, for strongly consistent reads.
	ReadUnits, WriteUnits int64
	// RowBytesRead and RowBytesWritten total store.RowSize.
	RowBytesRead, RowBytesWritten int64

	// BlobDeletes counts names; the others count calls.
	BlobPuts, BlobGets, BlobDeletes, BlobLists int64
	BlobBytesPut, BlobBytesGot                 int64

	// LargestRow is the size of the largest row written, and LargestRowKey its key.
	LargestRow    int
	LargestRowKey store.Key
}

// Store passes calls on to another store and counts them. It is safe for concurrent use.
//
// DynamoDB bills a write by the larger of the row before and after. To know the
// former, Store remembers the size of each row over 1 KB that passes through it.
type Store struct {
	inner store.Store

	mu     sync.Mutex
	counts Counts
	large  map[store.Key]int
}

var _ store.Store = (*Store)(nil)

// Wrap returns a store that meters inner.
func Wrap(inner store.Store) *Store {
	return &Store{inner: inner, large: map[store.Key]int{}}
}

// Counts returns the use since the last reset.
func (s *Store) Counts() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.counts
}

// Reset returns the counts and starts them again from zero.
func (s *Store) Reset() Counts {
	s.mu.Lock()
	defer s.mu.Unlock()
	counts := s.counts
	s.counts = Counts{}
	return counts
}

// roundTrip counts one call, and whatever tally adds under the lock.
func (s *Store) roundTrip(tally func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.counts.RoundTrips++
	tally()
}

// units rounds up, and bills one unit even for nothing.
func units(size, unitSize int) int64 { return int64(max(1, (size+unitSize-1)/unitSize)) }

// observe returns the size of a row as it now stands, and remembers a large one.
func (s *Store) observe(row store.Row) int {
	size := 0
	if row.Exists() {
		size = store.RowSize(row)
	}
	if size > writeUnitSize {
		s.large[row.Key] = size
	} else {
		delete(s.large, row.Key)
	}
	return size
}

func (s *Store) wrote(row store.Row) {
	size := s.observe(row)
	s.counts.RowBytesWritten += int64(size)
	if size > s.counts.LargestRow {
		s.counts.LargestRow, s.counts.LargestRowKey = size, row.Key
	}
}

// Read implements store.Rows. Each key is rounded up alone, and a page as a whole.
func (s *Store) Read(ctx context.Context, query store.Query) (store.Result, error) {
	result, err := s.inner.Read(ctx, query)
	s.roundTrip(func() {
		for i := range result.Rows {
			s.billRead(result.Rows[i : i+1])
		}
		for _, page := range result.Pages {
			s.billRead(page.Rows)
		}
	})
	return result, err
}

func (s *Store) billRead(rows []store.Row) {
	size := 0
	for _, row := range rows {
		size += s.observe(row)
	}
	s.counts.RowsRead += int64(len(rows))
	s.counts.RowBytesRead += int64(size)
	s.counts.ReadUnits += units(size, readUnitSize)
}

// billed reports whether a write with this outcome costs units: a failed condition does.
func billed(outcome error) bool { return store.IsCondition(outcome) || !store.Refused(outcome) }

// Add implements store.Rows.
func (s *Store) Add(ctx context.Context, add store.Add) (store.Row, error) {
	row, err := s.inner.Add(ctx, add)
	s.roundTrip(func() {
		s.counts.RowWrites++
		size := s.large[add.Key]
		if err == nil {
			size = max(size, store.RowSize(row))
			s.wrote(row)
		}
		if billed(err) {
			s.counts.WriteUnits += units(size, writeUnitSize)
		}
	})
	return row, err
}

// Write implements store.Rows. A transaction is billed double.
func (s *Store) Write(ctx context.Context, commits ...store.Commit) []error {
	outcomes := s.inner.Write(ctx, commits...)
	s.roundTrip(func() {
		for i, commit := range commits {
			s.billCommit(commit, outcomes[i])
		}
	})
	return outcomes
}

func (s *Store) billCommit(commit store.Commit, outcome error) {
	s.counts.RowWrites += int64(len(commit))
	if !billed(outcome) {
		return
	}
	factor := int64(min(len(commit), 2))
	for _, write := range commit {
		size := s.large[write.Row.Key]
		if write.Action == store.Put {
			size = max(size, store.RowSize(write.Row))
		}
		s.counts.WriteUnits += factor * units(size, writeUnitSize)
		switch {
		case outcome != nil:
		case write.Action == store.Put:
			s.wrote(write.Row)
		case write.Action == store.Delete:
			delete(s.large, write.Row.Key)
		}
	}
}

// PutBlob implements store.Blobs.
func (s *Store) PutBlob(ctx context.Context, name string, parts ...[]byte) error {
	s.roundTrip(func() {
		s.counts.BlobPuts++
		for _, part := range parts {
			s.counts.BlobBytesPut += int64(len(part))
		}
	})
	return s.inner.PutBlob(ctx, name, parts...)
}

// GetBlob implements store.Blobs.
func (s *Store) GetBlob(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	data, err := s.inner.GetBlob(ctx, name, offset, length)
	s.roundTrip(func() {
		s.counts.BlobGets++
		s.counts.BlobBytesGot += int64(len(data))
	})
	return data, err
}

// DeleteBlobs implements store.Blobs.
func (s *Store) DeleteBlobs(ctx context.Context, names ...string) error {
	s.roundTrip(func() { s.counts.BlobDeletes += int64(len(names)) })
	return s.inner.DeleteBlobs(ctx, names...)
}

// ListBlobs implements store.Blobs.
func (s *Store) ListBlobs(ctx context.Context, prefix, after string, limit int) ([]store.BlobInfo, error) {
	s.roundTrip(func() { s.counts.BlobLists++ })
	return s.inner.ListBlobs(ctx, prefix, after, limit)
}
