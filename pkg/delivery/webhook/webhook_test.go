package webhook

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/delivery/outbound"
	"github.com/millrace/millrace/pkg/wire"
)

const (
	newSecret = "whsec_bmV3IHNlY3JldCBvZiAyNCBieXRlcy4u"
	oldSecret = "b2xkIHNlY3JldCBvZiAyNCBieXRlcy4u"
)

var orders = wire.Delivery{Source: wire.QueueAddress("orders"), Messages: []wire.Received{
	{ID: "a", Attempt: 1, Timestamp: time.Unix(1, 0), Content: wire.Content{Body: []byte("<hush> \u2028"), Attributes: map[string]string{"k": "v"}}},
	{ID: "b", Attempt: 2, Timestamp: time.Unix(2, 0), Content: wire.Content{Body: []byte{0xff, 0}}},
}}

// hook serves a target whose URL is full of secrets.
func hook(t *testing.T, serve http.HandlerFunc) (wire.Target, *httptest.Server) {
	server := httptest.NewServer(serve)
	t.Cleanup(server.Close)
	return wire.Target{URL: strings.Replace(server.URL, "//", "//hush:hush@", 1) + "/hush?token=hush", Secret: newSecret}, server
}

func deliver(t *testing.T, target wire.Target, batch wire.Delivery) (wire.DeliveryReply, error) {
	t.Helper()
	client := outbound.NewClient()
	defer client.CloseIdleConnections()
	reply, err := New(client).Deliver(t.Context(), target, batch)
	if err != nil && strings.Contains(err.Error(), "hush") {
		t.Errorf("the error shows a secret: %v", err)
	}
	return reply, err
}

func expectFailure(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || errors.Is(err, delivery.ErrDown) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a failure that says %q", err, text)
	}
}

type call struct {
	header http.Header
	body   []byte
}

func capture(t *testing.T, previousSecret string, batch wire.Delivery) call {
	t.Helper()
	calls := make(chan call, 1)
	target, _ := hook(t, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		calls <- call{r.Header, body}
	})
	target.PreviousSecret = previousSecret
	if _, err := deliver(t, target, batch); err != nil {
		t.Fatal(err)
	}
	return <-calls
}

func (c call) verifies(t *testing.T, secret string) bool {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	return verifier.Verify(c.body, c.header) == nil
}

func TestTheCallIsSignedJSON(t *testing.T) {
	plain, rotating := capture(t, "", orders), capture(t, oldSecret, orders)
	if !plain.verifies(t, newSecret) || plain.verifies(t, oldSecret) {
		t.Error("a call must verify with its secret alone")
	}
	if !rotating.verifies(t, newSecret) || !rotating.verifies(t, oldSecret) {
		t.Error("during a rotation a call must verify with both secrets")
	}
	if plain.header.Get("Webhook-Id") == rotating.header.Get("Webhook-Id") {
		t.Error("two calls share an id")
	}
	var got wire.Delivery
	if err := json.Unmarshal(plain.body, &got); err != nil || plain.header.Get("Content-Type") != "application/json" {
		t.Fatalf("%v, %v", err, plain.header)
	}
	if diff := cmp.Diff(orders, got); diff != "" {
		t.Error(diff)
	}
}

func TestANoticeHasAnEmptyList(t *testing.T) {
	const want = `{"source":"queues/orders","messages":[]}`
	if got := capture(t, "", wire.Delivery{Source: orders.Source}); string(got.body) != want || !got.verifies(t, newSecret) {
		t.Errorf("got %s, want %s, signed", got.body, want)
	}
}

