package client_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

// deliveryOf makes each body its message's id, and its first letter the key. A dash is no key.
func deliveryOf(t *testing.T, ordering wire.Ordering, bodies string) []byte {
	delivery := wire.Delivery{Source: wire.QueueAddress("q"), Ordering: ordering}
	for body := range strings.FieldsSeq(bodies) {
		content := wire.Content{Body: []byte(body), Key: strings.TrimPrefix(body[:1], "-")}
		delivery.Messages = append(delivery.Messages, wire.Received{ID: body, Content: content})
	}
	text, err := json.Marshal(delivery)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func signed(t *testing.T, secret string, at time.Time, body []byte) *http.Request {
	signer, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		t.Fatal(err)
	}
	signature, err := signer.Sign("msg_1", at, body)
	if err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body))
	request.Header.Set(standardwebhooks.HeaderWebhookID, "msg_1")
	request.Header.Set(standardwebhooks.HeaderWebhookTimestamp, strconv.FormatInt(at.Unix(), 10))
	request.Header.Set(standardwebhooks.HeaderWebhookSignature, signature)
	return request
}

func webhookOf(t *testing.T, receiver *client.Receiver, secrets ...string) http.Handler {
	webhook, err := receiver.Webhook(t.Context(), secrets...)
	if err != nil {
		t.Fatal(err)
	}
	return webhook
}

func serve(handler http.Handler, request *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	handler.ServeHTTP(recorder, request)
	return recorder
}

// failMarked fails a body that ends in !, and panics at one that ends in ?.
func failMarked(_ context.Context, message wire.Received) error {
	if bytes.HasSuffix(message.Body, []byte("?")) {
		panic("puzzled")
	}
	if bytes.HasSuffix(message.Body, []byte("!")) {
		return errors.New("marked")
	}
	return nil
}

func TestAPushedFailureStopsWhatMustNotOvertakeIt(t *testing.T) {
	secret := client.NewWebhookSecret()
	ways := map[string]func(*client.Receiver, []byte) ([]byte, error){
		"webhook": func(receiver *client.Receiver, event []byte) ([]byte, error) {
			return serve(webhookOf(t, receiver, secret), signed(t, secret, time.Now(), event)).Body.Bytes(), nil
		},
		"function": func(receiver *client.Receiver, event []byte) ([]byte, error) {
			return lambda.NewHandler(receiver).Invoke(t.Context(), event)
		},
	}
	for _, test := range []struct {
		ordering           wire.Ordering
		batch, ran, failed string
	}{
		{wire.OrderingKey, "a1 b1 a2", "a1 b1 a2", ""},
		{wire.OrderingKey, "a1 a2! b1 a3 b2", "a1 a2! b1 b2", "a2! a3"},
		{wire.OrderingKey, "-1! -2 a1? a2 b1", "-1! -2 a1? b1", "-1! a1? a2"},
		{wire.OrderingStrict, "a1 -1! b1 -2", "a1 -1!", "-1! b1 -2"},
		{wire.OrderingNone, "a1! a2", "a1! a2", "a1!"},
	} {
		for name, push := range ways {
			var ran []string
			reports := 0
			options := client.ConsumeOptions{OnError: func(error) { reports++ }}
			text, err := push(&client.Receiver{OnMessage: recording(&ran, failMarked), Options: options}, deliveryOf(t, test.ordering, test.batch))
			var reply wire.DeliveryReply
			if err := errors.Join(err, json.Unmarshal(text, &reply)); err != nil {
				t.Fatalf("%s: %v", name, err)
			}
			if strings.Join(ran, " ") != test.ran || strings.Join(reply.Failed, " ") != test.failed || reports != strings.Count(test.batch, "?") {
				t.Errorf("%s, %+v: ran %q, failed %q, with %d reports", name, test, ran, reply.Failed, reports)
			}
		}
	}
}

func TestAnEndedCallRunsNoFurtherMessage(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	receiver := &client.Receiver{OnMessage: func(context.Context, wire.Received) error { cancel(); return nil }}
	if reply, err := receiver.Invoke(ctx, deliveryOf(t, wire.OrderingKey, "a b c")); string(reply) != `{"failed":["b","c"]}` {
		t.Errorf("got %s, %v", reply, err)
	}
}

func TestAReplyStaysReadableHoweverMuchFails(t *testing.T) {
	var batch strings.Builder
	for i := range wire.MaxBatch {
		batch.WriteString(" -" + strings.Repeat("i", 30) + strconv.Itoa(i))
	}
	receiver := &client.Receiver{OnMessage: func(context.Context, wire.Received) error {
		return client.Hold(errors.New(strings.Repeat("\x01", 5000)))
	}}
	reply, err := receiver.Invoke(t.Context(), deliveryOf(t, wire.OrderingKey, batch.String()))
	if holds := bytes.Count(reply, []byte(`"hold":true`)); err != nil || holds != wire.MaxBatch || len(reply) > 1<<20 {
		t.Errorf("%d holds in %d bytes, %v", holds, len(reply), err)
	}
}

func TestAFunctionRefusesAnotherServicesEvent(t *testing.T) {
	for _, event := range []string{`{"Records":[{"body":"private"}]}`, `{"source":"aws.events"}`, `private`, ``} {
		_, err := (&client.Receiver{OnMessage: succeed}).Invoke(t.Context(), []byte(event))
		if err == nil || strings.Contains(err.Error(), "private") {
			t.Errorf("%s gave %v", event, err)
		}
	}
}

