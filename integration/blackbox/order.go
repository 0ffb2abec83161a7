package blackbox

import "slices"

var orderCases = []func(*user){
	aKeyStaysWithOneConsumer, unkeyedMessagesGoConcurrently, strictOrderHoldsAPartition, noOrderIgnoresKeys,
	aNackReleasesLaterMessagesOfItsKey, aNackReleasesAStrictPartition, afterALapseTheEarliestGoesFirst,
	aBlockedKeyHidesNoOther, emptyMeansEveryPartitionIsEmpty,
}

func aKeyStaysWithOneConsumer(u *user) {
	u.onBothSources("", func(destination, source string) {
		u.put(destination, keyed("a1", "a2", "b1", "a3", "b2")...)
		first := u.expect(u.take(source, 2), "a1", "a2")
		u.expect(u.take(source, 10), "b1", "b2")
		u.ack(source, first[0])
		u.expectNothing(source)
		u.ack(source, first[1])
		u.expect(u.take(source, 10), "a3")
	})
}

func unkeyedMessagesGoConcurrently(u *user) {
	queue := u.queue("")
	u.put(queue, texts("1", "2")...)
	u.put(queue, texts("3", "4")...)
	first := u.expect(u.take(queue, 1), "1")
	u.expect(u.take(queue, 2), "2", "3")
	u.nack(queue, noBackoff, first...)
	u.expect(u.take(queue, 10), "1", "4")
}

func strictOrderHoldsAPartition(u *user) {
	topic := u.topic(`{"partitions":2}`)
	source := u.subscribe(topic, `{"ordering":"strict"}`)
	u.put(topic, text("1").partition(0), keyed("b2")[0].partition(0), keyed("c3")[0].partition(0))
	first := u.expect(u.take(source, 2), "1", "b2")
	u.expectNothing(source)
	u.put(topic, text("other").partition(1))
	u.expect(u.take(source, 10), "other")
	u.ack(source, first[1])
	u.expectNothing(source)
	u.ack(source, first[0])
	u.expect(u.take(source, 10), "c3")
}

func noOrderIgnoresKeys(u *user) {
	queue := u.queue(`{"ordering":"none"}`)
	u.put(queue, keyed("a1", "a2", "a3")...)
	u.hold(queue, "", u.expect(u.take(queue, 1), "a1")...)
	u.expect(u.take(queue, 1), "a2")
	u.expect(u.take(queue, 1), "a3")
}

func aNackReleasesLaterMessagesOfItsKey(u *user) {
	u.onBothSources("", func(destination, source string) {
		u.put(destination, keyed("a1", "a2", "b1", "a3")...)
		got := u.expect(u.take(source, 10), "a1", "a2", "b1", "a3")
		u.ack(source, got[0])
		u.nack(source, noBackoff, got[1])
		again := u.expect(u.take(source, 10), "a2", "a3")
		equal(u, "attempts", attempts(again), []int{2, 1})
		equal(u, "the released receipt", u.settle(source, "ack", settlement{}, got[3]), receipts(got[3:]))
		u.ack(source, got[2], again[0], again[1])
		u.expectCounts(source, counts{})
	})
}

func aNackReleasesAStrictPartition(u *user) {
	queue := u.queue(`{"ordering":"strict"}`)
	u.put(queue, keyed("a", "b", "c")...)
	got := u.take(queue, 10)
	u.nack(queue, noBackoff, got[1])
	u.expectNothing(queue)
	u.ack(queue, got[0])
	equal(u, "attempts", attempts(u.expect(u.take(queue, 10), "b", "c")), []int{2, 1})
}

func afterALapseTheEarliestGoesFirst(u *user) {
	queue := u.queue("")
	u.put(queue, keyed("a1", "a2", "a3", "a4")...)
	got := u.take(queue, 3)
	u.ack(queue, got[0])
	u.settle(queue, "extend", settlement{Lease: instant}, got[1:]...)
	u.expect(u.collect(queue, 3), "a2", "a3", "a4")
}

func aBlockedKeyHidesNoOther(u *user) {
	queue := u.queue("")
	blocked := numbered("a", 3*maxBatch)
	for part := range slices.Chunk(blocked, maxBatch) {
		u.put(queue, keyed(part...)...)
	}
	u.put(queue, keyed("b")...)
	first := u.take(queue, 1)
	u.expect(u.drain(queue), "b")
	u.ack(queue, first...)
	u.expect(u.drain(queue), blocked[1:]...)
}

func emptyMeansEveryPartitionIsEmpty(u *user) {
	topic := u.topic(`{"partitions":32}`)
	source := u.subscribe(topic, "")
	for _, partition := range []int{31, 0, 17} {
		u.put(topic, text("first").partition(partition), text("second").partition(partition))
		u.ack(source, u.expect(u.take(source, 10), "first", "second")...)
	}
	u.expectNothing(source)

	queue := u.queue(`{"partitions":4}`)
	sent := []string{"a", "b", "c", "d", "e", "f", "g", "h"}
	u.put(queue, keyed(sent...)...)
	u.expectAnyOrder(u.drain(queue), sent...)
}
