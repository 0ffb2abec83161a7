package blackbox

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/millrace/millrace/pkg/wire"
)

var badInputCases = []func(*user){
	badMessagesAreRefused, badRequestsAreRefused, badSettingsAreRefused, badPathsAreRefused, badQueriesAreRefused,
	unknownNamesAreRefused, oversizedRequestsAreRefused, badEncodingsAreRefused,
}

// badInput is what to send, and a word that the refusal must hold.
type badInput struct{ input, named string }

func badMessagesAreRefused(u *user) {
	queue, topic := u.queue(""), u.topic("")
	subscription := u.subscribe(topic, "")
	refuse := func(destination string, inputs []badInput) {
		for _, bad := range inputs {
			u.post(destination+"/put", `{"messages":[{"body":"sound"},`+bad.input+`]}`).refused(http.StatusBadRequest, bad.named)
		}
	}
	refuse(queue, []badInput{
		{`{}`, "body"}, {`null`, "body"}, {`"text"`, "object"}, {`{"body":"a","bodyBase64":"YQ=="}`, "bodyBase64"},
		{`{"body":{"a":1}}`, "string"}, {"{\"body\":\"caf\xe9\"}", "UTF-8"}, {`{"body":"\ud800"}`, "surrogate"},
		{`{"bodyBase64":"not base64!"}`, "bodyBase64"}, {`{"body":"a","body":"b"}`, "duplicate"},
		{`{"Body":"a"}`, "Body"}, {`{"body":"a","uploadId":"u"}`, "uploadId"}, {`{"body":"a","key":7}`, "key"},
		{`{"body":"a","attributes":{"n":1}}`, "attributes"}, {`{"body":"a","attributes":{"n":null}}`, "attributes"},
		{`{"body":"a","priority":10}`, "priority"}, {`{"body":"a","priority":-1}`, "priority"},
		{`{"body":"a","priority":1.5}`, "priority"}, {`{"body":"a","partition":0}`, "partition"},
		{`{"body":"a","delaySeconds":-1}`, "delaySeconds"}, {`{"body":"a","delaySeconds":1e300}`, "delaySeconds"},
		{`{"body":"a","deliverAt":"tomorrow"}`, "deliverAt"}, {`{"body":"a","expireSeconds":-1}`, "expireSeconds"},
		{`{"body":"a","delaySeconds":1,"deliverAt":"2099-01-01T00:00:00Z"}`, "deliverAt"},
		{`{"body":"a","replyTo":"replies"}`, "replyTo"}, {`{"body":"a","replyTo":"topics/t"}`, "replyTo"},
	})
	refuse(topic, []badInput{
		{`{"body":"a","partition":8}`, "partition"}, {`{"body":"a","partition":-1}`, "partition"},
		{`{"body":"a","priority":4}`, "priority"}, {`{"body":"a","delaySeconds":1}`, "delaySeconds"},
		{`{"body":"a","expireSeconds":1}`, "expireSeconds"},
	})
	u.expectCounts(queue, counts{})
	u.expectCounts(subscription, counts{})
}

func badRequestsAreRefused(u *user) {
	queue, topic := u.queue(""), u.topic("")
	subscription := u.subscribe(topic, "")
	u.put(queue, texts("leased", "ready")...)
	leased := u.take(queue, 1)[0]
	with := func(field string) string { return fmt.Sprintf(`{"receipts":[%q],%s}`, leased.Receipt, field) }
	acking := func(field string) string { return fmt.Sprintf(`{"ack":[%q],%s}`, leased.Receipt, field) }
	for path, inputs := range map[string][]badInput{
		queue + "/put": {
			{``, "message"}, {`{"messages":[]}`, "message"}, {`{"messages":[{"body":"a"}`, "JSON"}, {`hello`, "JSON"},
			{`[{"body":"a"}]`, "object"}, {`{"messages":[{"body":"a"}]}{}`, "JSON"}, {`{"messages":{"body":"a"}}`, "array"},
			{`{"messages":[{"body":"a","key":` + strings.Repeat("[", 100_000), "JSON"},
		},
		queue + "/get": {
			{acking(`"max":0`), "max"}, {acking(`"max":1001`), "1000"},
			{acking(`"max":"1"`), "max"}, {acking(`"waitSeconds":20.5`), "waitSeconds"},
			{acking(`"waitSeconds":-1`), "waitSeconds"}, {acking(`"leaseSeconds":0`), "leaseSeconds"},
			{acking(`"leaseSeconds":1e99`), "leaseSeconds"}, {acking(`"wait":1`), "wait"}, {`null`, "object"},
		},
		queue + "/ack":         {{with(`"hold":true`), "hold"}, {`{"receipts":"one"}`, "receipts"}, {`{"receipts":[1]}`, "receipts"}},
		queue + "/nack":        {{with(`"delaySeconds":-1`), "delaySeconds"}, {with(`"hold":"yes"`), "hold"}},
		queue + "/extend":      {{with(`"leaseSeconds":-1`), "leaseSeconds"}},
		queue + "/purge":       {{`{"state":"all"}`, "state"}, {`{"state":"ready","limit":-1}`, "limit"}, {`{"state":"ready","dryrun":true}`, "dryrun"}},
		subscription + "/poll": {{`{"correlationId":"c"}`, "correlationId"}},
		subscription + "/seek": {{``, "earliest"}, {`{"to":"start"}`, "earliest"}, {`{"to":5}`, "earliest"}, {`{"to":{"8":0}}`, "partition"}},
		"transactions": {
			{`{"put":[{"destination":"orders","messages":[{"body":"a"}]}]}`, "destination"},
			{fmt.Sprintf(`{"put":[{"destination":%q,"messages":[{"body":"a"}]}]}`, subscription), "topic"},
		},
	} {
		for _, bad := range inputs {
			u.post(path, bad.input).refused(http.StatusBadRequest, bad.named)
		}
	}
	u.once(strings.Repeat("k", 256)).post(queue+"/messages", "x").refused(http.StatusBadRequest, "Idempotency-Key")
	u.expectCounts(queue, counts{Depth: 2, Leased: 1})
}

