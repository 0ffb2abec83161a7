package blackbox

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"
)

var resourceCases = []func(*user){
	serviceRoutesNeedNoKey, defaultSettings, onlyNamedSettingsChange, partitionsAreFixed, namesAreExact,
	listingsPage, deleteSparesMessages, aRecreatedNameStartsAfresh, statsFollowMessages,
}

func serviceRoutesNeedNoKey(u *user) {
	u.holding("").fetch("/healthz").is(http.StatusOK)
	document := decode[struct {
		OpenAPI string `json:"openapi"`
	}](u.holding("").fetch("/openapi.json").is(http.StatusOK))
	equal(u, "an OpenAPI 3 document", strings.HasPrefix(document.OpenAPI, "3."), true)
}

func defaultSettings(u *user) {
	source := settings{Ordering: "key", Lease: 30, MaxAttempts: 10, Backoff: 1, MaxBackoff: 300}
	queue := source
	queue.Partitions, queue.MaxMessageBytes, queue.Dedup = 1, 10<<20, 86400
	equal(u, "a queue", u.describe(u.queue("")).settings, queue)

	topic := u.topic("")
	described := u.describe(topic)
	equal(u, "a topic", described.settings, settings{Partitions: 8, MaxMessageBytes: 10 << 20, Dedup: 86400})
	equal(u, "its name", described.Name, path.Base(topic))
	equal(u, "partitions in its stats", len(described.Stats.Partitions), 8)
	equal(u, "a subscription", u.describe(u.subscribe(topic, "")).settings, source)
}

func onlyNamedSettingsChange(u *user) {
	u.onBothSources(`{"leaseSeconds":7.5,"maxAttempts":3,"ordering":"none"}`, func(_, source string) {
		want := u.describe(source).settings
		equal(u, "leaseSeconds", want.Lease, 7.5)
		u.declare(source, "").is(http.StatusOK)
		equal(u, "after an empty PUT", u.describe(source).settings, want)

		changed := u.declare(source, `{"maxAttempts":0,"leaseSeconds":null}`).is(http.StatusOK)
		want.MaxAttempts, want.Lease = 0, 30
		equal(u, "the reply", decode[description](changed).settings, want)
		equal(u, "after the change", u.describe(source).settings, want)
	})
}

func partitionsAreFixed(u *user) {
	for _, address := range []string{u.queue(`{"partitions":3}`), u.topic(`{"partitions":3}`)} {
		u.declare(address, `{"partitions":3}`).is(http.StatusOK)
		u.declare(address, `{"partitions":4,"dedupSeconds":5}`).refused(http.StatusConflict, "partitions")
		after := u.describe(address)
		equal(u, "partitions", after.Partitions, 3)
		equal(u, "dedupSeconds", after.Dedup, 86400)
	}
}

func namesAreExact(u *user) {
	name := unique()
	longest := name + strings.Repeat("._-", 100)[:249-len(name)]
	addresses := []string{"queues/" + name, "queues/" + strings.ToLower(name) + "x", "queues/" + strings.ToUpper(name) + "X", "queues/" + longest}
	for _, address := range addresses {
		u.declare(address, "").is(http.StatusCreated)
		u.put(address, text(address))
	}
	u.declare("topics/"+name, "").is(http.StatusCreated)
	u.put("topics/"+name, text("the topic's"))
	for _, address := range addresses {
		u.expect(u.drain(address), address)
	}
}

type listing struct {
	Queues        []description `json:"queues"`
	Topics        []description `json:"topics"`
	Subscriptions []description `json:"subscriptions"`
	Next          *string       `json:"next"`
}

