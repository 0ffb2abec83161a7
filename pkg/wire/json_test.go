package wire

import (
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

var strict = json.RejectUnknownMembers(true)

func marshal(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	must(t, err)
	return string(text)
}

func unmarshal[T any](t testing.TB, text string) (value T) {
	t.Helper()
	must(t, json.Unmarshal([]byte(text), &value, strict))
	return value
}

func roundTrip[T any](t testing.TB, value T) {
	t.Helper()
	same(t, unmarshal[T](t, marshal(t, value)), value)
}

func TestJSONRoundTrips(t *testing.T) {
	forSeeds(t, 300, func(c chance) {
		put, got, browsed := c.putRequest(), c.getReply(), c.received()
		browsed.State = StateHeld
		roundTrip(t, put)
		roundTrip(t, put.Messages)
		roundTrip(t, c.putReply())
		roundTrip(t, got)
		roundTrip(t, browsed)
	})
}

func TestAppendJSONAgreesWithMarshal(t *testing.T) {
	forSeeds(t, 200, func(c chance) {
		for _, reply := range []interface{ AppendJSON([]byte) []byte }{
			c.putReply(), c.getReply(), c.received(),
			BrowseReply{Messages: several(c, c.received), Next: c.text()},
			ReadReply{Messages: several(c, c.received), NextOffset: c.Int64()},
		} {
			same(t, string(reply.AppendJSON([]byte("kept"))), "kept"+marshal(t, reply))
		}
	})
}

func TestJSONForms(t *testing.T) {
	at := time.Date(2030, 1, 2, 4, 4, 5, 6e6, time.FixedZone("", 3600))
	for want, value := range map[string]any{
		`{"body":""}`:                         Message{},
		`{"bodyBase64":"/w==","priority":0}`:  Message{Content: Content{Body: []byte{0xff}}, Priority: new(0)},
		`{"id":"q"}`:                          Stored{ID: "q"},
		`{"id":"t","partition":0,"offset":0}`: Stored{ID: "t", InTopic: true},
		`{"messages":[],"stale":[]}`:          GetReply{},
		`{"id":"q","body":"<&>","priority":0,"timestamp":"2030-01-02T03:04:05.006Z","attempt":0}`: Received{
			ID: "q", Content: Content{Body: []byte("<&>")}, Timestamp: at,
		},
		`{"id":"t","body":"","partition":0,"offset":0,"attempt":1}`: Received{ID: "t", InTopic: true, Attempt: 1},
	} {
		same(t, marshal(t, value), want)
	}
	same(t, unmarshal[Message](t, `{"bodyBase64":"\/w==","body":null}`).Body, []byte{0xff})
}

func TestAnEmptyCorrectionDiffersFromNone(t *testing.T) {
	same(t, marshal(t, RetryRequest{}), `{}`)
	same(t, marshal(t, RetryRequest{Body: []byte{}}), `{"body":""}`)
	same(t, marshal(t, RetryRequest{Body: []byte{0xff}}), `{"bodyBase64":"/w=="}`)
	for text, corrected := range map[string]bool{`{}`: false, `{"body":null}`: false, `{"body":""}`: true, `{"bodyBase64":""}`: true} {
		same(t, unmarshal[RetryRequest](t, text).Body != nil, corrected)
	}
	refused(t, json.Unmarshal([]byte(`{"body":"","bodyBase64":""}`), new(RetryRequest)), CodeInvalidRequest, "only one")
}

func TestBadMessagesAreRefused(t *testing.T) {
	var attributes []string
	for i := range MaxAttributes + 1 {
		attributes = append(attributes, `"`+strconv.Itoa(i)+`":""`)
	}
	for text, word := range map[string]string{
		`{}`: "needs body", `null`: "needs body", `{"body":"","bodyBase64":""}`: "only one", `{"body":7}`: "string",
		"{\"body\":\"\xff\"}": "UTF-8", `{"body":"\ud800"}`: "surrogate", `{"body":"\udc00\ud800"}`: "surrogate",
		`{"bodyBase64":"YQ"}`: "pad", `{"body":"","extra":1}`: "unknown", `{"body":"","attributes":{"a":null}}`: "string",
		`{"body":"","attributes":{"a":"","a":""}}`:                         "duplicate",
		`{"body":"","attributes":{` + strings.Join(attributes, ",") + `}}`: "256 attributes",
	} {
		for _, err := range []error{
			json.Unmarshal([]byte(text), new(Message), strict),
			json.Unmarshal([]byte(`{"messages":[`+text+`]}`), new(PutRequest), strict),
		} {
			if err == nil || !strings.Contains(err.Error(), word) {
				t.Errorf("%.80s: got %v, want an error naming %q", text, err, word)
			}
		}
	}
	same(t, len(unmarshal[Message](t, `{"body":"","attributes":{`+strings.Join(attributes[1:], ",")+`}}`).Attributes), MaxAttributes)
	if _, err := json.Marshal(Message{Content: Content{Key: "\xff"}}); err == nil {
		t.Error("a key that is not UTF-8 was altered instead of refused")
	}
}

func TestAPutIsNotReadPastItsLimit(t *testing.T) {
	full := `{"messages":[` + strings.Repeat(`{"body":""},`, MaxBatch-1) + `{"body":""}`
	same(t, len(unmarshal[PutRequest](t, full+`]}`).Messages), MaxBatch)
	refused(t, json.Unmarshal([]byte(full+`,{ never read`), new(PutRequest)), CodeTooLarge, "1000")
}

func TestRepliesMayHaveNewFields(t *testing.T) {
	var got GetReply
	must(t, json.Unmarshal([]byte(`{"new":1,"messages":[{"id":"a","new":[{}],"body":"b"}]}`), &got))
	same(t, got.Messages, []Received{{ID: "a", Content: Content{Body: []byte("b")}}})
	must(t, json.Unmarshal([]byte(`{"messages":[{"id":"a","new":1}]}`), new(PutReply)))
	refused(t, json.Unmarshal([]byte(`{"messages":[{"id":"a","bodyElsewhere":"b"}]}`), &got), CodeInvalidRequest, "body")
}

func fuzzJSON[T any](f *testing.F, draw func(chance) T) {
	for seed := range uint64(8) {
		f.Add(marshal(f, draw(seeded(seed))))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var value T
		if json.Unmarshal([]byte(text), &value) != nil {
			return
		}
		// Writing may drop what does not apply, such as a topic's priority, but only once.
		var written T
		if json.Unmarshal([]byte(marshal(t, value)), &written) == nil {
			roundTrip(t, written)
		} else if !strings.Contains(text, "9999-12-31T") && !strings.Contains(text, "0000-01-01T") {
			// Only a time whose year in UTC has no four digits cannot be read back.
			t.Fatalf("cannot read back %s", marshal(t, value))
		}
	})
}

func FuzzPutRequestJSON(f *testing.F) { fuzzJSON(f, chance.putRequest) }
func FuzzPutReplyJSON(f *testing.F)   { fuzzJSON(f, chance.putReply) }
func FuzzGetReplyJSON(f *testing.F)   { fuzzJSON(f, chance.getReply) }

func FuzzBodyJSON(f *testing.F) {
	for seed := range uint64(100) {
		f.Add(seeded(seed).body())
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		roundTrip(t, RetryRequest{Body: body})
		roundTrip(t, Received{Content: Content{Body: body}})
		if utf8.Valid(body) {
			want, err := jsontext.AppendQuote(nil, body)
			must(t, err)
			same(t, string(appendQuotedBody(nil, body)), string(want))
		}
	})
}