func TestAWebhookRunsOnlyWhatItsSecretsSigned(t *testing.T) {
	current, previous, now := client.NewWebhookSecret(), client.NewWebhookSecret(), time.Now()
	body := deliveryOf(t, wire.OrderingKey, "a")
	withBody := func(other []byte) *http.Request {
		request := signed(t, current, now, body)
		request.Body = io.NopCloser(bytes.NewReader(other))
		return request
	}
	for name, test := range map[string]struct {
		request *http.Request
		status  int
	}{
		"the current secret":  {signed(t, current, now, body), http.StatusOK},
		"the previous secret": {signed(t, previous, now, body), http.StatusOK},
		"another secret":      {signed(t, client.NewWebhookSecret(), now, body), http.StatusUnauthorized},
		"no signature":        {httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(body)), http.StatusUnauthorized},
		"an old signature":    {signed(t, current, now.Add(-time.Hour), body), http.StatusUnauthorized},
		"a changed body":      {withBody(deliveryOf(t, wire.OrderingKey, "b")), http.StatusUnauthorized},
		"too long a body":     {withBody(make([]byte, 33<<20)), http.StatusRequestEntityTooLarge},
		"no delivery":         {signed(t, current, now, []byte(`{}`)), http.StatusBadRequest},
		"a GET":               {httptest.NewRequest(http.MethodGet, "/", nil), http.StatusMethodNotAllowed},
	} {
		var ran []string
		got := serve(webhookOf(t, &client.Receiver{OnMessage: recording(&ran, succeed)}, current, previous+"\n"), test.request)
		if got.Code != test.status || (len(ran) > 0) != (test.status == http.StatusOK) {
			t.Errorf("%s: %d %s, ran %q", name, got.Code, got.Body, ran)
		}
	}
	for _, secrets := range [][]string{nil, {""}, {"whsec_"}, {current, "not base64"}} {
		if _, err := (&client.Receiver{OnMessage: succeed}).Webhook(t.Context(), secrets...); err == nil {
			t.Errorf("%q made a webhook", secrets)
		}
	}
}

func TestAWebhookTakesTheLargestMessage(t *testing.T) {
	secret, body := client.NewWebhookSecret(), "a"+strings.Repeat("\x01", wire.MaxRequestBytes-1)
	text, err := json.Marshal(wire.Delivery{Source: wire.QueueAddress("q"), Messages: []wire.Received{{Content: client.Text(body).Content}}})
	if err != nil {
		t.Fatal(err)
	}
	var ran []string
	got := serve(webhookOf(t, &client.Receiver{OnMessage: recording(&ran, succeed)}, secret), signed(t, secret, time.Now(), text))
	if len(ran) != 1 || ran[0] != body {
		t.Errorf("%d %s", got.Code, got.Body)
	}
}

func TestANotifiedWebhookAnswersAndThenFetches(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		queue, secret, gate := r.queue("q", wire.QueueChanges{}), client.NewWebhookSecret(), make(chan struct{})
		r.put(queue, "a1", "a2", "b1")
		var ran []string
		receiver := &client.Receiver{Broker: r.Client, Options: r.quiet(client.ConsumeOptions{Batch: 1})}
		receiver.OnMessage = recording(&ran, func(ctx context.Context, _ wire.Received) error { <-gate; return ctx.Err() })
		webhook := webhookOf(t, receiver, secret)
		notice := func() *http.Request { return signed(t, secret, time.Now(), deliveryOf(t, "", "")) }

		call, hangUp := context.WithCancel(r.ctx)
		first := httptest.NewRecorder()
		var fetching sync.WaitGroup
		fetching.Go(func() { webhook.ServeHTTP(first, notice().WithContext(call)) })
		synctest.Wait()
		if first.Code != http.StatusNoContent || !first.Flushed {
			t.Errorf("while the handler works, the answer is %d, flushed %t", first.Code, first.Flushed)
		}
		hangUp()
		if repeat := serve(webhook, notice()); repeat.Code != http.StatusNoContent {
			t.Errorf("a repeated notice got %d", repeat.Code)
		}
		r.expectRan(ran, "a1")
		close(gate)
		fetching.Wait()
		r.expect(queue)

		r.put(queue, "c1")
		serve(webhook, notice())
		r.expectRan(ran, "a1 a2 b1 c1")
	})
}

func TestAReceiverWithNoBrokerCannotFetch(t *testing.T) {
	secret := client.NewWebhookSecret()
	receiver := &client.Receiver{OnMessage: succeed, Options: client.ConsumeOptions{OnError: func(error) {}}}
	got := serve(webhookOf(t, receiver, secret), signed(t, secret, time.Now(), deliveryOf(t, "", "")))
	if err := receiver.Poll(t.Context(), wire.QueueAddress("q")); err == nil || got.Code != http.StatusServiceUnavailable {
		t.Errorf("Poll gave %v, and a notice %d", err, got.Code)
	}
}

func TestAPollingReceiverKeepsTheSameOrder(t *testing.T) {
	withRig(t, func(_ *testing.T, r *rig) {
		queue := r.queue("q", wire.QueueChanges{})
		r.put(queue, "a1", "a2!", "b1?", "a3", "b2", "c1")
		var ran []string
		options := client.ConsumeOptions{UntilEmpty: true, OnError: func(error) {}}
		r.ok((&client.Receiver{OnMessage: recording(&ran, failMarked), Broker: r.Client, Options: options}).Poll(r.ctx, queue))
		r.expectRan(ran, "a1 a2! b1? c1")
		r.expect(queue, "a2!", "b1?", "a3", "b2")
	})
}