// list returns the names on every page of a collection.
func (u *user) list(collection string) (names []string) {
	u.Helper()
	for after := ""; ; {
		got := decode[listing](u.fetch(collection + "?limit=2" + after).is(http.StatusOK))
		listed := slices.Concat(got.Queues, got.Topics, got.Subscriptions)
		if len(listed) > 2 || (got.Queues == nil && got.Topics == nil && got.Subscriptions == nil) {
			u.Fatalf("a page of at most 2 is %+v", got)
		}
		for _, one := range listed {
			names = append(names, one.Name)
		}
		if got.Next == nil {
			return names
		}
		after = "&after=" + url.QueryEscape(*got.Next)
	}
}

func listingsPage(u *user) {
	prefix := unique()
	names := numbered(prefix, 3)
	topic := "topics/" + names[0]
	// A key for these names alone keeps other cases' queues and topics out of the pages.
	owner := u.holding(u.mint(rights{Admin: []string{"queues/" + prefix, "topics/" + prefix}}).Secret)
	for _, collection := range []string{"queues", "topics", topic + "/subscriptions"} {
		if collection == topic+"/subscriptions" {
			equal(u, "subscriptions at first", owner.list(collection), nil)
		}
		for _, name := range slices.Backward(names) {
			u.declare(collection+"/"+name, "").is(http.StatusCreated)
		}
		equal(u, collection, owner.list(collection), names)
	}
}

func deleteSparesMessages(u *user) {
	u.onBothSources("", func(destination, source string) {
		u.put(destination, text("kept"))
		u.delete(source).refused(http.StatusConflict, "force")
		leased := u.expect(u.take(source, 1), "kept")
		u.delete(source + "?force=false").refused(http.StatusConflict)
		u.hold(source, "", leased...)
		u.delete(source).refused(http.StatusConflict)
		u.delete(source + "/messages/" + leased[0].ID).is(http.StatusNoContent)
		u.delete(source).is(http.StatusNoContent)
		u.fetch(source).refused(http.StatusNotFound)
		u.delete(source).refused(http.StatusNotFound)
		u.post(getPath(source), "").refused(http.StatusNotFound)
	})

	topic := u.topic("")
	subscription := u.subscribe(topic, "")
	u.put(topic, text("kept"))
	u.delete(topic).refused(http.StatusConflict)
	u.delete(topic + "?force=true").is(http.StatusNoContent)
	u.post(topic+"/put", batch{texts("late")}).refused(http.StatusNotFound)
	u.declare(topic, "").is(http.StatusCreated)
	u.fetch(subscription).refused(http.StatusNotFound)
}

func aRecreatedNameStartsAfresh(u *user) {
	queue := u.queue(`{"maxAttempts":3}`)
	u.once("same").put(queue, texts("old", "older")...)
	old := u.take(queue, 1)
	u.delete(queue + "?force=true").is(http.StatusNoContent)
	u.declare(queue, "").is(http.StatusCreated)
	equal(u, "maxAttempts", u.describe(queue).MaxAttempts, 10)

	u.once("same").put(queue, text("new"))
	u.expect(u.take(queue, 10), "new")
	equal(u, "a deleted source's receipt", u.settle(queue, "ack", settlement{}, old...), receipts(old))
	u.expectCounts(queue, counts{Depth: 1, Leased: 1})
}

func statsFollowMessages(u *user) {
	u.onBothSources("", func(destination, source string) {
		u.expectCounts(source, counts{})
		began := time.Now()
		u.put(destination, texts("a", "b", "c", "d", "e")...)
		outlast(time.Now().Add(20 * tick))
		if oldest := u.describe(source).Stats.Oldest; oldest < 0.02 || oldest > (time.Since(began)+tick).Seconds() {
			u.Errorf("oldestSeconds is %v, %v after the put began", oldest, time.Since(began))
		}
		got := u.take(source, 4)
		u.expectCounts(source, counts{Depth: 5, Leased: 4})
		u.ack(source, got[1])
		u.hold(source, "", got[2])
		u.nack(source, settlement{Delay: new(float64(hour))}, got[3])
		u.expectCounts(source, counts{Depth: 4, Leased: 1, Held: 1, Delayed: 1})
	})
}
