package embedded

import (
	"time"

	"github.com/millrace/millrace/pkg/store"
)

// expiryKey lists a row under the second in which it expires. Checkpoints write
// these entries, so they cost a commit nothing. One whose row has changed since
// is dropped when its time comes.
func expiryKey(row store.Row) store.Key {
	return store.Key{Partition: expiryPartition, Sort: formatSecond(row.Expires) + string(appendKey(nil, row.Key))}
}

func formatSecond(t time.Time) string { return formatNumber(uint64(max(t.Unix(), 0))) }

// expire removes the checkpointed rows that expired before now. It reads no others.
func (s *Store) expire(now time.Time) error {
	const rowsPerCommit = 1000
	due := store.Range{Partition: expiryPartition, Through: formatSecond(now), Limit: rowsPerCommit}
	return s.table.eachPage(due, func(entries []store.Row) error {
		if err := s.interrupted(s.life); err != nil {
			return err
		}
		if err := s.keepPace(); err != nil {
			return err
		}
		return s.expireEntries(entries, now)
	})
}

func (s *Store) expireEntries(entries []store.Row, now time.Time) error {
	lookups := make([]lookup, len(entries))
	for i, entry := range entries {
		lookups[i] = lookupOf(parseKey(entry.Key.Sort[min(numberWidth, len(entry.Key.Sort)):]))
	}
	s.table.lockWith(lookups)
	g := s.gathering
	for i, found := range lookups {
		row := found.row
		if found.err != nil || s.pending[row.Key] != nil {
			continue // The entry stays for a later pass.
		}
		g.changes = append(g.changes, change{row: store.Row{Key: entries[i].Key}})
		if row.Exists() && !row.Expires.IsZero() && row.Expires.Unix() < now.Unix() {
			g.changes = append(g.changes, change{row: store.Row{Key: row.Key}})
			s.pending[row.Key] = g
		}
	}
	s.table.mu.Unlock()
	return s.confirm(g)
}
