package embedded

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2/objstorage/objstorageprovider"
	"github.com/cockroachdb/pebble/v2/sstable"

	"github.com/millrace/millrace/pkg/store"
)

const (
	// A checkpoint is due once the journal has grown by packsPerCheckpoint, or the
	// dirty rows would fill half a pack. Writers wait if it falls maxLag behind.
	packsPerCheckpoint = 8
	maxLag             = 4
)

var stateKey = store.Key{Partition: statePartition, Sort: "checkpoint"}

// checkpointState is saved with the rows of a checkpoint.
type checkpointState struct {
	// from is where replay begins.
	from position
	salt uint64
}

func (c checkpointState) row() store.Row {
	return store.Row{Key: stateKey, Version: 1, Value: binary.LittleEndian.AppendUint64(appendPosition(nil, c.from), c.salt)}
}

func (s *Store) loadState() (state checkpointState, found bool, err error) {
	row, err := s.table.load(stateKey)
	if err != nil || !row.Exists() {
		return state, false, err
	}
	if len(row.Value) != 24 {
		return state, false, damagedf("the checkpoint in %s cannot be decoded", s.dir.join(rowsName))
	}
	return checkpointState{from: parsePosition(row.Value), salt: binary.LittleEndian.Uint64(row.Value[16:])}, true, nil
}

// lag is how many checkpoints' worth of changes are waiting.
func (s *Store) lag() int64 {
	return max(s.table.dirtyBytes.Load()/(s.sizes.pack/2),
		(s.journal.length.Load()-s.checkpointed.Load())/(packsPerCheckpoint*s.sizes.pack))
}

// keepPace comes before a write. On a full disk it keeps the journal short, as
// that lives off the reserve, and lets draining go on even if no checkpoint fits.
func (s *Store) keepPace() error {
	if !s.space.tight.Load() {
		if err := s.keepUp(); !errors.Is(err, store.ErrFull) {
			return err
		}
	}
	length, last := s.journal.length.Load(), s.attempted.Load()
	if length-last > s.space.floor() && s.attempted.CompareAndSwap(last, length) {
		s.report("checkpoint", s.sealAndCheckpoint())
	}
	return nil
}

// keepUp bounds memory and replay time, by making the caller wait for a checkpoint that is far behind.
func (s *Store) keepUp() error {
	lag := s.lag()
	if lag >= maxLag {
		return s.checkpointIf(func() bool { return s.lag() >= maxLag })
	}
	if lag > 0 {
		s.nudge()
	}
	return nil
}

// sealAndCheckpoint leaves the journal with nothing but blobs to keep.
func (s *Store) sealAndCheckpoint() error {
	s.table.mu.Lock()
	g := s.gathering
	s.table.mu.Unlock()
	if err := s.confirm(g); err != nil {
		return err
	}
	if err := s.journal.seal(); err != nil {
		return err
	}
	return s.checkpointIf(s.changed)
}

// changed reports whether a checkpoint would save a row or free a pack.
func (s *Store) changed() bool {
	head := s.journal.position()
	s.packs.mu.Lock()
	defer s.packs.mu.Unlock()
	return s.table.dirtyBytes.Load() > 0 || s.journal.length.Load() > s.checkpointed.Load() || s.packs.replayFrom < head.pack
}

func (s *Store) checkpoint() error { return s.checkpointIf(func() bool { return true }) }

// checkpointIf moves the dirty rows into Pebble, if that is needed once no other checkpoint runs.
func (s *Store) checkpointIf(needed func() bool) error {
	s.checkpointing.Lock()
	defer s.checkpointing.Unlock()
	if !needed() {
		return nil
	}
	if !s.space.tight.Load() {
		_ = s.awaitCompaction() // Pebble reports its failures, and checkpoints must go on despite them.
	}
	// With these two held, the table has every record in the journal.
	s.turn <- struct{}{}
	s.blobChanges.Lock()
	state, length := checkpointState{from: s.journal.position(), salt: s.journal.salt}, s.journal.length.Load()
	rows := s.table.beginCheckpoint()
	s.blobChanges.Unlock()
	<-s.turn
	s.attempted.Store(length)

	if err := s.journal.sync(); err != nil {
		return err
	}
	err := s.saveRows(rows, state)
	if noSpace(err) && s.health.err() == nil {
		s.space.ranOut()
		if err = s.packs.dropSpares(); err == nil {
			err = s.saveRows(rows, state)
		}
	}
	if failure := s.health.err(); failure != nil {
		return failure
	}
	if err != nil {
		return fullError(err)
	}
	s.table.endCheckpoint(rows)
	s.packs.checkpointedAt(state.from.pack)
	s.checkpointed.Store(length)
	return s.retireDeadPacks()
}

// saveRows gives Pebble a finished table, which it takes atomically. Unlike a
// write through Pebble's own log, this returns disk errors instead of panicking.
func (s *Store) saveRows(rows []store.Row, state checkpointState) error {
	path := s.dir.join(checkpointName)
	file, err := s.dir.fs.Create(path, anyCategory)
	if err != nil {
		return err
	}
	out := sstable.NewWriter(objstorageprovider.NewFileWritable(file), s.table.options.MakeWriterOptions(0, s.table.db.TableFormat()))
	split := indexFrom(rows, stateKey)
	// Every expiry entry that is dirty is a deletion, and sorts after all other rows.
	expiries := indexFrom(rows, store.Key{Partition: expiryPartition})
	err = writeRows(out, rows[:split], []store.Row{state.row()}, rows[split:expiries], expiryEntries(rows[split:expiries], rows[expiries:]))
	if err = errors.Join(err, out.Close()); err == nil {
		err = s.table.db.Ingest(context.Background(), []string{path})
	}
	return errors.Join(err, s.dir.remove(checkpointName))
}

// indexFrom finds where the key belongs among sorted rows.
func indexFrom(rows []store.Row, key store.Key) int {
	i, _ := slices.BinarySearchFunc(rows, key, func(row store.Row, key store.Key) int { return compareKeys(row.Key, key) })
	return i
}

func writeRows(out *sstable.Writer, runs ...[]store.Row) (err error) {
	var key, body []byte
	for _, run := range runs {
		for _, row := range run {
			if key = appendKey(key[:0], row.Key); row.Exists() {
				body = appendBody(body[:0], row)
				err = out.Set(key, body)
			} else {
				err = out.Delete(key)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// expiryEntries returns, in order, the entries for those rows that expire and
// the deletions that they do not supersede.
func expiryEntries(rows, deletions []store.Row) (entries []store.Row) {
	for _, row := range rows {
		if row.Exists() && !row.Expires.IsZero() {
			entries = append(entries, store.Row{Key: expiryKey(row), Version: 1})
		}
	}
	entries = append(entries, deletions...)
	slices.SortFunc(entries, func(a, b store.Row) int {
		return cmp.Or(compareKeys(a.Key, b.Key), cmp.Compare(b.Version, a.Version))
	})
	return slices.CompactFunc(entries, func(a, b store.Row) bool { return a.Key == b.Key })
}
