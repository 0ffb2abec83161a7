package forward

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

// everyRoute runs a test with each way from an outbox to an inbox.
func everyRoute(t *testing.T, test func(t *testing.T, first, last *site)) {
	t.Parallel()
	for name, hops := range map[string][]joiner{"local": nil, "push": {push}, "pull": {pull}, "three hops": {push, pull, push}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			first := newSite(t)
			last, source := first, outbox
			for _, join := range hops {
				next := newSite(t)
				join.now(last, source, next, inbox)
				last, source = next, inbox
			}
			if hops == nil {
				first.create(inbox)
				first.aim(outbox, over(inbox))
			}
			test(t, first, last)
		})
	}
}

func TestMessagesArriveIntact(t *testing.T) {
	everyRoute(t, func(t *testing.T, first, last *site) {
		crowded := map[string]string{}
		for _, name := range numbered("name", wire.MaxAttributes) {
			crowded[name] = name
		}
		sent := []wire.Message{
			{Priority: new(9), Content: wire.Content{
				Body: []byte("<order>é\r\n\u2028</order>"), Key: "customer 7", ContentType: "text/xml; charset=utf-8",
				CorrelationID: "c/1 é", Attributes: map[string]string{"Type": "order", "type": "", "ü": "a\nb"},
			}},
			{Priority: new(4), Content: wire.Content{Body: []byte{0xff, 0, 0xfe}, Attributes: crowded}},
			{Priority: new(4)},
			{Priority: new(0), Content: wire.Content{Body: []byte("last")}},
		}
		first.put(outbox, sent...)
		for i, got := range last.take(inbox, len(sent)) {
			if diff := cmp.Diff(sent[i].Content, got.Content, cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("message %d: %s", i, diff)
			}
			if got.Priority != *sent[i].Priority || got.Attempt != 1 || !got.ExpiresAt.IsZero() {
				t.Errorf("message %d has priority %d, attempt %d and expiry %v", i, got.Priority, got.Attempt, got.ExpiresAt)
			}
		}
	})
}

func TestTheLargestMessagesCross(t *testing.T) {
	everyRoute(t, func(t *testing.T, first, last *site) {
		body := make([]byte, wire.MaxRequestBytes)
		_, _ = rand.NewChaCha8([32]byte{}).Read(body)
		first.send(outbox, "before")
		first.putWhole(outbox, body, "replyTo=queues/answers&attr.note="+strings.Repeat("n", 20_000))
		for range 3 {
			first.put(outbox, client.Bytes(body[:3<<19]))
		}
		got := last.take(inbox, 5)
		for i, want := range [][]byte{[]byte("before"), body, body[:3<<19], body[:3<<19], body[:3<<19]} {
			if !bytes.Equal(got[i].Body, want) {
				t.Errorf("message %d has changed, and has %d bytes of %d", i, len(got[i].Body), len(want))
			}
		}
	})
}

func TestTheMostMetadataCrossesWithItsReplyTo(t *testing.T) {
	everyRoute(t, func(t *testing.T, first, last *site) {
		message := wire.Message{Content: wire.Content{ReplyTo: "queues/r"}}
		for size := wire.MaxMetadataBytes; ; size -= 8 {
			message.Attributes = map[string]string{"a": strings.Repeat("a", size)}
			if _, err := first.Put(t.Context(), outbox, message); wire.CodeOf(err) != wire.CodeTooLarge {
				first.must(err)
				break
			}
		}
		expect(t, last.take(inbox, 1)[0].Attributes, message.Attributes)
	})
}

func TestABacklogKeepsItsOrder(t *testing.T) {
	everyRoute(t, func(t *testing.T, first, last *site) {
		sent := numbered("order ", 3000)
		for i := 0; i < len(sent); i += 250 {
			first.send(outbox, sent[i:i+250]...)
		}
		expect(t, bodiesOf(last.take(inbox, len(sent))), sent)
		first.await(outbox, drained)
		expect(t, last.drain(inbox), nil)
	})
}

func TestTimeInTheOutboxCountsTowardsExpiry(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office := newSite(t), newSite(t)
		office.clock.jump(-5 * time.Hour)
		_, start := join(laptop, outbox, office, inbox)
		stale, fresh := client.Text("stale"), client.Text("fresh")
		stale.Expire, fresh.Expire = 60, 3600
		laptop.put(outbox, stale, fresh)
		laptop.clock.jump(40 * time.Minute)
		start()
		got := office.take(inbox, 1)[0]
		if left := got.ExpiresAt.Sub(got.Timestamp); string(got.Body) != "fresh" || left > 20*time.Minute+time.Second || left < 19*time.Minute {
			t.Errorf("%s has %v left, want fresh with 20 minutes", got.Body, left)
		}
		expect(t, laptop.await(outbox, drained).Expired, 1)
	})
}

func TestLowPrioritiesAndDueDelaysFollowLaterMessages(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office := newSite(t), newSite(t)
		_, start := join(laptop, outbox, office, inbox)
		delayed, low, high := client.Text("delayed"), client.Text("low"), client.Text("high")
		delayed.Delay, low.Priority, high.Priority = 3600, new(0), new(9)
		laptop.put(outbox, delayed, low, high)
		start()
		expect(t, bodiesOf(office.take(inbox, 2)), []string{"high", "low"})
		laptop.clock.jump(time.Hour)
		laptop.send(outbox, "later")
		expect(t, withPrefix(bodiesOf(office.take(inbox, 2)), "delayed"), []string{"delayed"})
		laptop.await(outbox, drained)
		expect(t, office.drain(inbox), nil)
	})
}

func TestATopicIsForwardedToATopicInKeyOrder(t *testing.T) {
	t.Parallel()
	shop, office := newSite(t), newSite(t)
	clicks, all := wire.TopicAddress("clicks"), wire.SubscriptionAddress("clicks", "all")
	for s, changes := range map[*site]wire.SubscriptionChanges{
		office: {},
		shop:   {SourceChanges: wire.SourceChanges{Target: wire.Set(over(clicks, lineTo(office)))}},
	} {
		_, _, err := s.DeclareTopic(t.Context(), clicks.Topic, wire.TopicChanges{})
		s.must(err)
		_, _, err = s.Subscribe(t.Context(), all.Topic, all.Subscription, changes)
		s.must(err)
	}
	keys := strings.Split("abcdefghijklmnop", "")
	for i := range 10 {
		var round []wire.Message
		for _, key := range keys {
			round = append(round, wire.Message{Content: wire.Content{Key: key, Body: []byte(numbered(key, 10)[i])}})
		}
		shop.put(clicks, round...)
	}
	shop.await(all, drained)
	got := office.drain(all)
	for _, key := range keys {
		expect(t, withPrefix(got, key), numbered(key, 10))
	}
}
