package forward

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

func TestABadLineLosesAndDoublesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office := newSite(t), newSite(t)
		way := join.now(laptop, outbox, office, inbox)
		laptop.change(outbox, wire.SourceChanges{MaxAttempts: wire.Set(1)})
		way.treat(replyLost, requestLost, carried, repeated, replyLost, replyLost, repeated)
		sent := numbered("order ", 60)
		var got []string
		for some := range slices.Chunk(sent, 5) {
			laptop.send(outbox, some...)
			got = append(got, bodiesOf(office.take(inbox, 4))...)
		}
		laptop.await(outbox, drained)
		expect(t, append(got, office.drain(inbox)...), sent)
	})
}

func TestAnOutageLongerThanEveryWindowDoublesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office := newSite(t), newSite(t)
		way := join.now(laptop, outbox, office, inbox)
		way.treat(replyLost)
		laptop.send(outbox, "in doubt")
		way.await(replyLost, 1)
		way.unplug()
		way.await(refused, 1)
		laptop.send(outbox, "offline")
		laptop.clock.jump(90 * 24 * time.Hour)
		office.clock.jump(90 * 24 * time.Hour)
		way.await(refused, way.seen(refused)+2)
		if stats := laptop.stats(outbox); stats.Leased != 1 || stats.Depth != 2 {
			t.Errorf("got %+v, want one of two leased", stats)
		}
		way.treat(carried)
		laptop.await(outbox, drained)
		expect(t, office.drain(inbox), []string{"in doubt", "offline"})
	})
}

func TestAnOutageShowsWhereTheLinkIsSet(t *testing.T) {
	t.Parallel()
	laptop, office := newSite(t), newSite(t)
	out, startPush := push(laptop, outbox, office, inbox)
	in, startPull := pull(office, outbox, laptop, inbox)
	out.unplug()
	in.unplug()
	startPush()
	startPull()
	laptop.send(outbox, "order")
	laptop.await(outbox, saying("connection refused"))
	laptop.await(inbox, saying("connection refused"))
	out.treat(carried)
	in.treat(carried)
	laptop.await(outbox, healthy)
	office.send(outbox, "price")
	laptop.await(inbox, healthy)
	expect(t, bodiesOf(append(office.take(inbox, 1), laptop.take(inbox, 1)...)), []string{"order", "price"})
}

func TestManyBrokersFeedOneQueue(t *testing.T) {
	t.Parallel()
	office, laptops := newSite(t), map[string]*site{}
	for i, name := range strings.Split("abcdef", "") {
		join := joiner(push)
		if i == 0 {
			join = pull
		}
		laptops[name] = newSite(t)
		join.now(laptops[name], outbox, office, inbox).treat(carried, replyLost, repeated)
	}
	for i := range 40 {
		for name, laptop := range laptops {
			laptop.send(outbox, numbered(name, 40)[i])
		}
	}
	for _, laptop := range laptops {
		laptop.await(outbox, drained)
	}
	got := office.drain(inbox)
	for name := range laptops {
		expect(t, withPrefix(got, name), numbered(name, 40))
	}
}

func TestAFullQueueMakesTheSenderWait(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office := newSite(t), newSite(t)
		way, start := join(laptop, outbox, office, inbox)
		way.treat(carried, replyLost)
		office.declare(inbox, wire.QueueChanges{MaxDepth: wire.Set[int64](5)})
		laptop.change(outbox, wire.SourceChanges{MaxAttempts: wire.Set(1)})
		sent := numbered("order ", 23)
		laptop.send(outbox, sent...)
		start()
		var got []string
		for len(got) < len(sent) {
			if depth := office.stats(inbox).Depth; depth > 5 {
				t.Fatalf("the depth is %d", depth)
			}
			got = append(got, bodiesOf(office.take(inbox, 1))...)
		}
		laptop.await(outbox, drained)
		expect(t, append(got, office.drain(inbox)...), sent)
	})
}

func TestADestinationMayComeLater(t *testing.T) {
	t.Parallel()
	laptop, office := newSite(t), newSite(t)
	laptop.change(outbox, wire.SourceChanges{MaxAttempts: wire.Set(1), Target: wire.Set(over(inbox, lineTo(office)))})
	laptop.send(outbox, "early")
	laptop.await(outbox, saying("inbox"))
	office.create(inbox)
	expect(t, bodiesOf(office.take(inbox, 1)), []string{"early"})

	laptop.await(outbox, drained)
	office.must(office.Delete(t.Context(), inbox))
	office.create(inbox)
	laptop.send(outbox, "for its successor")
	laptop.await(outbox, drained)
	expect(t, office.drain(inbox), []string{"for its successor"})
}

