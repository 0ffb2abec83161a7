package cursor

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/millrace/millrace/pkg/binfmt/binfmttest"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/wire"
)

// The property test runs a cursor beside a model that keeps one plain state for
// each message, and requires the same answers of both.

const testLane record.Lane = 4

// fakeLog is one lane. It fails a read below the floor that the cursor last gave.
type fakeLog struct {
	runs       []Run
	end, floor int64
}

func (l *fakeLog) End(lane record.Lane) int64 {
	if lane != testLane {
		return 0
	}
	return l.end
}

func (l *fakeLog) Find(_ record.Lane, from Mark, _ int) (Run, error) {
	for _, run := range l.runs {
		if end := run.First + int64(run.Frame.Count); end > max(from.Offset, l.floor) {
			if run.Slot < from.Slot {
				return Run{}, fmt.Errorf("offset %d is in slot %d, before the hint %d", from.Offset, run.Slot, from.Slot)
			}
			run.Offset = max(from.Offset, run.First)
			return run, nil
		}
	}
	return Run{Mark: Mark{max(l.end, from.Offset), from.Slot}}, nil
}

func (l *fakeLog) Inspect(record.Lane, Mark) (Detail, error) { return Detail{Weight: 1}, nil }

type modelMessage struct {
	offset   int64
	key      uint64
	state    State
	until    int64
	stamp    uint64
	attempts int
	released bool
}

type model struct {
	*testing.T
	random *rand.Rand
	rules  Rules
	keys   int
	now    int64
	stamps uint64

	log      fakeLog
	messages []*modelMessage
	receipts []Receipt

	// The cursor exists only as stored, and is decoded for each step.
	root   []byte
	pages  map[int][]byte
	parked map[int64]*Parked
}

func (m *model) must(err error) {
	m.Helper()
	if err != nil {
		m.Fatal(err)
	}
}

func (m *model) edit(change func(*Editor)) {
	c, err := Decode(m.root)
	m.must(err)
	for number := range c.Pages {
		page, err := DecodePage(m.pages[number])
		m.must(err)
		c.Attach(page)
	}
	e := Edit(c, m.rules, &m.log, m.now)
	if change(e); !e.Changed() {
		return
	}
	stored := c.Encode(1)
	m.root, m.log.floor = stored.Root, c.Floor(testLane)
	for _, page := range stored.Pages {
		m.pages[page.Number] = page.Value
	}
}

func (m *model) put() {
	if m.random.IntN(8) == 0 {
		m.log.end += m.random.Int64N(5)
	}
	builder, first := record.NewBuilder(0, 0), m.log.end
	for range 1 + m.random.IntN(1+m.keys) {
		var r record.Record
		if key := m.random.IntN(m.keys + 1); key > 0 {
			r.Key = []byte(strconv.Itoa(key))
		}
		builder.Add(&r)
		m.messages, m.log.end = append(m.messages, &modelMessage{offset: m.log.end, key: record.Hash(r.Key)}), m.log.end+1
	}
	_, summary := builder.Finish()
	m.log.runs = append(m.log.runs, Run{Mark: Mark{Slot: int64(len(m.log.runs)) + 1}, First: first, Frame: &summary})
}

func (m *model) at(offset int64) *modelMessage {
	i, _ := slices.BinarySearchFunc(m.messages, offset, func(a *modelMessage, offset int64) int { return cmp.Compare(a.offset, offset) })
	return m.messages[i]
}

func (m *model) pass() {
	m.now += m.random.Int64N(60)
	for _, message := range m.messages {
		if (message.state == Leased || message.state == Backoff) && message.until <= m.now {
			message.state = Ready
		}
	}
}

// deliverable is the rule of ordering, stated directly.
func (m *model) deliverable() (offsets []int64) {
	blocked := map[uint64]bool{}
	for _, message := range m.messages {
		blocked[m.rules.orderKey(message.key)] = blocked[m.rules.orderKey(message.key)] || message.state == Leased
	}
	for _, message := range m.messages {
		key := m.rules.orderKey(message.key)
		if message.state == Ready && (key == 0 || !blocked[key]) {
			offsets = append(offsets, message.offset)
		}
		blocked[key] = blocked[key] || message.state == Backoff || message.state == Held
	}
	return offsets
}

