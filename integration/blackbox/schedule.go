package blackbox

import (
	"net/http"
	"time"
)

var scheduleCases = []func(*user){
	higherPriorityGoesFirst, blockingHoldsWithinOnePriority, delayedMessagesFallDue, aDelayCanBeCancelled,
	aDueMessageTakesItsPlace, messagesExpire, aQueueExpiresItsMessages, expirySparesLeasedAndHeld, aFullQueueRefuses,
}

func higherPriorityGoesFirst(u *user) {
	queue := u.queue("")
	u.put(queue, text("0").priority(0), text("4a"), text("9a").priority(9))
	u.put(queue, text("3").priority(3), text("9b").priority(9), text("4b").priority(4), text("5").priority(5))
	first := u.expect(u.take(queue, 1), "9a")
	equal(u, "the priority", first[0].Priority, new(9))
	rest := u.expect(u.drain(queue), "9b", "5", "4a", "4b", "3", "0")
	equal(u, "the lowest priority", rest[5].Priority, new(0))
}

func blockingHoldsWithinOnePriority(u *user) {
	for _, settings := range []string{`{"ordering":"key"}`, `{"ordering":"strict"}`} {
		queue := u.queue(settings)
		u.put(queue, keyed("a1", "a2")...)
		u.hold(queue, "", u.take(queue, 1)...)
		u.put(queue, keyed("a high")[0].priority(9), keyed("a low")[0].priority(1))
		u.expect(u.drain(queue), "a high", "a low")
	}
}

func delayedMessagesFallDue(u *user) {
	queue := u.queue("")
	began := time.Now()
	timed, past := text("timed"), text("past")
	timed.DeliverAt, past.DeliverAt = began.Add(600*time.Millisecond), began.Add(-time.Hour)
	stored := u.put(queue, text("distant").delay(hour), text("delayed").delay(0.3), timed, past)

	due := map[string]time.Time{"past": began, "delayed": began.Add(300 * time.Millisecond), "timed": timed.DeliverAt}
	id := map[string]string{"delayed": stored[1].ID, "timed": stored[2].ID, "past": stored[3].ID}
	for len(due) > 0 {
		got := u.await(queue, getRequest{})[0]
		equal(u, "the id of "+got.text(), got.ID, id[got.text()])
		u.notBefore(got.text()+" came", due[got.text()])
		equal(u, "the attempt", got.Attempt, 1)
		delete(due, got.text())
		u.ack(queue, got)
	}
	u.expectNothing(queue)
	u.expectCounts(queue, counts{Depth: 1, Delayed: 1})
}

func aDelayCanBeCancelled(u *user) {
	queue := u.queue("")
	distant := text("in ten years")
	distant.DeliverAt = time.Now().AddDate(10, 0, 0).Truncate(time.Second)
	stored := u.put(queue, distant, text("in an hour").delay(hour), text("unseen").delay(hour))
	u.delete(queue + "/messages/" + stored[2].ID).is(http.StatusNoContent)
	u.expectNothing(queue)
	u.expectAnyOrder(u.browse(queue, "state=delayed"), "in ten years", "in an hour")
	got := decode[message](u.fetch(queue + "/messages/" + stored[0].ID).is(http.StatusOK))
	equal(u, "deliverAt", got.DeliverAt, distant.DeliverAt)
	u.delete(queue).refused(http.StatusConflict)

	u.delete(queue + "/messages/" + stored[0].ID).is(http.StatusNoContent)
	u.fetch(queue + "/messages/" + stored[0].ID).refused(http.StatusNotFound)
	u.expect(u.browse(queue, "state=delayed"), "in an hour")
	u.expectCounts(queue, counts{Depth: 1, Delayed: 1})
}

func aDueMessageTakesItsPlace(u *user) {
	queue := u.queue("")
	u.put(queue, keyed("a distant")[0].delay(hour), keyed("a now")[0])
	first := u.expect(u.take(queue, 10), "a now")
	u.put(queue, keyed("a due")[0].delay(instant))
	outlast(time.Now().Add(50 * time.Millisecond))
	u.expectNothing(queue)
	u.ack(queue, first...)
	u.expect(u.await(queue, getRequest{Max: 10}), "a due")
}

func messagesExpire(u *user) {
	queue := u.queue("")
	u.put(queue, text("gone").expire(instant), text("kept").expire(hour), keyed("also gone")[0].expire(instant), keyed("after")[0])
	outlast(time.Now().Add(50 * time.Millisecond))
	u.expect(u.browse(queue, "state=ready"), "kept", "after")
	u.expect(u.drain(queue), "kept", "after")
	u.expectCounts(queue, counts{Expired: 2})
}

func aQueueExpiresItsMessages(u *user) {
	queue := u.queue(`{"expireSeconds":0.05,"maxDepth":2}`)
	u.put(queue, texts("a", "b")...)
	outlast(time.Now().Add(50 * time.Millisecond))
	// Nothing has looked at the queue yet, and still the expired take up no room.
	u.put(queue, texts("c", "d")...)
	outlast(time.Now().Add(50 * time.Millisecond))
	u.expectCounts(queue, counts{Expired: 4})
	u.expectNothing(queue)
	u.delete(queue).is(http.StatusNoContent)
}

func expirySparesLeasedAndHeld(u *user) {
	// Both must be leased before they expire, which a slow machine may need longer for.
	for life := time.Second / 2; ; life *= 2 {
		queue := u.queue("")
		u.put(queue, text("leased").expire(life.Seconds()), text("held").expire(life.Seconds()))
		expiry := time.Now().Add(life)
		got := u.take(queue, 2)
		if len(got) < 2 && life < patience {
			continue
		}
		u.hold(queue, "", u.expect(got, "leased", "held")[1])
		outlast(expiry)
		u.expectNothing(queue)
		u.expectCounts(queue, counts{Depth: 2, Leased: 1, Held: 1})
		u.ack(queue, got[0])

		u.post(queue+"/messages/"+got[1].ID+"/retry", "").is(http.StatusOK)
		if again := u.take(queue, 1); len(again) == 1 || life > 4*time.Second {
			// A retry starts the expiry again.
			u.expect(again, "held")
			return
		}
	}
}

func aFullQueueRefuses(u *user) {
	queue := u.queue(`{"maxDepth":3}`)
	u.put(queue, text("a"), text("later").delay(hour))
	full := u.post(queue+"/put", batch{texts("b", "c")})
	equal(u, "the code", full.refused(http.StatusTooManyRequests).Code, "queue_full")
	equal(u, "Retry-After is set", full.header.Get("Retry-After") != "", true)
	u.put(queue, text("b").priority(0))

	leased := u.expect(u.take(queue, 1), "a")
	u.post(queue+"/messages?priority=9", "urgent").refused(http.StatusTooManyRequests)
	u.ack(queue, leased...)
	u.put(queue, text("c"))
	u.declare(queue, `{"maxDepth":null}`).is(http.StatusOK)
	u.put(queue, text("d"))
	u.expect(u.drain(queue), "c", "d", "b")
}