func TestARefusedMessageIsHeldUntilRetried(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office := newSite(t), newSite(t)
		way, start := join(laptop, outbox, office, inbox)
		way.treat(replyLost, carried)
		office.limitSize(inbox, 2000)
		big, bigger := strings.Repeat("x", 3000), strings.Repeat("x", 5000)
		laptop.send(outbox, "first", big, "third", bigger, "fifth")
		start()

		laptop.await(outbox, holding)
		held := laptop.browse(outbox, wire.StateHeld)
		expect(t, bodiesOf(held), []string{big})
		expectText(t, held[0].LastError, "maxMessageBytes")
		expect(t, office.drain(inbox), []string{"first"})

		office.limitSize(inbox, 4000)
		laptop.must(laptop.Retry(t.Context(), outbox, held[0].ID, nil))
		laptop.await(outbox, func(stats wire.SourceStats) bool { return stats.Depth == 2 && holding(stats) })
		laptop.must(laptop.Retry(t.Context(), outbox, laptop.browse(outbox, wire.StateHeld)[0].ID, []byte("corrected")))
		laptop.await(outbox, drained)
		expect(t, office.drain(inbox), []string{big, "third", "corrected", "fifth"})
	})
}

func TestARefusedMessageMayBeDeadLettered(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office, dead := newSite(t), newSite(t), wire.QueueAddress("dead")
		join.now(laptop, outbox, office, inbox)
		office.limitSize(inbox, 2000)
		laptop.create(dead)
		laptop.change(outbox, wire.SourceChanges{DeadLetter: wire.Set(dead.Queue)})
		laptop.send(outbox, "first", strings.Repeat("x", 3000), "third")
		expectText(t, laptop.take(dead, 1)[0].LastError, "maxMessageBytes")
		laptop.await(outbox, drained)
		expect(t, office.drain(inbox), []string{"first", "third"})
	})
}

func TestALoopBetweenBrokersEndsInAHold(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		a, b := newSite(t), newSite(t)
		there, back := join.now(a, inbox, b, inbox), join.now(b, inbox, a, inbox)
		a.send(inbox, "round and round")
		// An even number of hops ends where it began.
		a.await(inbox, holding)
		b.await(inbox, drained)
		held := a.browse(inbox, wire.StateHeld)
		expect(t, bodiesOf(held), []string{"round and round"})
		expectText(t, held[0].LastError, "loop")
		if calls := there.seen(carried) + back.seen(carried); calls > 3*wire.MaxHops {
			t.Errorf("the loop took %d calls", calls)
		}
	})
}

func TestALocalLoopEndsInAHoldThatARetryGetsOutOf(t *testing.T) {
	t.Parallel()
	s, exit := newSite(t), wire.QueueAddress("exit")
	s.create(inbox, outbox, exit)
	s.aim(outbox, over(inbox))
	s.aim(inbox, over(outbox))
	s.send(outbox, "round and round")
	s.await(outbox, holding)
	held := s.browse(outbox, wire.StateHeld)[0]
	expectText(t, held.LastError, "loop")
	s.aim(outbox, over(exit))
	s.must(s.Retry(t.Context(), outbox, held.ID, nil))
	expect(t, bodiesOf(s.take(exit, 1)), []string{"round and round"})
}

func TestASkipFromABatchInDoubtDisturbsNoOtherMessage(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office := newSite(t), newSite(t)
		way, start := join(laptop, outbox, office, inbox)
		way.treat(requestLost)
		laptop.send(outbox, "a", "cancelled", "c")
		start()
		way.await(requestLost, 1)
		laptop.must(laptop.Skip(t.Context(), outbox, laptop.browse(outbox, wire.StateLeased)[1].ID))
		// A call from before the skip may still have been on the line.
		way.await(requestLost, way.seen(requestLost)+1)
		way.treat(carried)
		laptop.await(outbox, drained)
		expect(t, office.drain(inbox), []string{"a", "c"})
	})
}
