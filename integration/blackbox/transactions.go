package blackbox

import (
	"net/http"
	"slices"
	"sync/atomic"
)

var transactionCases = []func(*user){
	aTransactionDoesAll, aRefusedTransactionDoesNothing, aTransactionNeedsALiveLease, aRepeatedTransactionHappensOnce,
	racingTransactionsHaveOneWinner, participantsAreLimited,
}

type transaction struct {
	Ack []transactionAck `json:"ack,omitzero"`
	Put []transactionPut `json:"put,omitzero"`
}

type transactionAck struct {
	Source   string   `json:"source"`
	Receipts []string `json:"receipts"`
}

type transactionPut struct {
	Destination string     `json:"destination"`
	Messages    []outgoing `json:"messages"`
}

// acking and putting leave t as it is, so that one can be the start of several.
func (t transaction) acking(source string, messages ...message) transaction {
	t.Ack = append(slices.Clip(t.Ack), transactionAck{source, receipts(messages)})
	return t
}

func (t transaction) putting(destination string, messages ...outgoing) transaction {
	t.Put = append(slices.Clip(t.Put), transactionPut{destination, messages})
	return t
}

func (u *user) transact(request transaction) reply {
	u.Helper()
	return u.post("transactions", request)
}

func aTransactionDoesAll(u *user) {
	in, out, topic := u.queue(""), u.queue(""), u.topic(`{"partitions":2}`)
	subscription := u.subscribe(topic, "")
	u.put(in, text("order"))
	u.put(topic, text("event"))

	done := u.transact(transaction{}.
		acking(in, u.take(in, 1)...).acking(subscription, u.take(subscription, 1)...).
		putting(out, texts("a", "b")...).putting(topic, text("c").partition(1)).putting(in, text("d")))
	puts := decode[struct {
		Put []page `json:"put"`
	}](done.is(http.StatusOK)).Put
	equal(u, "confirmed puts", len(puts), 3)
	equal(u, "the topic's partition", puts[1].Messages[0].Partition, new(1))
	equal(u, "ids in the queue", ids(u.expect(u.drain(out), "a", "b")), ids(puts[0].Messages))
	equal(u, "ids in the topic", ids(u.expect(u.drain(subscription), "c")), ids(puts[1].Messages))
	u.expect(u.drain(in), "d")
	u.expectCounts(in, counts{})
	u.expectCounts(subscription, counts{})
}

func aRefusedTransactionDoesNothing(u *user) {
	in, out, full := u.queue(""), u.queue(""), u.queue(`{"maxDepth":1}`)
	u.put(full, text("filler"))
	u.put(in, texts("live", "acked")...)
	got := u.take(in, 2)
	u.ack(in, got[1])
	sound := transaction{}.acking(in, got[0]).putting(out, text("result"))

	u.transact(transaction{}.acking(in, got...).putting(out, text("result"))).refused(http.StatusConflict)
	u.transact(sound.putting(full, text("x"))).refused(http.StatusTooManyRequests)
	u.transact(sound.putting("queues/"+unique(), text("x"))).refused(http.StatusNotFound)
	u.transact(sound.putting(full, text("x").priority(10))).refused(http.StatusBadRequest, "priority")
	u.transact(sound.acking(full, message{Receipt: "forged"})).refused(http.StatusBadRequest, "receipt")
	u.expectNothing(out)
	u.expectCounts(out, counts{})
	u.expectCounts(in, counts{Depth: 1, Leased: 1})

	u.transact(sound).is(http.StatusOK)
	u.expect(u.drain(out), "result")
}

func aTransactionNeedsALiveLease(u *user) {
	in, out := u.queue(""), u.queue("")
	u.put(in, text("order"))
	former := transaction{}.acking(in, u.get(in, getRequest{Lease: instant}).Messages...).putting(out, text("former"))
	holder := transaction{}.acking(in, u.await(in, getRequest{})...).putting(out, text("holder"))
	u.transact(former).refused(http.StatusConflict)
	u.transact(holder).is(http.StatusOK)
	u.transact(former).refused(http.StatusConflict)
	u.transact(holder).refused(http.StatusConflict)
	u.expect(u.drain(out), "holder")
}

func aRepeatedTransactionHappensOnce(u *user) {
	in, out := u.queue(""), u.queue("")
	u.put(in, text("order"))
	request := transaction{}.acking(in, u.take(in, 1)...).putting(out, text("result"))
	repeating := u.once(unique())
	repeating.transact(request.putting("queues/"+unique(), text("x"))).refused(http.StatusNotFound)
	first := repeating.transact(request).is(http.StatusOK)
	equal(u, "the repeat's reply", repeating.transact(request).body, first.body)
	repeating.transact(transaction{}.putting(in, text("other"))).refused(http.StatusUnprocessableEntity)
	u.expect(u.drain(out), "result")
	u.expectCounts(in, counts{})
}

func racingTransactionsHaveOneWinner(u *user) {
	in, out := u.queue(""), u.queue("")
	u.put(in, text("order"))
	request := transaction{}.acking(in, u.take(in, 1)...).putting(out, text("result"))
	var winners atomic.Int32
	u.together(4, func(u *user, _ int) {
		if outcome := u.transact(request); outcome.status == http.StatusOK {
			winners.Add(1)
		} else {
			outcome.refused(http.StatusConflict)
		}
	})
	equal(u, "winners", winners.Load(), 1)
	u.expect(u.drain(out), "result")
	u.expectCounts(out, counts{})
}

func participantsAreLimited(u *user) {
	const limit = 25
	topic, out := u.topic(`{"partitions":25}`), u.queue("")
	source := u.subscribe(topic, "")
	var sent []outgoing
	for partition := range limit {
		sent = append(sent, text("x").partition(partition))
	}
	u.put(topic, sent...)
	var got []message
	for len(got) < limit {
		got = append(got, u.await(source, getRequest{Max: limit})...)
	}
	u.transact(transaction{}.acking(source, got...).putting(out, text("over"))).refused(http.StatusRequestEntityTooLarge, "25")
	u.transact(transaction{}.acking(source, got[1:]...).putting(out, text("within"))).is(http.StatusOK)
	u.expect(u.drain(out), "within")
	u.expectCounts(source, counts{Depth: 1, Leased: 1})
}
