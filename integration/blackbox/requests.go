package blackbox

import (
	"fmt"
	"net/http"
)

var requestCases = []func(*user){
	aCorrelatedGetIgnoresOrder, requestersGetTheirOwnReplies, aTemporaryQueueRemovesItself,
}

func aCorrelatedGetIgnoresOrder(u *user) {
	queue := u.queue(`{"ordering":"strict"}`)
	u.put(queue, text("first"), text("x1").correlated("x"), text("xy").correlated("xy"), text("not yet").correlated("x").delay(hour))
	u.put(queue, text("x2").correlated("x"))
	first := u.expect(u.take(queue, 1), "first")

	got := u.expect(u.get(queue, getRequest{Max: 10, CorrelationID: "x"}).Messages, "x1", "x2")
	u.expect(u.get(queue, getRequest{CorrelationID: "x"}).Messages)
	u.expect(u.get(queue, getRequest{CorrelationID: "nobody's"}).Messages)
	u.ack(queue, got[0])
	u.nack(queue, noBackoff, got[1])
	again := u.expect(u.await(queue, getRequest{CorrelationID: "x"}), "x2")
	u.ack(queue, first[0], again[0])
	u.expect(u.drain(queue), "xy")
	u.expect(u.get(queue, getRequest{CorrelationID: "xy"}).Messages)
}

func requestersGetTheirOwnReplies(u *user) {
	const requesters = 4
	requests, replies := u.queue(""), u.queue("")
	u.together(requesters+1, func(u *user, index int) {
		if index == requesters {
			for _, request := range u.collect(requests, requesters) {
				u.put(request.ReplyTo, text("re: "+request.text()).correlated(request.CorrelationID))
			}
			return
		}
		request := text(fmt.Sprint("question ", index)).correlated(unique())
		request.ReplyTo = replies
		u.put(requests, request)
		got := u.await(replies, getRequest{Max: 10, CorrelationID: request.CorrelationID})
		u.ack(replies, u.expect(got, "re: "+request.text())...)
	})
	u.expectCounts(replies, counts{})
}

func aTemporaryQueueRemovesItself(u *user) {
	occupied, longLived := u.queue(""), u.queue(`{"temporarySeconds":3600}`)
	u.put(occupied, text("unread"))
	u.declare(occupied, `{"temporarySeconds":1}`).is(http.StatusOK)
	gone := func(queue string) func() bool {
		return func() bool { return u.fetch(queue).status == http.StatusNotFound }
	}
	u.eventually("the removal of an unused queue", gone(u.queue(`{"temporarySeconds":1}`)))

	u.expectCounts(longLived, counts{})
	u.ack(occupied, u.expect(u.take(occupied, 1), "unread")...)
	u.eventually("the removal of an emptied queue", gone(occupied))
}
