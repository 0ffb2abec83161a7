package blackbox

import (
	"fmt"
	"net/http"
	"path"
)

var deadLetterCases = []func(*user){
	deadLettersUnblockTheirKey, aLapseCanMakeADeadLetter, aHoldIsNoDeadLetter, withoutRoomADeadLetterIsHeld,
	redriveKeepsKeyOrder, redriveReachesOneSubscription,
}

// oneAttempt is the settings of a source whose every failure is a dead letter.
func oneAttempt(deadLetters string) string {
	return fmt.Sprintf(`{"maxAttempts":1,"deadLetter":%q}`, path.Base(deadLetters))
}

// failEach nacks the next count messages, one at a time.
func (u *user) failEach(source string, count int) {
	u.Helper()
	for range count {
		u.nack(source, settlement{Error: "no such customer"}, u.await(source, getRequest{})...)
	}
}

func deadLettersUnblockTheirKey(u *user) {
	dead := u.queue("")
	u.onBothSources(oneAttempt(dead), func(destination, source string) {
		bad := keyed("a\x00bad")[0].attribute("type", "order").correlated("c")
		u.put(destination, bad, keyed("a good")[0])
		u.failEach(source, 1)
		u.expect(u.collect(source, 1), "a good")
		u.awaitCounts(source, counts{})

		letter := u.collect(dead, 1)[0]
		equal(u, "the dead letter", letter.content, bad.priority(4).content)
		equal(u, "deadLetterSource", letter.DeadLetterSource, source)
		equal(u, "lastError", letter.LastError, "no such customer")
		equal(u, "its attempt", letter.Attempt, 1)
	})
}

func aLapseCanMakeADeadLetter(u *user) {
	dead := u.queue("")
	queue := u.queue(oneAttempt(dead))
	u.put(queue, text("crashes its consumer"))
	u.get(queue, getRequest{Lease: instant})
	letter := u.expect(u.collect(dead, 1), "crashes its consumer")[0]
	equal(u, "it has a reason", letter.LastError != "", true)
	u.expectCounts(queue, counts{})
}

func aHoldIsNoDeadLetter(u *user) {
	dead := u.queue("")
	queue := u.queue(oneAttempt(dead))
	u.put(queue, texts("held", "dead")...)
	u.hold(queue, "ask the customer", u.take(queue, 1)...)
	u.failEach(queue, 1)
	u.expect(u.collect(dead, 1), "dead")
	u.expect(u.browse(queue, "state=held"), "held")
}

func withoutRoomADeadLetterIsHeld(u *user) {
	full, missing := u.queue(`{"maxDepth":1}`), u.queue("")
	sources := []string{u.queue(oneAttempt(full)), u.queue(oneAttempt(missing))}
	u.put(full, text("filler"))
	u.delete(missing).is(http.StatusNoContent)
	for _, source := range sources {
		u.put(source, text("kept"))
		u.failEach(source, 1)
		u.awaitCounts(source, counts{Depth: 1, Held: 1})
		u.expect(u.browse(source, "state=held"), "kept")
	}
	u.expectCounts(full, counts{Depth: 1})
	u.fetch(missing).refused(http.StatusNotFound)
}

func redriveKeepsKeyOrder(u *user) {
	dead := u.queue("")
	first, second := u.queue(oneAttempt(dead)), u.queue(oneAttempt(dead))
	u.put(first, keyed("a1", "a2", "a3")...)
	u.put(second, keyed("b1", "c1")...)
	u.failEach(first, 3)
	u.failEach(second, 2)
	u.awaitCounts(dead, counts{Depth: 5})

	letters := u.browse(dead, "state=ready")
	u.post(dead+"/messages/"+letters[len(letters)-1].ID+"/retry", `{"body":"c mended"}`).is(http.StatusOK)
	u.expect(u.collect(second, 1), "c mended")
	equal(u, "a dry run", u.post(dead+"/retry", `{"state":"ready","dryRun":true}`).page().Count, 4)
	u.expectNothing(first)
	equal(u, "sent back", u.bulk(dead, "retry", `{"state":"ready"}`), 4)
	equal(u, "sent back by a second run", u.bulk(dead, "retry", `{"state":"ready"}`), 0)
	equal(u, "attempts", attempts(u.expect(u.drain(first), "a1", "a2", "a3")), []int{1, 1, 1})
	u.expect(u.drain(second), "b1")
	u.expectCounts(dead, counts{})
}

func redriveReachesOneSubscription(u *user) {
	dead, topic := u.queue(""), u.topic(`{"partitions":2}`)
	failing, healthy := u.subscribe(topic, oneAttempt(dead)), u.subscribe(topic, "")
	u.put(topic, keyed("a1", "a2")...)
	u.expect(u.drain(healthy), "a1", "a2")
	u.failEach(failing, 2)
	u.awaitCounts(dead, counts{Depth: 2})

	equal(u, "sent back", u.bulk(dead, "retry", `{"state":"ready"}`), 2)
	u.expectCounts(failing, counts{Depth: 2})
	u.expect(u.drain(failing), "a1", "a2")
	u.expectCounts(failing, counts{})
	u.expectNothing(healthy)
	u.expectAnyOrder(u.drain(u.subscribe(topic, `{"from":"earliest"}`)), "a1", "a2")
}
