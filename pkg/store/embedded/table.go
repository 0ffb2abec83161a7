package embedded

import (
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"
	"github.com/google/btree"

	"github.com/millrace/millrace/pkg/store"
)

const (
	// rowOverhead is about what a row takes in memory besides its bytes.
	rowOverhead   = 200
	maxCleanBytes = 8 << 20
	maxCleanRow   = 32 << 10
	treeDegree    = 32
)

// table is the rows as they stand: those changed since the last checkpoint, over
// the rest in Pebble. Pebble changes only by checkpoints, and only in rows that
// are dirty, so it is read without the lock.
type table struct {
	db      *pebble.DB
	options *pebble.Options

	mu         sync.Mutex
	dirty      map[store.Key]*entry
	order      *btree.BTreeG[*entry]
	dirtyBytes atomic.Int64
	// clean caches what Pebble holds for a key, be it nothing.
	clean      map[store.Key]store.Row
	cleanBytes int64
	// epoch counts the checkpoints begun.
	epoch uint64
	// loading counts the loads of each key in progress. A row that changes during
	// one stays dirty, so that it overrides what was loaded.
	loading map[store.Key]int
}

// entry is a changed row. One that does not exist hides the row in Pebble.
type entry struct {
	row   store.Row
	epoch uint64
	// unsaved says that no checkpoint has the row, so deleting it leaves no trace.
	unsaved bool
}

// change is a row's next state.
type change struct {
	row store.Row
	// created says that the row is known to be missing until this change.
	created bool
}

func newTable(db *pebble.DB, options *pebble.Options) *table {
	return &table{
		db:      db,
		options: options,
		dirty:   map[store.Key]*entry{},
		order:   btree.NewG(treeDegree, func(a, b *entry) bool { return compareKeys(a.row.Key, b.row.Key) < 0 }),
		loading: map[store.Key]int{},
		clean:   map[store.Key]store.Row{},
	}
}

func memorySize(row store.Row) int64 {
	const counterSize = 32
	return int64(rowOverhead + len(row.Key.Partition) + len(row.Key.Sort) + len(row.Value) + counterSize*len(row.Counters))
}

// set needs the lock.
func (t *table) set(c change) {
	key := c.row.Key
	e, ok := t.dirty[key]
	if ok {
		t.dirtyBytes.Add(memorySize(c.row) - memorySize(e.row))
		e.row, e.epoch = c.row, t.epoch
	} else {
		e = &entry{row: c.row, epoch: t.epoch, unsaved: c.created}
		t.dirty[key] = e
		t.order.ReplaceOrInsert(e)
		t.dirtyBytes.Add(memorySize(c.row))
		if cached, ok := t.clean[key]; ok {
			delete(t.clean, key)
			t.cleanBytes -= memorySize(cached)
		}
	}
	if e.unsaved && !e.row.Exists() {
		t.forget(e)
	}
}

func (t *table) apply(changes []change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range changes {
		t.set(c)
	}
}

func (t *table) forget(e *entry) {
	delete(t.dirty, e.row.Key)
	t.order.Delete(e)
	t.dirtyBytes.Add(-memorySize(e.row))
}

// lookup asks for the row with row.Key.
type lookup struct {
	row store.Row
	err error
	// loaded says that row and err came from Pebble.
	loaded bool
}

func lookupOf(key store.Key) lookup { return lookup{row: store.Row{Key: key}} }

// lockWith takes the lock, with every lookup answered as of that moment.
func (t *table) lockWith(lookups []lookup) {
	for i := range lookups {
		lookups[i].loaded = false
	}
	var loads []*lookup
	for {
		t.mu.Lock()
		done := len(loads)
		for i := range lookups {
			if l := &lookups[i]; !t.answer(l) {
				loads = append(loads, l)
				t.loading[l.row.Key]++
			}
		}
		if done == len(loads) {
			break
		}
		t.mu.Unlock()
		for _, l := range loads[done:] {
			l.row, l.err = t.load(l.row.Key)
			l.loaded = true
		}
	}
	for _, l := range loads {
		key := l.row.Key
		if t.loading[key]--; t.loading[key] == 0 {
			delete(t.loading, key)
		}
		if l.loaded && l.err == nil {
			t.cache(l.row)
		}
	}
}

// answer reports false if the row must be loaded.
func (t *table) answer(l *lookup) bool {
	if e, ok := t.dirty[l.row.Key]; ok {
		*l = lookup{row: e.row}
		return true
	}
	if l.loaded {
		return true
	}
	row, ok := t.clean[l.row.Key]
	if ok {
		*l = lookup{row: row}
	}
	return ok
}

func (t *table) cache(row store.Row) {
	size := memorySize(row)
	if size > maxCleanRow {
		return
	}
	if t.cleanBytes > maxCleanBytes {
		clear(t.clean) // Hot rows are back after one load each.
		t.cleanBytes = 0
	}
	t.clean[row.Key] = row
	t.cleanBytes += size
}

func (t *table) load(key store.Key) (store.Row, error) {
	encoded, closer, err := t.db.Get(appendKey(make([]byte, 0, len(key.Partition)+1+len(key.Sort)), key))
	if errors.Is(err, pebble.ErrNotFound) {
		return store.Row{Key: key}, nil
	}
	if err != nil {
		return store.Row{Key: key}, pebbleError(err, "row %q", key)
	}
	defer closer.Close()
	row, err := parseBody(key, encoded)
	row.Key = key
	return row, err
}

func (t *table) look(lookups []lookup) {
	t.lockWith(lookups)
	t.mu.Unlock()
}

func (t *table) get(key store.Key) (store.Row, error) {
	lookups := []lookup{lookupOf(key)}
	t.look(lookups)
	return lookups[0].row, lookups[0].err
}

// beginCheckpoint returns the dirty rows in order. They stay dirty until
// endCheckpoint, so a checkpoint that fails has nothing to undo.
func (t *table) beginCheckpoint() []store.Row {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.epoch++
	rows := make([]store.Row, 0, len(t.dirty))
	t.order.Ascend(func(e *entry) bool {
		rows, e.unsaved = append(rows, e.row), false
		return true
	})
	return rows
}

// endCheckpoint forgets the rows that Pebble now has and that have not changed again.
func (t *table) endCheckpoint(rows []store.Row) {
	const rowsPerLock = 512
	for some := range slices.Chunk(rows, rowsPerLock) {
		t.mu.Lock()
		for _, row := range some {
			if e := t.dirty[row.Key]; e.epoch < t.epoch && t.loading[row.Key] == 0 {
				t.forget(e)
			}
		}
		t.mu.Unlock()
	}
}
