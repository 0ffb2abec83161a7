package blackbox

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"time"
)

var webhookCases = []func(*user){
	aWebhookGetsSignedBatches, aWebhookFailsPartOfABatch, aFailingWebhookSpendsAttempts, aDownWebhookSpendsNone,
	aTimeoutSpendsAnAttempt, concurrencyBoundsCalls, aRateLimitSpacesCalls, aSlowWebhookDelaysNoOther,
	notifyOnlyKicksUntilFetched, aTargetCanComeAndGo, secretsRotateAndStaySecret, targetsNeedRights, badTargetsAreRefused,
}

const quickBackoff = `"backoffSeconds":0.1,"maxBackoffSeconds":0.1`

func aWebhookGetsSignedBatches(u *user) {
	h := u.newHook()
	u.onBothSources("{"+h.target(`,"max":2`)+"}", func(destination, source string) {
		u.untilDone(source)
		binary := outgoing{content: content{BodyBase64: []byte("\xff"), Key: "k"}}.attribute("type", "image")
		stored := u.put(destination, binary, text("b"), text("c"))
		first := h.expectCall("\xff", "b")
		equal(u, "the source", first.Source, source)
		equal(u, "ids", ids(first.Messages), ids(stored[:2]))
		equal(u, "attributes", first.Messages[0].Attributes, binary.Attributes)
		u.expectCounts(source, counts{Depth: 3, Leased: 2})
		first.answer(http.StatusOK, "thank you")
		h.expectCall("c").succeed()
		u.awaitCounts(source, counts{})
	})
}

func aWebhookFailsPartOfABatch(u *user) {
	h := u.newHook()
	queue := u.activeQueue(h.target(""), quickBackoff)
	stored := u.put(queue, keyed("a1", "b1", "b2", "c1")...)
	h.expectCall("a1", "b1", "b2", "c1").answer(http.StatusOK, fmt.Sprintf(`{"failed":[%q,%q]}`, stored[1].ID, stored[2].ID))
	equal(u, "attempts", attempts(u.expect(h.accept(2), "b1", "b2")), []int{2, 1})
	u.awaitCounts(queue, counts{})
}

func aFailingWebhookSpendsAttempts(u *user) {
	h := u.newHook()
	queue := u.activeQueue(h.target(`,"max":1`), `"maxAttempts":3`, quickBackoff)
	u.put(queue, keyed("a1", "a2")...)
	for i, status := range []int{http.StatusTemporaryRedirect, http.StatusBadRequest, http.StatusInternalServerError} {
		call := h.expectCall("a1")
		equal(u, "attempts", attempts(call.Messages), []int{i + 1})
		call.answer(status, "")
	}
	u.awaitCounts(queue, counts{Depth: 2, Held: 1})
	held := u.browse(queue, "state=held")[0]
	equal(u, "lastError names the status", strings.Contains(held.LastError, "500"), true)

	u.post(queue+"/messages/"+held.ID+"/retry", `{"body":"a mended"}`).is(http.StatusOK)
	u.expect(h.accept(2), "a mended", "a2")
}

func aDownWebhookSpendsNone(u *user) {
	h := u.newHook()
	queue := u.activeQueue(h.target(""), `"maxAttempts":1`, quickBackoff)
	u.put(queue, text("a"))
	for _, status := range []int{401, 403, 404, 429, 502, 504, 503} {
		call := h.expectCall("a")
		equal(u, "attempts", attempts(call.Messages), []int{1})
		call.answer(status, "")
	}
	last := h.expectCall("a")
	equal(u, "targetError names the status", strings.Contains(u.awaitTargetError(queue, true), "503"), true)
	last.succeed()
	u.awaitCounts(queue, counts{})
	u.awaitTargetError(queue, false)
}

func aTimeoutSpendsAnAttempt(u *user) {
	queue := u.activeQueue(u.newHook().target(`,"timeoutSeconds":0.3`), `"maxAttempts":1`, quickBackoff)
	u.put(queue, text("never answered"))
	u.awaitCounts(queue, counts{Depth: 1, Held: 1})
}

func concurrencyBoundsCalls(u *user) {
	h := u.newHook()
	queue := u.activeQueue(h.target(`,"max":1,"concurrency":3`))
	u.put(queue, keyed("a1", "a2", "b1", "c1", "d1")...)
	inFlight := map[string]hookCall{}
	for range 3 {
		call := h.next()
		inFlight[call.Messages[0].text()] = call
	}
	u.expectAnyOrder(u.browse(queue, "state=leased"), "a1", "b1", "c1")
	equal(u, "further calls", len(h.calls), 0)

	inFlight["b1"].succeed()
	h.expectCall("d1").succeed()
	u.awaitCounts(queue, counts{Depth: 3, Leased: 2})
	inFlight["a1"].succeed()
	h.expectCall("a2").succeed()
	inFlight["c1"].succeed()
	u.awaitCounts(queue, counts{})
}

func aRateLimitSpacesCalls(u *user) {
	h := u.newHook()
	queue := u.activeQueue(h.target(`,"max":2,"concurrency":3,"ratePerSecond":10`))
	began, sent := time.Now(), numbered("m", 10)
	u.put(queue, texts(sent...)...)
	u.expectAnyOrder(h.accept(len(sent)), sent...)
	u.notBefore("the fifth pair came", began.Add(800*time.Millisecond))
}

