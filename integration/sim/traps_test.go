package sim

import (
	"testing"
	"time"

	"github.com/millrace/millrace/integration/history"
	"github.com/millrace/millrace/pkg/wire"
)

// Each test forces one interleaving that a simpler design gets wrong. Beside
// what it asserts itself, its history must pass the checker and its store drain.

func TestStaleReaderDoesNotVoidATrimmedSlot(t *testing.T) {
	perform(t, stagePlan(), func(s *stage) {
		s.a.put(orders, 1)
		s.a.put(orders, 1)
		s.on(s.b, readsCursor, fate{after: func() { s.consumeAndTrim(s.a, orders) }})
		if got := s.b.lease(orders, 10); len(got) != 1 {
			t.Errorf("the stale reader got %d messages", len(got))
		}
		if voids := s.countRows(isVoid); voids > 0 {
			t.Errorf("%d committed slots became voids", voids)
		}
	})
}

func TestFrozenWriterFindsItsVoidAfterATrim(t *testing.T) {
	perform(t, stagePlan(), func(s *stage) {
		s.on(s.a, writesEntry, fate{before: func() {
			s.b.put(orders, 1)
			s.consumeAndTrim(s.b, orders)
		}})
		s.expect(s.a.put(orders, 1), history.Done)
		if got := s.b.lease(orders, 10); len(got) != 1 {
			t.Errorf("the frozen writer's message came %d times", len(got))
		}
	})
}

func TestFormerHolderCannotTransact(t *testing.T) {
	perform(t, stagePlan(), func(s *stage) {
		s.a.put(orders, 1)
		former := s.a.lease(orders, 1)
		s.sleep(2 * stageLease)
		s.expect(s.b.forward(s.b.lease(orders, 1)), history.Done)
		s.expect(s.a.forward(former), history.Refused)
	})
}

func TestLostReplyIsRecognisedAfterATrim(t *testing.T) {
	perform(t, stagePlan(), func(s *stage) {
		s.a.put(orders, 1)
		receipts := s.a.lease(orders, 1)
		s.on(s.a, writesEntry, fate{err: errNetwork, after: func() { s.consumeAndTrim(s.b, invoices) }})
		s.expect(s.a.forward(receipts), history.Done)
	})
}

func TestUnforcedDeleteLosesToAPutThatItDidNotSee(t *testing.T) {
	perform(t, stagePlan(), func(s *stage) {
		s.on(s.b, killsLog, fate{before: func() { s.expect(s.a.put(orders, 1), history.Done) }})
		s.expect(s.b.do(&history.Delete{Source: orders}), history.Refused)
	})
}

func TestUnforcedDeleteSettlesAPutInFlight(t *testing.T) {
	perform(t, stagePlan(), func(s *stage) {
		s.on(s.a, writesEntry, fate{before: func() { s.expect(s.b.do(&history.Delete{Source: orders}), history.Done) }})
		s.expect(s.a.put(orders, 1), history.Refused)
	})
}

func TestLostCursorReplyStrandsNoLease(t *testing.T) {
	perform(t, stagePlan(), func(s *stage) {
		s.a.put(orders, 2)
		// Another commit replaces the row before its writer can look at it again.
		s.on(s.a, writesCursor, fate{err: errNetwork, after: func() { s.b.ack(orders, s.b.lease(orders, 1)) }})
		if got := s.a.lease(orders, 1); len(got) != 1 {
			t.Errorf("the get whose reply was lost returned %d messages", len(got))
		}
	})
}

func TestSweepLearnsOfAPutWhoseWriterDied(t *testing.T) {
	p := stagePlan()
	p.addUnattended(1)
	perform(t, p, func(s *stage) {
		s.on(s.a, writesEntry, fate{after: s.die(s.a)})
		s.expect(s.a.put(wire.QueueAddress(unattendedName), 1), history.Unknown)
	})
}

func TestSweepDoesNotRestOverAPutThatItDidNotSee(t *testing.T) {
	p := stagePlan()
	p.addUnattended(1)
	perform(t, p, func(s *stage) {
		unattended := wire.QueueAddress(unattendedName)
		s.a.put(unattended, 1)
		s.on(s.b, armsLog, fate{before: func() { s.a.put(unattended, 1) }})
		for range 10 {
			s.sleep(2 * time.Second)
			s.b.mustSweep()
		}
	})
}

func TestRecreatedNameSharesNothingWithItsFormerSelf(t *testing.T) {
	perform(t, stagePlan(), func(s *stage) {
		putOnce := func() *history.Call {
			return s.a.do(&history.Put{Destination: orders, Request: wire.PutRequest{Messages: s.a.plainMessages(1), IdempotencyKey: "once"}})
		}
		putOnce()
		former := s.a.lease(orders, 1)
		s.b.do(&history.Delete{Source: orders, Force: true})
		s.b.do(&history.Declare{Source: orders})
		s.expect(putOnce(), history.Done)
		if stale := s.a.ack(orders, former); len(stale) != 1 {
			t.Error("a receipt of the deleted queue is not stale")
		}
	})
}

func TestGapsDoNotFillAQueue(t *testing.T) {
	p := stagePlan()
	p.sources[0].MaxDepth = 3
	perform(t, p, func(s *stage) {
		// The first message keeps the cursor from passing the gap.
		s.b.put(orders, 1)
		s.on(s.a, writesEntry, fate{before: s.die(s.a)})
		s.a.put(orders, 2)
		s.expect(s.b.put(orders, 2), history.Done)
		s.expect(s.b.put(orders, 1), history.Refused)
	})
}

func TestManyHolesShareOneGracePeriod(t *testing.T) {
	const holes, grace = 40, time.Second
	perform(t, stagePlan(), func(s *stage) {
		for range holes {
			s.on(s.a, writesEntry, fate{before: s.die(s.a)})
			s.a.put(orders, 1)
			s.b.put(orders, 1)
		}
		start := s.now
		if got := s.b.lease(orders, holes); len(got) != holes {
			t.Errorf("got %d of the %d messages between the holes", len(got), holes)
		}
		if waited := s.now - start; waited > 2*grace {
			t.Errorf("the get took %v of virtual time", waited)
		}
	})
}