func badSettingsAreRefused(u *user) {
	topic := u.topic("")
	for collection, inputs := range map[string][]badInput{
		"queues": {
			{`{"ordering":"fifo"}`, "ordering"}, {`{"leaseSeconds":0}`, "leaseSeconds"}, {`{"leaseSeconds":"30s"}`, "leaseSeconds"},
			{`{"maxAttempts":-1}`, "maxAttempts"}, {`{"backoffSeconds":-1}`, "backoffSeconds"}, {`{"maxDepth":-1}`, "maxDepth"},
			{`{"partitions":0}`, "partitions"}, {`{"deadLetter":"a b"}`, "a b"}, {`{"paused":1}`, "paused"},
			{`{"maxMessageBytes":104857601}`, "maxMessageBytes"}, {`{"from":"earliest"}`, "from"}, {`{"fifo":true}`, "fifo"},
		},
		"topics": {{`{"partitions":257}`, "partitions"}, {`{"ordering":"key"}`, "ordering"}, {`{"maxDepth":1}`, "maxDepth"}},
		topic + "/subscriptions": {
			{`{"from":"yesterday"}`, "from"}, {`{"filter":{"type":["a"]}}`, "type"},
			{`{"filter":{"attributes":{"type":"a"}}}`, "array"}, {`{"partitions":2}`, "partitions"},
		},
	} {
		address := collection + "/" + unique()
		for _, bad := range inputs {
			u.declare(address, bad.input).refused(http.StatusBadRequest, bad.named)
		}
		u.fetch(address).refused(http.StatusNotFound)
	}
}

func badPathsAreRefused(u *user) {
	for _, name := range []string{"a%20b", "caf%C3%A9", "a*", "a:b", strings.Repeat("n", 250)} {
		equal(u, "the code", u.declare("queues/"+name, "").refused(http.StatusBadRequest, "name").Code, "invalid_name")
	}
	// A gateway may decode a path before we see it, which changes only the status.
	name := unique()
	for _, path := range []string{"queues/..", "queues/.", "queues/%2E%2E", "queues/a%2Fb", "queues/x/../" + name, "queues//" + name, "queues/" + name + "/"} {
		if refusal := u.declare(path, ""); refusal.status == http.StatusNotFound {
			refusal.refused(http.StatusNotFound)
		} else {
			refusal.refused(http.StatusBadRequest)
		}
	}
	u.fetch("queues/" + name).refused(http.StatusNotFound)
	u.fetch("/v2/queues").refused(http.StatusNotFound)
	u.post(u.topic("")+"/get", "").refused(http.StatusNotFound)
	wrongMethod := u.fetch(u.queue("") + "/get")
	wrongMethod.refused(http.StatusMethodNotAllowed, "POST")
	equal(u, "Allow", wrongMethod.header.Get("Allow"), "POST")
}