func aSlowWebhookDelaysNoOther(u *user) {
	slow, quick, topic := u.newHook(), u.newHook(), u.topic(`{"partitions":1}`)
	u.untilDone(u.subscribe(topic, "{"+slow.target("")+"}"))
	u.untilDone(u.subscribe(topic, "{"+quick.target("")+"}"))
	u.put(topic, text("a"))
	waiting := slow.expectCall("a")
	u.put(topic, text("b"))
	u.expect(quick.accept(2), "a", "b")
	waiting.succeed()
	u.expect(slow.accept(1), "b")
}

func notifyOnlyKicksUntilFetched(u *user) {
	h := u.newHook()
	queue := u.activeQueue(h.target(`,"notifyOnly":true`), quickBackoff)
	u.put(queue, texts("a", "b")...)
	for range 3 {
		kick := h.expectCall()
		equal(u, "the source", kick.Source, queue)
		u.expectCounts(queue, counts{Depth: 2})
		kick.succeed()
	}
	equal(u, "attempts", attempts(u.expect(u.drain(queue), "a", "b")), []int{1, 1})
}

func aTargetCanComeAndGo(u *user) {
	h := u.newHook()
	queue := u.activeQueue()
	u.put(queue, text("backlog"), text("delayed").delay(0.5))
	u.declare(queue, "{"+h.target("")+"}").is(http.StatusOK)
	u.expectAnyOrder(h.accept(2), "backlog", "delayed")
	u.awaitCounts(queue, counts{})

	u.declare(queue, `{"paused":true}`).is(http.StatusOK)
	u.put(queue, text("after a pause"))
	resumed := time.Now()
	u.declare(queue, `{"paused":false}`).is(http.StatusOK)
	call := h.expectCall("after a pause")
	equal(u, "it came during the pause", call.arrived.Before(resumed), false)
	call.succeed()
	u.awaitCounts(queue, counts{})

	u.declare(queue, `{"target":null}`).is(http.StatusOK)
	u.put(queue, text("for a consumer"))
	u.expect(u.collect(queue, 1), "for a consumer")
	equal(u, "further calls", len(h.calls), 0)
}

func secretsRotateAndStaySecret(u *user) {
	const formerKey = "the key from before the rotation"
	h, idle, apiKey := u.newHook(), u.queue(""), u.mint(rights{Put: []string{"queues/"}, Consume: []string{"queues/"}}).Secret
	hooked := u.activeQueue(h.target(fmt.Sprintf(`,"previousSecret":%q`, secretOf(formerKey))))
	linked := u.activeQueue(pushTo(u.URL, u.queue(""), apiKey), pullFrom(u.URL, idle, apiKey))
	shown := [][]byte{u.fetch(hooked).body, u.declare(hooked, `{"maxAttempts":5}`).body, u.fetch(linked).body}
	for i, want := range []string{h.url, h.url, idle} {
		equal(u, "the settings name "+want, bytes.Contains(shown[i], []byte(want)), true)
		for _, secret := range []string{secretOf(signingKey)[6:], secretOf(formerKey)[6:], apiKey} {
			equal(u, "a secret is read back", bytes.Contains(shown[i], []byte(secret)), false)
		}
	}

	u.put(hooked, text("a"))
	call := h.expectCall("a")
	equal(u, "signed with the former key too", call.signedWith(formerKey), true)
	call.succeed()
}

func targetsNeedRights(u *user) {
	h := u.newHook()
	queue, other := u.activeQueue(), u.queue("")
	local := u.holding(u.mint(rights{Admin: []string{"queues/"}, Put: []string{other}, Consume: []string{""}}).Secret)
	for _, field := range []string{h.target(""), routeTo(u.queue("")), pushTo(u.URL, other, u.Key), pullFrom(u.URL, other, u.Key)} {
		local.declare(queue, "{"+field+"}").refused(http.StatusForbidden)
	}
	local.declare(queue, "{"+routeTo(other)+"}").is(http.StatusOK)

	stranger := u.holding(u.mint(rights{Put: []string{other}}).Secret)
	stranger.post(other+"/link/offer", `{"peer":"1","max":1}`).refused(http.StatusForbidden)
}

func badTargetsAreRefused(u *user) {
	h := u.newHook()
	queue := "queues/" + unique()
	for _, bad := range []badInput{
		{`"target":{}`, "url"}, {`"target":"somewhere"`, "object"}, {fmt.Sprintf(`"target":{"url":%q}`, h.url), "secret"},
		{fmt.Sprintf(`"target":{"url":%q,"secret":"not base64!"}`, h.url), "base64"},
		{fmt.Sprintf(`"target":{"url":"no URL","secret":%q}`, secretOf(signingKey)), "url"},
		{h.target(`,"destination":"queues/q"`), "exactly one"}, {h.target(`,"max":1001`), "max"},
		{h.target(`,"concurrency":-1`), "concurrency"}, {h.target(`,"timeoutSeconds":301`), "timeoutSeconds"},
		{h.target(`,"ratePerSecond":-1`), "ratePerSecond"}, {h.target(`,"headers":{}`), "headers"},
		{routeTo("orders"), "destination"}, {fmt.Sprintf(`"target":{"broker":%q}`, h.url), "destination"},
		{pullFrom(h.url, "topics/t", "key"), "source"}, {`"pull":{"source":"queues/q"}`, "broker"},
	} {
		u.declare(queue, "{"+bad.input+"}").refused(http.StatusBadRequest, bad.named)
	}
	u.fetch(queue).refused(http.StatusNotFound)
	u.declare("topics/"+unique(), "{"+h.target("")+"}").refused(http.StatusBadRequest, "target")
}
