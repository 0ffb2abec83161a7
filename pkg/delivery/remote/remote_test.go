package remote

import (
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/delivery/outbound"
	"github.com/millrace/millrace/pkg/wire"
)

var (
	orders = wire.QueueAddress("orders")
	batch  = wire.LinkBatch{
		LinkID: wire.LinkID{Partition: 1, Link: 1 << 63, Batch: 3}, Previous: 2, Origin: 4,
		Messages: []wire.LinkMessage{{Content: wire.Content{Body: []byte{0xff}}, Sequence: 1, Priority: 9}},
	}
	accepted = wire.LinkOutcome{LinkID: batch.LinkID, Verdict: wire.VerdictAccepted}
)

func dial(t *testing.T, url string, timeout time.Duration) delivery.Peer {
	client := outbound.NewClient()
	t.Cleanup(client.CloseIdleConnections)
	return New(client)(url, "hush", timeout)
}

// serve hands each request's body to answer.
func serve(t *testing.T, answer func(w http.ResponseWriter, r *http.Request, body []byte)) *httptest.Server {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		answer(w, r, body)
	}))
	t.Cleanup(server.Close)
	return server
}

func answering(t *testing.T, status int, body string) delivery.Peer {
	return dial(t, serve(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
		w.Header().Set("Location", "/elsewhere")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}).URL, 0)
}

func bothCalls(t *testing.T, peer delivery.Peer) []error {
	_, offerErr := peer.Offer(t.Context(), orders, wire.LinkRequest{})
	_, acceptErr := peer.Accept(t.Context(), orders, batch)
	return []error{offerErr, acceptErr}
}

func expectInDoubt(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || errors.Is(err, delivery.ErrUnsent) || wire.CodeOf(err) != "" || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want an unknown outcome that says %q", err, text)
	}
}

func TestBothCallsCarryEverything(t *testing.T) {
	request := wire.LinkRequest{Peer: 1<<64 - 1, Settle: &accepted, Max: 5, Wait: 1}
	peer := dial(t, serve(t, func(w http.ResponseWriter, r *http.Request, body []byte) {
		switch r.Header.Get("Authorization") + " " + r.Method + " " + r.URL.Path {
		case "Bearer hush POST /stage/v1/topics/t/subscriptions/s/link/offer":
			var got wire.LinkRequest
			if err := json.Unmarshal(body, &got); err != nil || !cmp.Equal(got, request) {
				t.Errorf("got %+v, %v", got, err)
			}
			_, _ = w.Write(wire.AppendLinkBatch(nil, batch))
		case "Bearer hush POST /stage/v1/queues/orders/link/accept":
			if got, err := wire.ParseLinkBatch(body); err != nil || !cmp.Equal(got, batch, cmpopts.EquateEmpty()) {
				t.Errorf("got %+v, %v", got, err)
			}
			_ = json.MarshalWrite(w, accepted)
		default:
			http.NotFound(w, r)
		}
	}).URL+"/stage/", 0)
	if got, err := peer.Offer(t.Context(), wire.SubscriptionAddress("t", "s"), request); err != nil || !cmp.Equal(got, batch, cmpopts.EquateEmpty()) {
		t.Errorf("got %+v, %v", got, err)
	}
	if got, err := peer.Accept(t.Context(), orders, batch); err != nil || got != accepted {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAProblemKeepsItsCodeAndHidesTheKey(t *testing.T) {
	for _, err := range bothCalls(t, answering(t, 403, `{"code":"forbidden","detail":"hush may not put"}`)) {
		problem, ok := errors.AsType[*wire.Error](err)
		if !ok || problem.Code != wire.CodeForbidden || problem.Status != 403 || !strings.HasSuffix(problem.Detail, "[key] may not put") {
			t.Errorf("got %#v", err)
		}
	}
}

func TestOtherRepliesLeaveTheOutcomeUnknown(t *testing.T) {
	const strange = "not as a broker would"
	for _, c := range []struct {
		status     int
		body, text string
	}{
		{200, "<html>Sign in to use this network", strange},
		{200, "", strange},
		{200, "{}", strange},
		{200, strings.Repeat(" ", wire.MaxLinkBytes+1), strange},
		{200, `{"partition":1,"link":"9223372036854775808","batch":"2","verdict":"accepted"}`, strange},
		{200, `{"partition":1,"link":"9223372036854775808","batch":"3","verdict":"unsent"}`, strange},
		{404, `{"message":"Not Found"}`, strange},
		{307, "", "redirects are not followed"},
		{504, "", "504 Gateway Timeout"},
	} {
		for _, err := range bothCalls(t, answering(t, c.status, c.body)) {
			expectInDoubt(t, err, c.text)
		}
	}
}

func TestACallWithoutAConnectionIsUnsent(t *testing.T) {
	untrusted := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("called") }))
	untrusted.Config.ErrorLog = log.New(io.Discard, "", 0)
	untrusted.StartTLS()
	defer untrusted.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	for _, url := range []string{closed.URL, untrusted.URL} {
		for _, err := range bothCalls(t, dial(t, url, 0)) {
			if !errors.Is(err, delivery.ErrUnsent) {
				t.Errorf("%s: got %v", url, err)
			}
		}
	}
}

func TestALostReplyIsInDoubtAndTheCallIsNotRepeated(t *testing.T) {
	var calls atomic.Int32
	peer := dial(t, serve(t, func(w http.ResponseWriter, _ *http.Request, _ []byte) {
		if calls.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		_ = json.MarshalWrite(w, accepted)
	}).URL, 0)
	if _, err := peer.Accept(t.Context(), orders, batch); err != nil {
		t.Fatal(err)
	}
	// The first goes on the kept connection, the second on a new one.
	for _, err := range bothCalls(t, peer) {
		expectInDoubt(t, err, "the connection")
	}
	if calls.Load() != 3 {
		t.Errorf("3 calls made %d requests", calls.Load())
	}
}

func TestTheTimeoutComesOnTopOfTheWait(t *testing.T) {
	silent := serve(t, func(_ http.ResponseWriter, r *http.Request, _ []byte) { <-r.Context().Done() })
	_, err := dial(t, silent.URL, 300*time.Millisecond).Offer(t.Context(), orders, wire.LinkRequest{Wait: 0.2})
	expectInDoubt(t, err, "timeout of 500ms")
}