func TestStatuses(t *testing.T) {
	down := []int{401, 403, 404, 429, 502, 503, 504}
	for _, status := range append([]int{200, 202, 204, 301, 302, 307, 308, 400, 405, 408, 410, 413, 422, 500, 501, 599}, down...) {
		target, _ := hook(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/moved" {
				t.Errorf("%d was followed", status)
			}
			w.Header().Set("Location", "/moved?hush")
			w.WriteHeader(status)
			_, _ = io.WriteString(w, "hush")
		})
		switch _, err := deliver(t, target, orders); {
		case slices.Contains(down, status):
			if !errors.Is(err, delivery.ErrDown) {
				t.Errorf("%d: got %v, want down", status, err)
			}
		case status >= 400:
			expectFailure(t, err, http.StatusText(status))
		case status >= 300:
			expectFailure(t, err, "redirects are not followed")
		case err != nil:
			t.Errorf("%d: %v", status, err)
		}
	}
}

func TestWhatCannotBeCalledIsDown(t *testing.T) {
	live, _ := hook(t, func(http.ResponseWriter, *http.Request) { t.Error("called") })
	closed, server := hook(t, nil)
	server.Close()
	for name, target := range map[string]wire.Target{
		"closed port": closed,
		"no TLS":      {URL: strings.Replace(live.URL, "http", "https", 1), Secret: newSecret},
		"no secret":   {URL: live.URL},
		"bad secret":  {URL: live.URL, Secret: newSecret, PreviousSecret: "hush!"},
	} {
		if _, err := deliver(t, target, orders); !errors.Is(err, delivery.ErrDown) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestATimeoutAfterSendingIsAFailure(t *testing.T) {
	for _, begun := range []bool{false, true} {
		target, _ := hook(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if begun {
				w.(http.Flusher).Flush()
			}
			<-r.Context().Done()
		})
		target.Timeout = 0.5
		_, err := deliver(t, target, orders)
		expectFailure(t, err, "timeout of 500ms")
	}
}

func TestABrokenReplyIsAFailure(t *testing.T) {
	for _, begun := range []bool{false, true} {
		target, _ := hook(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if begun {
				w.(http.Flusher).Flush()
			}
			panic(http.ErrAbortHandler)
		})
		_, err := deliver(t, target, orders)
		expectFailure(t, err, "the connection")
	}
}

func TestReplies(t *testing.T) {
	answer := func(body string) (wire.DeliveryReply, error) {
		target, _ := hook(t, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, body) })
		return deliver(t, target, orders)
	}
	long := strings.Repeat("x", outbound.MaxReplyBytes)
	for body, want := range map[string][]string{
		``: nil, `OK`: nil, `null`: nil, `["a"]`: nil, `{}`: nil, `{thanks}`: nil, "<html>" + long: nil,
		`{"reasons":["none"]}`: nil, `{"failed":[]}`: nil, `{"failed":null}`: nil, `{"result":{"failed":3}}`: nil,
		`{"failed":["b"]}`:                        {"b"},
		`{"Failed":["b"]}`:                        {"b"},
		"\ufeff\r\n {\"failed\":[\"b\",\"a\"]}\n": {"b", "a"},
		"{\"note\":\"\xff\",\"failed\":[\"a\"]}":  {"a"},
	} {
		if got, err := answer(body); err != nil || !slices.Equal(got.Failed, want) {
			t.Errorf("%.40q: got %q, %v, want %q", body, got.Failed, err, want)
		}
	}
	got, err := answer(`{"failed":["a"],"reasons":{"a":{"error":"no stock","hold":true}}}`)
	if want := (wire.Reason{Error: "no stock", Hold: true}); err != nil || got.Reasons["a"] != want {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, body := range []string{
		`{"failed":"a"}`, `{"failed":true}`, `{"failed":[1]}`, `{"failed":[null]}`, `{"failed":[{"id":"a"}]}`, `{"failed":["hush"]}`,
		`{"failed":["a"],"reasons":["hush"]}`, `{"failed":["a"`, `{'failed':['a']}`, `{"failed":["a"],"failed":[]}`, `{"failed":["a"]} done`, `{"pad":"` + long + `","failed":["a"]}`,
	} {
		_, err := answer(body)
		expectFailure(t, err, "200 OK, but")
	}
}
