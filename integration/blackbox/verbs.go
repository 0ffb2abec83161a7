package blackbox

import (
	"crypto/rand"
	"net/http"
	"net/url"
	"path"
	"time"
)

const (
	// hour is a lease or a delay that no run outlives, in seconds.
	hour = 3600
	// instant is one that is over at once.
	instant = 0.05
	// longPoll is as long as a call may wait.
	longPoll = 20
	maxBatch = 1000
)

func unique() string { return "bb-" + rand.Text()[:12] }

// create returns the address of a new resource in a collection.
func (u *user) create(collection, settings string) string {
	u.Helper()
	address := collection + "/" + unique()
	u.declare(address, settings).is(http.StatusCreated)
	return address
}

func (u *user) queue(settings string) string {
	u.Helper()
	return u.create("queues", settings)
}

func (u *user) topic(settings string) string {
	u.Helper()
	return u.create("topics", settings)
}

func (u *user) subscribe(topic, settings string) string {
	u.Helper()
	return u.create(topic+"/subscriptions", settings)
}

// onBothSources runs a check on a queue, then on a subscription.
func (u *user) onBothSources(settings string, check func(destination, source string)) {
	queue := u.queue(settings)
	u.Log("on a queue")
	check(queue, queue)
	topic := u.topic(`{"partitions":1}`)
	u.Log("on a subscription")
	check(topic, u.subscribe(topic, settings))
}

func (u *user) describe(address string) description {
	u.Helper()
	return decode[description](u.fetch(address).is(http.StatusOK))
}

func (u *user) expectCounts(source string, want counts) {
	u.Helper()
	equal(u, "stats", u.describe(source).Stats.counts, want)
}

// awaitCounts is for what the broker does by itself.
func (u *user) awaitCounts(source string, want counts) {
	u.Helper()
	var got counts
	defer func() {
		if got != want {
			u.Logf("stats are %+v, want %+v", got, want)
		}
	}()
	u.eventually("the expected stats", func() bool {
		got = u.describe(source).Stats.counts
		return got == want
	})
}

func (u *user) put(destination string, messages ...outgoing) []message {
	u.Helper()
	stored := u.post(destination+"/put", batch{messages}).page().Messages
	equal(u, "confirmations", len(stored), len(messages))
	return stored
}

func getPath(source string) string {
	if path.Dir(source) == "queues" {
		return source + "/get"
	}
	return source + "/poll"
}

// get asks again for as long as the reply says "more". Its leases last an hour
// unless the request says otherwise.
func (u *user) get(source string, request getRequest) page {
	u.Helper()
	if request.Lease == 0 {
		request.Lease = hour
	}
	stale := []string{}
	for start := time.Now(); time.Since(start) < patience; request.Ack = nil {
		got := u.post(getPath(source), request).page()
		if got.Messages == nil || got.Stale == nil {
			u.Fatalf("a list is null or absent in %+v", got)
		}
		stale = append(stale, got.Stale...)
		if len(got.Messages) > 0 || !got.More {
			got.Stale = stale
			return got
		}
	}
	u.Fatalf(`%s answers "more" for ever`, source)
	return page{}
}

// take leases up to most of the messages that are deliverable now.
func (u *user) take(source string, most int) []message {
	u.Helper()
	return u.get(source, getRequest{Max: most}).Messages
}

// await long-polls until something comes.
func (u *user) await(source string, request getRequest) (messages []message) {
	u.Helper()
	request.Wait = longPoll
	u.eventually("a delivery from "+source, func() bool {
		messages = u.get(source, request).Messages
		return len(messages) > 0
	})
	return messages
}

// collect waits for count messages, acknowledging each.
func (u *user) collect(source string, count int) (all []message) {
	u.Helper()
	for len(all) < count {
		got := u.await(source, getRequest{Max: maxBatch})
		u.ack(source, got...)
		all = append(all, got...)
	}
	return all
}

// drain takes all that is deliverable, acknowledging with the next get.
func (u *user) drain(source string) (all []message) {
	u.Helper()
	var last []message
	for {
		got := u.get(source, getRequest{Max: maxBatch, Ack: receipts(last)})
		equal(u, "stale receipts", got.Stale, nil)
		if last = got.Messages; len(last) == 0 {
			return all
		}
		all = append(all, last...)
	}
}

func (u *user) expectNothing(source string) {
	u.Helper()
	u.expect(u.take(source, maxBatch))
}

// settle returns the stale receipts of an ack, nack or extend.
func (u *user) settle(source, verb string, how settlement, messages ...message) []string {
	u.Helper()
	how.Receipts = receipts(messages)
	stale := u.post(source+"/"+verb, how).page().Stale
	if stale == nil {
		u.Fatalf("stale is null or absent in the reply to %s", verb)
	}
	return stale
}

func (u *user) ack(source string, messages ...message) {
	u.Helper()
	equal(u, "stale receipts", u.settle(source, "ack", settlement{}, messages...), nil)
}

func (u *user) nack(source string, how settlement, messages ...message) {
	u.Helper()
	equal(u, "stale receipts", u.settle(source, "nack", how, messages...), nil)
}

// noBackoff gives messages back for delivery at once.
var noBackoff = settlement{Delay: new(0.0)}

func (u *user) hold(source, reason string, messages ...message) {
	u.Helper()
	u.nack(source, settlement{Hold: true, Error: reason}, messages...)
}

// browse follows every page.
func (u *user) browse(source, query string) (all []message) {
	u.Helper()
	for after := ""; ; {
		got := u.fetch(source + "/messages?" + query + after).page()
		if got.Messages == nil {
			u.Fatal("messages is null or absent in a browse")
		}
		if all = append(all, got.Messages...); got.Next == "" {
			return all
		}
		after = "&after=" + url.QueryEscape(got.Next)
	}
}

// bulk repeats a retry or purge for as long as the reply says "more".
func (u *user) bulk(source, verb, request string) (count int) {
	u.Helper()
	u.eventually("the end of a bulk "+verb, func() bool {
		step := u.post(source+"/"+verb, request).page()
		count += step.Count
		return !step.More
	})
	return count
}
