package blackbox

import (
	"net/http"
	"time"
)

var idempotencyCases = []func(*user){
	aRepeatedPutHappensOnce, aRefusalLeavesTheKeyUnused, racingRepeatsHappenOnce, aKeyIsForgottenInTime,
	aRepeatedGetReturnsItsLeases,
}

func aRepeatedPutHappensOnce(u *user) {
	repeating := u.once(unique())
	u.onBothSources("", func(destination, source string) {
		request := batch{append(keyed("a", "b"), outgoing{content: content{
			Body: new("c"), Attributes: map[string]string{"1": "", "2": "", "3": "", "4": ""},
		}})}
		first := repeating.post(destination+"/put", request).is(http.StatusOK)
		equal(u, "the repeat's reply", repeating.post(destination+"/put", request).body, first.body)
		u.expect(u.drain(source), "a", "b", "c")
		equal(u, "the reply once they are gone", repeating.post(destination+"/put", request).body, first.body)

		request.Messages[1].Key = "other"
		repeating.post(destination+"/put", request).refused(http.StatusUnprocessableEntity)
		repeating.post(destination+"/messages", "a").refused(http.StatusUnprocessableEntity)
		u.expectNothing(source)
		u.expectCounts(source, counts{})
	})
}

func aRefusalLeavesTheKeyUnused(u *user) {
	queue := u.queue(`{"maxDepth":1}`)
	repeating := u.once("key")
	repeating.post(queue+"/put", batch{[]outgoing{text("x").priority(10)}}).refused(http.StatusBadRequest)
	u.put(queue, text("filler"))
	repeating.post(queue+"/put", batch{texts("refused")}).refused(http.StatusTooManyRequests)
	u.drain(queue)
	first := repeating.put(queue, text("taken"))
	equal(u, "a repeat into the queue that it filled", ids(repeating.put(queue, text("taken"))), ids(first))
	u.expect(u.drain(queue), "taken")
}

func racingRepeatsHappenOnce(u *user) {
	queue := u.queue("")
	confirmed := make([][]string, 4)
	u.together(len(confirmed), func(u *user, index int) {
		confirmed[index] = ids(u.once("key").put(queue, texts("a", "b")...))
	})
	got := u.expect(u.drain(queue), "a", "b")
	for _, one := range confirmed {
		equal(u, "confirmed ids", one, ids(got))
	}
	u.expectCounts(queue, counts{})
}

func aKeyIsForgottenInTime(u *user) {
	queue := u.queue(`{"dedupSeconds":1}`)
	u.once("key").put(queue, text("first"))
	outlast(time.Now().Add(time.Second))
	u.once("key").put(queue, text("second"))
	u.expect(u.drain(queue), "first", "second")
}

func aRepeatedGetReturnsItsLeases(u *user) {
	u.onBothSources("", func(destination, source string) {
		u.put(destination, texts("a", "b", "c", "d")...)
		repeating := u.once("lost reply")
		first := u.expect(repeating.take(source, 2), "a", "b")
		second := u.expect(repeating.take(source, 2), "a", "b")
		equal(u, "attempts", attempts(second), []int{1, 1})
		u.ack(source, first[0])
		u.ack(source, u.expect(repeating.take(source, 2), "b")...)
		u.expect(u.once("another").take(source, 2), "c", "d")
	})
}