func (m *model) get() {
	for recalled := true; recalled; {
		m.edit(func(e *Editor) { recalled = m.recall(e) })
	}
	m.stamps++
	limit, deliverable := 1+m.random.IntN(2*m.keys+2), m.deliverable()
	var got []int64
	m.edit(func(e *Editor) {
		m.must(e.Lease(testLane, NewQuota(m.stamps, m.now+100, limit)))
		for _, span := range e.Spans() {
			for offset := span.First; span.Stamp == m.stamps && offset < span.End(); offset++ {
				if got = append(got, offset); span.Attempts != m.at(offset).attempts+1 {
					m.Fatalf("offset %d has attempt %d, want %d", offset, span.Attempts, m.at(offset).attempts+1)
				}
			}
		}
	})
	if len(got) != min(limit, len(deliverable)) {
		m.Fatalf("got %v, want up to %d of %v", got, limit, deliverable)
	}
	// What is left out must be the end of its key; unkeyed ones go oldest first too.
	passed := map[uint64]bool{}
	for _, offset := range deliverable {
		message := m.at(offset)
		key := m.rules.orderKey(message.key)
		if _, leased := slices.BinarySearch(got, offset); !leased {
			passed[key] = true
			continue
		}
		if passed[key] {
			m.Fatalf("offset %d went ahead of its key: got %v of %v", offset, got, deliverable)
		}
		*message = modelMessage{offset: offset, key: message.key, state: Leased, until: m.now + 100, stamp: m.stamps, attempts: message.attempts + 1}
		m.receipts = append(m.receipts, Receipt{Lane: testLane, Offset: offset, Stamp: m.stamps})
	}
	for _, offset := range got {
		if m.at(offset).stamp != m.stamps {
			m.Fatalf("offset %d is not deliverable: got %v of %v", offset, got, deliverable)
		}
	}
}

func (m *model) recall(e *Editor) bool {
	_, offsets := e.Unblocked(1000)
	for _, offset := range slices.Sorted(maps.Keys(m.parked)) {
		if p := m.parked[offset]; p.IndexedAt != 0 && p.IndexedAt <= m.now && !slices.Contains(offsets, offset) {
			offsets, p.IndexedAt = append(offsets, offset), 0
		}
	}
	for _, offset := range offsets {
		if e.Recall(m.parked[offset]); e.SpanAt(testLane, offset) != nil {
			delete(m.parked, offset)
		}
	}
	return len(offsets) > 0
}

func (m *model) park() {
	m.edit(func(e *Editor) {
		restless, err := e.Restless(1+m.random.IntN(2*m.keys+1), true)
		m.must(err)
		for _, p := range restless {
			m.parked[p.Offset] = &Parked{Lane: testLane, Offset: p.Offset, Status: p.Status, Key: p.Key}
			e.Park(m.parked[p.Offset])
		}
	})
}

// someReceipts picks recent receipts, restores their messages if those are parked,
// and returns them with the messages for which they are current.
func (m *model) someReceipts(e *Editor) (receipts []Receipt, current []*modelMessage) {
	share := m.random.Float64()
	for _, r := range m.receipts[max(len(m.receipts)-3*m.keys-3, 0):] {
		if m.random.Float64() > share {
			continue
		}
		if p := m.parked[r.Offset]; p != nil && p.Stamp == r.Stamp {
			e.Restore(p)
			delete(m.parked, r.Offset)
		}
		message := m.at(r.Offset)
		good := message.state != Done && message.stamp == r.Stamp
		if receipts = append(receipts, r); good != (e.Standing(r) == Current) {
			m.Fatalf("receipt %+v stands as %d, and its message is %+v", r, e.Standing(r), message)
		}
		if good {
			current = append(current, message)
		}
	}
	return receipts, current
}

func (m *model) ack() {
	m.edit(func(e *Editor) {
		receipts, current := m.someReceipts(e)
		e.Ack(receipts)
		for _, message := range current {
			message.state = Done
		}
	})
}

func (m *model) nack() {
	failure := Failure{Delay: 1 + m.random.Int64N(100_000)>>m.random.IntN(16), Hold: m.random.IntN(4) == 0}
	m.edit(func(e *Editor) {
		receipts, current := m.someReceipts(e)
		m.must(e.Nack(receipts, failure))
		for _, message := range current {
			if failure.Hold {
				message.state = Held
			} else if !message.released && message.state != Held {
				message.state, message.until = Backoff, m.now+failure.Delay
			}
			message.released = true
		}
		for _, failed := range current {
			for _, later := range m.messages {
				if key := m.rules.orderKey(failed.key); key != 0 && key == m.rules.orderKey(later.key) &&
					later.offset > failed.offset && later.state == Leased && later.stamp == failed.stamp {
					later.state, later.attempts, later.released = Ready, later.attempts-1, true
				}
			}
		}
	})
}