func badQueriesAreRefused(u *user) {
	queue, topic := u.queue(""), u.topic("")
	for _, bad := range []badInput{
		{"prio=1", "prio"}, {"key=a&key=b", "key"}, {"attr.a=1&attr.a=2", "attr.a"}, {"key=%FF", "UTF-8"},
		{"priority=high", "priority"}, {"priority=10", "priority"}, {"delaySeconds=NaN", "delaySeconds"},
		{"deliverAt=2099-01-01", "deliverAt"}, {"partition=0", "partition"},
	} {
		u.post(queue+"/messages?"+bad.input, "x").refused(http.StatusBadRequest, bad.named)
	}
	for _, bad := range []badInput{
		{queue + "/messages?state=dead", "state"}, {queue + "/messages?limit=0", "limit"}, {queue + "/messages?after=!", "after"},
		{"queues?limit=ten", "limit"}, {topic + "/partitions/x/messages", "partition"},
		{topic + "/partitions/0/messages?offset=-1", "offset"}, {topic + "/partitions/0/messages?waitSeconds=21", "waitSeconds"},
		{topic + "/partitions/0/messages?offset=0&time=2020-01-01T00:00:00Z", "time"},
	} {
		u.fetch(bad.input).refused(http.StatusBadRequest, bad.named)
	}
	u.post(queue+"/get?max=10", "").refused(http.StatusBadRequest, "max")
	u.delete(queue+"?force=yes").refused(http.StatusBadRequest, "force")
	u.expectCounts(queue, counts{})
}

func unknownNamesAreRefused(u *user) {
	name := unique()
	for _, destination := range []string{"queues/" + name, "topics/" + name} {
		u.post(destination+"/messages", "x").refused(http.StatusNotFound, name)
		u.fetch(destination).refused(http.StatusNotFound, name)
	}
	u.declare("topics/"+name+"/subscriptions/s", "").refused(http.StatusNotFound, name)
	u.fetch("topics/"+name+"/subscriptions").refused(http.StatusNotFound, name)
	u.post(u.topic("")+"/subscriptions/"+name+"/poll", "").refused(http.StatusNotFound, name)

	mine, other := u.queue(""), u.queue("")
	u.put(mine, text("mine"))
	foreign := u.put(other, text("another queue's"))[0].ID
	u.fetch(mine + "/messages/" + foreign).refused(http.StatusNotFound)
	u.delete(mine + "/messages/" + foreign).refused(http.StatusNotFound)
	u.expectCounts(mine, counts{Depth: 1})
}

func oversizedRequestsAreRefused(u *user) {
	const tooLarge = http.StatusRequestEntityTooLarge
	queue, small := u.queue(""), u.queue(`{"maxMessageBytes":1024}`)
	tooMany := numbered("m", maxBatch+1)
	u.post(queue+"/put", batch{texts(tooMany...)}).refused(tooLarge, "1000")
	u.post(queue+"/ack", settlement{Receipts: tooMany}).refused(tooLarge, "1000")
	u.transact(transaction{}.putting(queue, texts(tooMany[1:]...)...).putting(small, text("x"))).refused(tooLarge, "1000")
	u.post(queue+"/messages", make([]byte, 4<<20+1)).refused(tooLarge, "4 MiB")
	u.with("Content-Encoding", "gzip").post(queue+"/messages", u.gzipped(make([]byte, 64<<20))).refused(tooLarge, "decompress")
	u.post(queue+"/put", batch{[]outgoing{text("x").attribute("a", strings.Repeat("v", 65<<10))}}).refused(tooLarge)
	u.post(small+"/put", batch{texts("fits", strings.Repeat("x", 1025))}).refused(tooLarge, "maxMessageBytes")
	u.expectCounts(queue, counts{})
	u.expectCounts(small, counts{})
	u.put(small, text(strings.Repeat("x", 1024)))
}

func badEncodingsAreRefused(u *user) {
	queue := u.queue("")
	whole := wire.AppendPutRequest(nil, wire.PutRequest{Messages: []wire.Message{
		{Content: wire.Content{Body: []byte("first")}}, {Content: wire.Content{Body: []byte("second")}},
	}})
	binary := u.with("Content-Type", wire.BatchMediaType)
	for _, size := range []int{3, 5, 12, len(whole) - 1} {
		binary.post(queue+"/put", whole[:size]).refused(http.StatusBadRequest, "truncated")
	}
	binary.post(queue+"/put", append(whole, 0)).refused(http.StatusBadRequest, "trailing")
	binary.post(queue+"/put", `{"messages":[{"body":"a"}]}`).refused(http.StatusBadRequest, "Content-Type")
	u.post(queue+"/put", whole).refused(http.StatusBadRequest, wire.BatchMediaType)

	compressed := u.gzipped([]byte("whole"))
	for _, body := range [][]byte{[]byte("this is no gzip"), compressed[:len(compressed)-4]} {
		u.with("Content-Encoding", "gzip").post(queue+"/messages", body).refused(http.StatusBadRequest, "gzip")
	}
	u.with("Content-Encoding", "br").post(queue+"/messages", "x").refused(http.StatusUnsupportedMediaType, "gzip")
	u.expectCounts(queue, counts{})
}
