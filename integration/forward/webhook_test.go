package forward

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/millrace/millrace/pkg/wire"
)

const (
	secret      = "whsec_Zmlyc3Qgc2VjcmV0IG9mIDI0IGJ5dGVz"
	laterSecret = "whsec_bGF0ZXIgc2VjcmV0IG9mIDI0IGJ5dGVz"
)

// hook is a webhook whose calls stay open until the test answers them.
type hook struct {
	t      *testing.T
	target wire.Target
	calls  chan *hookCall
}

type hookCall struct {
	wire.Delivery
	header http.Header
	body   []byte
	answer chan hookAnswer
}

type hookAnswer struct {
	status int
	wire.DeliveryReply
}

func newHook(t *testing.T) *hook {
	h := &hook{t: t, calls: make(chan *hookCall, 100)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := &hookCall{header: r.Header, answer: make(chan hookAnswer, 1)}
		if call.body, _ = io.ReadAll(r.Body); json.Unmarshal(call.body, &call.Delivery) != nil {
			panic(http.ErrAbortHandler)
		}
		h.calls <- call
		select {
		case answer := <-call.answer:
			w.WriteHeader(answer.status)
			_ = json.MarshalWrite(w, answer.DeliveryReply)
		case <-r.Context().Done():
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	h.target = wire.Target{URL: server.URL, Secret: secret}
	return h
}

// hookedSite makes the hook first, so that it outlives the broker.
func hookedSite(t *testing.T) (*site, *hook) {
	t.Parallel()
	h := newHook(t)
	s := newSite(t)
	s.create(inbox)
	return s, h
}

func (h *hook) next() *hookCall {
	h.t.Helper()
	select {
	case call := <-h.calls:
		return call
	case <-time.After(patience):
		h.t.Fatal("the webhook was not called")
		return nil
	}
}

// expect takes the next call, which must have these bodies.
func (h *hook) expect(bodies ...string) *hookCall {
	h.t.Helper()
	call := h.next()
	expect(h.t, bodiesOf(call.Messages), bodies)
	return call
}

func (c *hookCall) reply(status int, failed ...string) {
	c.answer <- hookAnswer{status, wire.DeliveryReply{Failed: failed}}
}

func (c *hookCall) signedWith(secret string) bool {
	verifier, err := standardwebhooks.NewWebhook(secret)
	return err == nil && verifier.Verify(c.body, c.header) == nil
}

func keyed(bodies ...string) (messages []wire.Message) {
	for _, body := range bodies {
		messages = append(messages, wire.Message{Content: wire.Content{Key: body[:1], Body: []byte(body)}})
	}
	return messages
}

func TestASecretIsRotatedWithoutAGap(t *testing.T) {
	s, h := hookedSite(t)
	for _, step := range []struct {
		secret, previous string
		want             []bool
	}{{secret, "", []bool{true, false}}, {laterSecret, secret, []bool{true, true}}, {laterSecret, "", []bool{false, true}}} {
		h.target.Secret, h.target.PreviousSecret = step.secret, step.previous
		s.aim(inbox, h.target)
		s.send(inbox, "order")
		call := h.expect("order")
		expect(t, []bool{call.signedWith(secret), call.signedWith(laterSecret)}, step.want)
		expect(t, call.Source, inbox)
		call.reply(http.StatusOK)
		s.await(inbox, drained)
	}
}

func TestOnlyTheFailedPartOfABatchComesAgain(t *testing.T) {
	s, h := hookedSite(t)
	s.put(inbox, keyed("a1", "b1", "c1")...)
	s.aim(inbox, h.target)
	call := h.expect("a1", "b1", "c1")
	call.reply(http.StatusOK, call.Messages[1].ID)
	call = h.expect("b1")
	expect(t, call.Messages[0].Attempt, 2)
	call.reply(http.StatusOK)
	s.await(inbox, drained)
}

func TestATargetThatIsDownSpendsNoAttempts(t *testing.T) {
	s, h := hookedSite(t)
	s.change(inbox, wire.SourceChanges{MaxAttempts: wire.Set(1), Target: wire.Set(h.target)})
	s.send(inbox, "order")
	for _, status := range []int{401, 403, 404, 429, 502, 503, 504, 200} {
		call := h.expect("order")
		expect(t, call.Messages[0].Attempt, 1)
		if status == http.StatusOK {
			s.await(inbox, saying("504"))
		}
		call.reply(status)
	}
	s.await(inbox, func(stats wire.SourceStats) bool { return drained(stats) && healthy(stats) })
}

func TestAPoisonMessageIsHeldAlone(t *testing.T) {
	s, h := hookedSite(t)
	s.put(inbox, keyed("a1", "poison", "c1")...)
	s.change(inbox, wire.SourceChanges{MaxAttempts: wire.Set(2), Target: wire.Set(h.target)})
	go func() {
		for {
			select {
			case call := <-h.calls:
				if strings.Contains(string(call.body), "poison") {
					call.reply(http.StatusInternalServerError)
				} else {
					call.reply(http.StatusOK)
				}
			case <-t.Context().Done():
				return
			}
		}
	}()
	s.await(inbox, func(stats wire.SourceStats) bool { return stats.Depth == 1 && holding(stats) })
	held := s.browse(inbox, wire.StateHeld)
	expect(t, bodiesOf(held), []string{"poison"})
	expectText(t, held[0].LastError, "500")
}

func TestATimeoutSpendsAnAttempt(t *testing.T) {
	s, h := hookedSite(t)
	h.target.Timeout = 0.5
	s.change(inbox, wire.SourceChanges{MaxAttempts: wire.Set(1), Target: wire.Set(h.target)})
	s.send(inbox, "order")
	s.await(inbox, holding)
	expectText(t, s.browse(inbox, wire.StateHeld)[0].LastError, "timeout")
}

func TestConcurrencyIsUsedBoundedAndKeepsKeysInOrder(t *testing.T) {
	s, h := hookedSite(t)
	h.target.Max, h.target.Concurrency = 1, 3
	s.aim(inbox, h.target)
	s.put(inbox, keyed("a1", "a2", "b1", "c1", "d1")...)
	open := map[string]*hookCall{}
	for range 3 {
		call := h.next()
		open[string(call.Messages[0].Body)] = call
	}
	if open["a1"] == nil || open["b1"] == nil || open["c1"] == nil || s.stats(inbox).Leased != 3 {
		t.Fatalf("the open calls are %v", open)
	}
	open["b1"].reply(http.StatusOK)
	d1 := h.expect("d1")
	open["a1"].reply(http.StatusOK)
	for _, call := range []*hookCall{h.expect("a2"), open["c1"], d1} {
		call.reply(http.StatusOK)
	}
	s.await(inbox, drained)
}

func TestTheRateIsNotExceeded(t *testing.T) {
	s, h := hookedSite(t)
	s.send(inbox, numbered("order ", 30)...)
	h.target.Rate = 20
	began := time.Now()
	s.aim(inbox, h.target)
	for got := 0; got < 30; {
		call := h.next()
		call.reply(http.StatusOK)
		// One call's worth may go ahead of its time.
		if got += len(call.Messages); float64(got-10) > 20*time.Since(began).Seconds()+1 {
			t.Fatalf("%d messages came in %v", got, time.Since(began))
		}
	}
}

func TestASlowTargetDelaysNoOther(t *testing.T) {
	s, slow := hookedSite(t)
	slow.target.Timeout = 300
	for _, name := range numbered("slow", 40) {
		s.aim(wire.QueueAddress(name), slow.target)
		s.send(wire.QueueAddress(name), name)
		slow.expect(name)
	}
	s.aim(outbox, over(inbox))
	s.send(outbox, "quick")
	expect(t, bodiesOf(s.take(inbox, 1)), []string{"quick"})
}

func TestNoticesRepeatWhileMessagesWait(t *testing.T) {
	s, h := hookedSite(t)
	h.target.NotifyOnly = true
	s.aim(inbox, h.target)
	s.send(inbox, "order")
	for _, status := range []int{200, 500, 503, 200} {
		call := h.expect()
		if !call.signedWith(secret) || call.Source != inbox {
			t.Errorf("got %s", call.body)
		}
		call.reply(status)
	}
	// A receiver may fetch before it answers.
	call := h.expect()
	expect(t, s.take(inbox, 1)[0].Attempt, 1)
	call.reply(http.StatusOK)
	s.send(inbox, "another")
	h.expect().reply(http.StatusOK)
}

func TestAPausedSourceDeliversOnceResumed(t *testing.T) {
	s, h := hookedSite(t)
	s.change(inbox, wire.SourceChanges{Paused: wire.Set(true), Target: wire.Set(h.target)})
	s.send(inbox, "first")
	s.send(inbox, "second")
	expect(t, s.stats(inbox).Leased, 0)
	s.must(s.SetPaused(t.Context(), inbox, false))
	h.expect("first", "second").reply(http.StatusOK)
}

func TestLocalRoutingFansOutByFilterAndIn(t *testing.T) {
	s, _ := hookedSite(t)
	events := wire.TopicAddress("events")
	_, _, err := s.DeclareTopic(t.Context(), events.Topic, wire.TopicChanges{})
	s.must(err)
	for _, kind := range []string{"a", "b"} {
		_, _, err = s.Subscribe(t.Context(), events.Topic, kind, wire.SubscriptionChanges{
			SourceChanges: wire.SourceChanges{Target: wire.Set(over(inbox))},
			Filter:        wire.Set(wire.Filter{Attributes: map[string][]string{"kind": {kind}}}),
		})
		s.must(err)
	}
	for _, message := range keyed("a0", "b0", "c0", "a1", "c1", "b1") {
		message.Attributes = map[string]string{"kind": message.Key}
		s.put(events, message)
	}
	s.await(wire.SubscriptionAddress("events", "a"), drained)
	s.await(wire.SubscriptionAddress("events", "b"), drained)
	got := s.drain(inbox)
	expect(t, [][]string{withPrefix(got, "a"), withPrefix(got, "b"), withPrefix(got, "c")}, [][]string{{"a0", "a1"}, {"b0", "b1"}, nil})
}