// skip removes any message, or with outOfTurn leases a ready one as a get by correlation id does.
func (m *model) skip(outOfTurn bool) {
	message := m.messages[m.random.IntN(len(m.messages))]
	m.edit(func(e *Editor) {
		if p := m.parked[message.offset]; p != nil {
			e.Restore(p)
			delete(m.parked, message.offset)
		}
		pending, found, err := e.Lookup(testLane, Mark{Offset: message.offset})
		switch m.must(err); {
		case found != (message.state != Done):
			m.Fatalf("looking up %+v gave %v", message, found)
		case found && !outOfTurn:
			m.must(e.Remove(pending))
			message.state = Done
		case found && message.state == Ready && m.rules.orderKey(message.key) != 0:
			m.stamps++
			m.must(e.LeaseOne(pending, NewQuota(m.stamps, m.now+100, 1)))
			*message = modelMessage{offset: message.offset, key: message.key, state: Leased, until: m.now + 100, stamp: m.stamps, attempts: message.attempts + 1}
			m.receipts = append(m.receipts, Receipt{Lane: testLane, Offset: message.offset, Stamp: m.stamps})
		}
	})
}

// audit compares what a browse and the stats would show with the model.
func (m *model) audit() {
	var want []int64
	for _, message := range m.messages {
		if message.state != Done {
			want = append(want, message.offset)
		}
	}
	m.edit(func(e *Editor) {
		got, work := slices.Collect(maps.Keys(m.parked)), Work(1<<40)
		_, done, err := e.Walk(testLane, 0, &work, func(p Pending) (bool, error) {
			got = append(got, p.Offset)
			return true, nil
		})
		if m.must(err); !done || !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			m.Fatalf("the cursor has %v, want %v", got, want)
		}
		next := e.Frontier(testLane).Offset
		gaps := m.log.end - next
		for _, message := range m.messages {
			if message.offset >= next {
				gaps--
			}
		}
		if depth := e.Counts().Total + e.Unscanned(testLane, m.log.end) - gaps; depth != int64(len(want)) {
			m.Fatalf("the depth is %d, want %d", depth, len(want))
		}
	})
}

func runModel(t *testing.T, seed uint64) *model {
	m := &model{
		T: t, random: rand.New(rand.NewPCG(seed, 1)), now: 1000, keys: []int{0, 1, 3, 3, 10, 10, 20, 250}[seed%8],
		root: (&Cursor{}).Encode(0).Root, pages: map[int][]byte{}, parked: map[int64]*Parked{},
	}
	m.rules.Ordering = []wire.Ordering{wire.OrderingKey, wire.OrderingKey, wire.OrderingKey, wire.OrderingStrict, wire.OrderingNone}[seed%5]
	steps := []func(){m.put, m.put, m.get, m.get, m.get, m.ack, m.ack, m.nack, m.pass, m.park, func() { m.skip(false) }, func() { m.skip(true) }}
	m.put()
	for range 120 {
		steps[m.random.IntN(len(steps))]()
		m.audit()
	}
	return m
}

func TestCursorAgreesWithTheModel(t *testing.T) {
	spilled := false
	for seed := range uint64(160) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) { spilled = len(runModel(t, seed).pages) > 0 || spilled })
	}
	if !spilled {
		t.Error("no run had enough blocked keys to spill into pages")
	}
}

func FuzzDecode(f *testing.F) {
	c := &Cursor{}
	c.lane(testLane).spans = []Span{{First: 3, Count: 2, Key: 9, Status: Status{State: Held, Error: "e"}}, {First: 7, Count: 1, Aside: true}}
	c.update(testLane, 9, func(p *point) { p.backlog.open, p.pins = true, []pin{{offset: 1}} })
	c.table.take(testLane, 12)
	c.Written, c.Forwarding = Written{Rows: []WrittenRow{{Sort: "m1"}, {Sort: "m2"}}}, Forwarding{Links: []Link{{Peer: 1}}, Batch: 2}
	binfmttest.Fuzz(f, func(t *testing.T, sealed []byte) error {
		_, pageErr := DecodePage(sealed)
		c, err := Decode(sealed)
		if err != nil {
			return cmp.Or(pageErr, err)
		}
		if counts := c.Counts(); counts.Leased < 0 {
			t.Fatalf("counts are %+v", counts)
		}
		return nil
	}, c.Encode(1).Root)
}
