package cursor

import (
	"cmp"
	"iter"
	"slices"
	"sort"

	"github.com/millrace/millrace/pkg/record"
)

const (
	buckets = 32
	// takenBlock is the stretch of offsets whose taken ranges share a bucket.
	takenBlock = 4096
)

// table is the part of a cursor that can grow large: the blocked keys, and the
// offsets taken out of turn. Its buckets are shared with a cache and copied before
// the first change, so an edit costs, and writes, only what it touches.
type table struct {
	buckets [buckets]*bucket
	// dirty has a bit for each bucket that this table has copied.
	dirty uint32
}

type bucket struct {
	points []point
	taken  []stretch
}

// point is all that a blocked key costs, however many messages wait behind it.
type point struct {
	lane    record.Lane
	key     uint64
	backlog backlog
	// pins are the key's parked messages, in order. Each blocks all after it.
	pins []pin
}

// backlog is the key's messages from one offset to another that are not taken.
type backlog struct {
	open bool
	from Mark
	last int64
	// count is exact unless a filter has changed meanwhile.
	count int64
}

type pin struct {
	offset int64
	// due marks a message that waits only for the pins before it.
	due         bool
	correlation uint64
}

// stretch is offsets that the frontier or a backlog must pass over.
type stretch struct {
	lane       record.Lane
	first, end int64
}

func (t *table) own(number int) *bucket {
	if t.dirty&(1<<number) == 0 {
		copied := &bucket{}
		if shared := t.buckets[number]; shared != nil {
			copied.points, copied.taken = slices.Clone(shared.points), slices.Clone(shared.taken)
			for i := range copied.points {
				copied.points[i].pins = slices.Clone(copied.points[i].pins)
			}
		}
		t.buckets[number], t.dirty = copied, t.dirty|1<<number
	}
	return t.buckets[number]
}

func (b *bucket) search(id record.Lane, key uint64) (int, bool) {
	i := sort.Search(len(b.points), func(i int) bool {
		return b.points[i].key > key || b.points[i].key == key && b.points[i].lane >= id
	})
	return i, i < len(b.points) && b.points[i].key == key && b.points[i].lane == id
}

// point returns a key's point, which must not be changed, or nil.
func (t *table) point(id record.Lane, key uint64) *point {
	if b := t.buckets[key%buckets]; b != nil && key != 0 {
		if i, found := b.search(id, key); found {
			return &b.points[i]
		}
	}
	return nil
}

func (t *table) backlog(id record.Lane, key uint64) backlog {
	if p := t.point(id, key); p != nil {
		return p.backlog
	}
	return backlog{}
}

// pinned reports whether a parked message of the key comes before offset.
func (t *table) pinned(id record.Lane, key uint64, offset int64) bool {
	p := t.point(id, key)
	return p != nil && len(p.pins) > 0 && p.pins[0].offset < offset
}

// update changes a key's point, which exists only while it has something to say.
func (c *Cursor) update(id record.Lane, key uint64, change func(*point)) {
	b := c.table.own(int(key % buckets))
	i, found := b.search(id, key)
	if !found {
		b.points = slices.Insert(b.points, i, point{lane: id, key: key})
	}
	change(&b.points[i])
	if !b.points[i].backlog.open && len(b.points[i].pins) == 0 {
		b.points = slices.Delete(b.points, i, i+1)
	}
	c.changed = true
}

func (p *point) pinAt(offset int64) (int, bool) {
	return slices.BinarySearchFunc(p.pins, offset, func(p pin, offset int64) int { return cmp.Compare(p.offset, offset) })
}

func (t *table) points() iter.Seq[*point] {
	return func(yield func(*point) bool) {
		for _, b := range t.buckets {
			for i := 0; b != nil && i < len(b.points); i++ {
				if !yield(&b.points[i]) {
					return
				}
			}
		}
	}
}

func (t *table) size() (points, stretches int) {
	for _, b := range t.buckets {
		if b != nil {
			points, stretches = points+len(b.points), stretches+len(b.taken)
		}
	}
	return points, stretches
}

func takenBucket(offset int64) int { return int(offset / takenBlock % buckets) }

// after is the index of the first stretch that ends after offset.
func (b *bucket) after(id record.Lane, offset int64) int {
	return sort.Search(len(b.taken), func(i int) bool {
		return b.taken[i].lane > id || b.taken[i].lane == id && b.taken[i].end > offset
	})
}

// takenUntil returns the end of the taken stretch that holds offset, or else offset.
func (t *table) takenUntil(id record.Lane, offset int64) int64 {
	if b := t.buckets[takenBucket(offset)]; b != nil && len(b.taken) > 0 {
		if i := b.after(id, offset); i < len(b.taken) && b.taken[i].lane == id && b.taken[i].first <= offset {
			return b.taken[i].end
		}
	}
	return offset
}

func (t *table) isTaken(id record.Lane, offset int64) bool { return t.takenUntil(id, offset) > offset }

// take marks an offset that is not yet taken.
func (t *table) take(id record.Lane, offset int64) {
	b := t.own(takenBucket(offset))
	i, added := b.after(id, offset), stretch{id, offset, offset + 1}
	from, to := i, i
	if i > 0 && b.taken[i-1].lane == id && b.taken[i-1].end == offset {
		added.first, from = b.taken[i-1].first, i-1
	}
	if i < len(b.taken) && b.taken[i].lane == id && b.taken[i].first == offset+1 {
		added.end, to = b.taken[i].end, i+1
	}
	b.taken = slices.Replace(b.taken, from, to, added)
}

// takenFrom counts a lane's taken offsets from the given one on.
func (t *table) takenFrom(id record.Lane, offset int64) (count int64) {
	for _, b := range t.buckets {
		for i := 0; b != nil && i < len(b.taken); i++ {
			if s := b.taken[i]; s.lane == id {
				count += max(s.end-max(s.first, offset), 0)
			}
		}
	}
	return count
}

// scanStart is the lowest offset of a lane that the log will be scanned from.
func (c *Cursor) scanStart(l *lane) Mark {
	start := l.next
	for p := range c.table.points() {
		if p.lane == l.id && p.backlog.open && p.backlog.from.Offset < start.Offset {
			start = p.backlog.from
		}
	}
	return start
}

// compact moves each frontier over what is taken, and forgets the taken stretches
// that no scan will meet again.
func (c *Cursor) compact() {
	if _, stretches := c.table.size(); stretches == 0 {
		return
	}
	for _, l := range c.lanes {
		for c.table.isTaken(l.id, l.next.Offset) {
			l.next.Offset = c.table.takenUntil(l.id, l.next.Offset)
		}
		start := c.scanStart(l).Offset
		behind := func(s stretch) bool { return s.lane == l.id && s.end <= start }
		for number, b := range c.table.buckets {
			if b != nil && slices.ContainsFunc(b.taken, behind) {
				b = c.table.own(number)
				b.taken = slices.DeleteFunc(b.taken, behind)
			}
		}
	}
}
