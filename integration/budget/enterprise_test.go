package budget

import (
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

const million = 1_000_000

func TestAnotherKeyBehindAMillionOfABlockedOne(t *testing.T) {
	r := newRig(t)
	r.queue(orders.Queue, wire.QueueChanges{})
	r.fill(orders, million, func(_ int, m *wire.Message) { m.Key = "hot" })
	other := r.batch(1, 1, func(_ int, m *wire.Message) { m.Key = "other" })
	r.put(orders, other)
	hot := r.take(orders, 1, nil)

	var found []wire.Received
	var calls int
	scan := r.cost(func() { found, calls = r.persist(orders, wire.GetRequest{}) })
	if len(found) != 1 || found[0].Key != "other" {
		t.Fatalf("got %+v", found)
	}
	r.atMost("calls", int64(calls), 20)
	r.atMost("rows read by the scan", scan.RowsRead, million/1000+10*int64(calls))
	r.atMost("blobs read by the scan", scan.BlobGets, 0)

	// The scan is paid once, not once for each process.
	r.consumer = r.open()
	r.get(orders, wire.GetRequest{})
	r.put(orders, other)
	r.requireGetBudget("the next of the other key", r.cost(func() { r.take(orders, 1, found) }), 1)
	r.requireGetBudget("the blocked key once it is free", r.cost(func() { r.take(orders, 999, hot) }), 1)
	r.requireSmallCursors()
}

func TestOtherKeysFlowPastTenThousandHeldOnes(t *testing.T) {
	const heldKeys = 10_000
	r := newRig(t)
	r.queue(orders.Queue, wire.QueueChanges{})
	for range 2 {
		r.fill(orders, heldKeys, keyed("held-"))
	}
	for range heldKeys / 100 {
		_, err := r.consumer.Nack(t.Context(), operator, orders, wire.NackRequest{Receipts: receipts(r.take(orders, 100, nil)), Hold: true, Error: "no such customer"})
		r.must(err)
	}
	r.sweep()
	if behind, _ := r.persist(orders, wire.GetRequest{}); len(behind) > 0 {
		t.Fatalf("got %s past its held predecessor", behind[0].Key)
	}

	var flowing []wire.Received
	for range 5 {
		r.put(orders, r.batch(1000, 100, keyed("free-")))
		cost := r.cost(func() { flowing = r.take(orders, 1000, flowing) })
		r.requireGetBudget("a batch of other keys", cost, 1)
		r.atMost("a batch of other keys: write units", cost.WriteUnits, 1)
	}
	queue, err := r.consumer.Queue(t.Context(), operator, orders.Queue)
	if r.must(err); queue.Stats.Held != heldKeys || queue.Stats.Depth != 2*heldKeys+1000 {
		t.Errorf("stats are %+v", queue.Stats)
	}
	r.requireSmallCursors()
}

func TestTenFallDueAmongAMillionDelayed(t *testing.T) {
	r := newRig(t)
	r.queue(orders.Queue, wire.QueueChanges{})
	shape := func(i int, m *wire.Message) {
		if m.Delay, m.CorrelationID = wire.Seconds(365*24*3600+i), ""; i%(million/10) == 777 {
			m.Delay, m.CorrelationID = 3600, "soon"
		}
	}
	r.fill(orders, million, shape)
	r.requirePutBudget("a put of delayed messages", r.cost(func() { r.put(orders, r.batch(1000, 100, func(_ int, m *wire.Message) { m.Delay = 1e6 })) }))
	r.sweep()
	r.requireIdleBudget(orders)

	r.world.elapsed.Add(int64(time.Hour))
	r.consumer = r.open()
	var due []wire.Received
	cost := r.cost(func() { due = r.get(orders, wire.GetRequest{Max: new(100)}).Messages })
	if len(due) != 10 || due[0].CorrelationID != "soon" {
		t.Fatalf("got %d messages", len(due))
	}
	r.atMost("round trips", cost.RoundTrips, 15)
	// A new process first makes sure that it sees all of the cursor's last commit, of up to 100 rows.
	r.atMost("rows read", cost.RowsRead, 100+60)
	r.atMost("row writes", cost.RowWrites, 40)
	r.requireSmallCursors()
}

func TestCorrelationInABacklogOfAMillion(t *testing.T) {
	r := newRig(t)
	r.queue(orders.Queue, wire.QueueChanges{})
	r.fill(orders, million, func(i int, m *wire.Message) { m.CorrelationID = strconv.Itoa(i) })
	found, calls := r.persist(orders, wire.GetRequest{CorrelationID: "500000"})
	if len(found) != 1 {
		t.Fatalf("got %d messages", len(found))
	}
	r.atMost("calls to build the index", int64(calls), 200)

	var trips, rows, writes int64
	for i := range 2000 {
		wanted := strconv.Itoa(i * 499)
		cost := r.cost(func() { found = r.get(orders, wire.GetRequest{CorrelationID: wanted, Ack: receipts(found)}).Messages })
		if len(found) != 1 || found[0].CorrelationID != wanted {
			t.Fatalf("asked for %s and got %+v", wanted, found)
		}
		trips, rows, writes = max(trips, cost.RoundTrips), max(rows, cost.RowsRead), max(writes, cost.RowWrites)
	}
	r.atMost("the dearest of 2,000 gets: round trips", trips, 6)
	r.atMost("the dearest of 2,000 gets: rows read", rows, 70)
	r.atMost("the dearest of 2,000 gets: row writes", writes, 5)
	r.requireSmallCursors()
}

func TestAThousandRequestersOnOneReplyQueue(t *testing.T) {
	const requesters = 1000
	r := newRig(t)
	r.queue(orders.Queue, wire.QueueChanges{})
	answered := make(chan []wire.Received)
	var group sync.WaitGroup
	t.Cleanup(group.Wait)
	for i := range requesters {
		group.Go(func() {
			reply, err := r.producer.Get(t.Context(), operator, orders, wire.GetRequest{CorrelationID: strconv.Itoa(i), Wait: wire.MaxWait})
			if err != nil {
				t.Error(err)
			}
			select {
			case answered <- reply.Messages:
			case <-t.Context().Done():
			}
		})
		<-r.world.waiting
	}

	cost := r.cost(func() {
		for i := range requesters {
			wanted := strconv.Itoa(i * 7 % requesters)
			r.put(orders, r.batch(1, 100, func(_ int, m *wire.Message) { m.CorrelationID = wanted }))
			got := <-answered
			if len(got) != 1 || got[0].CorrelationID != wanted {
				t.Errorf("the reply to %s woke a requester with %+v", wanted, got)
			}
			_, err := r.producer.Ack(t.Context(), operator, orders, wire.AckRequest{Receipts: receipts(got)})
			r.must(err)
		}
	})
	// A reply costs its put (2), its get (3, one for the index) and its ack (2), however many others wait.
	r.atMost("round trips for 1,000 replies", cost.RoundTrips, 7*requesters+100)
	r.requireSmallCursors()
}

func TestOnePriorityPaysNothingForTheOthers(t *testing.T) {
	r := newRig(t)
	r.queue(orders.Queue, wire.QueueChanges{})
	urgent := func(_ int, m *wire.Message) { m.Priority = new(9) }
	r.put(orders, r.batch(1, 1, urgent))
	held := r.take(orders, 1, nil)
	put := r.cost(func() { r.put(orders, r.batch(100, 1024, urgent)) })
	r.requirePutBudget("put", put)
	r.atMost("put: write units", put.WriteUnits, 2)
	get := r.cost(func() { r.take(orders, 100, held) })
	r.requireGetBudget("get", get, 1)
	r.atMost("get: read units", get.ReadUnits, 3)
	r.requireIdleBudget(orders)
}
