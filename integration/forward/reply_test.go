package forward

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

var answers = wire.QueueAddress("answers")

// respond answers the inbox's requests in upper case until the test ends.
func (s *site) respond() {
	var running sync.WaitGroup
	responder := s.Client
	running.Go(func() {
		options := client.ConsumeOptions{OnError: func(err error) {
			if s.t.Context().Err() == nil {
				s.t.Errorf("responder: %v", err)
			}
		}}
		err := responder.Respond(s.t.Context(), inbox, options, func(_ context.Context, request wire.Received) (wire.Message, error) {
			return client.Text(strings.ToUpper(string(request.Body))), nil
		})
		if s.t.Context().Err() == nil {
			s.t.Errorf("responder: %v", err)
		}
	})
	s.t.Cleanup(running.Wait)
}

// ask makes requests through the outbox, and checks their replies.
func (s *site) ask(questions ...string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), patience)
	defer cancel()
	requester := s.NewRequester("")
	for _, question := range questions {
		reply, err := requester.Request(ctx, outbox, client.Text(question))
		if err != nil || string(reply.Body) != strings.ToUpper(question) {
			s.t.Errorf("%q got %q, %v", question, reply.Body, err)
			return
		}
	}
}

func question(body string) wire.Message {
	return wire.Message{Content: wire.Content{Body: []byte(body), ReplyTo: answers.String(), CorrelationID: body}}
}

func (s *site) replyAddress(request wire.Received) wire.Address {
	address, err := wire.ParseAddress(request.ReplyTo)
	s.must(err)
	return address
}

func TestRepliesFindTheirWayBack(t *testing.T) {
	everyRoute(t, func(_ *testing.T, first, last *site) {
		last.respond()
		first.ask("one", "two", "three")
	})
}

func TestEachRequesterGetsItsOwnRepliesOnce(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		hub, office := newSite(t), newSite(t)
		join.now(hub, outbox, office, inbox).treat(replyLost, carried, repeated)
		// A queue of the same name on the way must not catch them.
		hub.create(answers)
		office.create(answers)
		office.respond()
		laptops := map[string]*site{"a": newSite(t), "b": newSite(t)}
		for name, laptop := range laptops {
			laptop.create(answers)
			joiner(push).now(laptop, outbox, hub, outbox).treat(carried, replyLost)
			for _, body := range numbered(name, 5) {
				laptop.put(outbox, question(body))
			}
		}
		for name, laptop := range laptops {
			for i, reply := range laptop.take(answers, 5) {
				want := numbered(name, 5)[i]
				expect(t, []string{reply.CorrelationID, string(reply.Body)}, []string{want, strings.ToUpper(want)})
			}
			laptop.ask("any more?")
			expect(t, laptop.drain(answers), nil)
		}
		expect(t, append(hub.drain(answers), office.drain(answers)...), nil)
	})
}

func TestAReplyWaitsForARequesterThatIsAway(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		dir := t.TempDir()
		laptop, office := newSiteOnDisk(t, dir), newSite(t)
		join.now(laptop, outbox, office, inbox)
		laptop.create(answers)
		laptop.put(outbox, question("price?"))
		laptop.await(outbox, drained)
		laptop.stop()
		office.send(office.replyAddress(office.take(inbox, 1)[0]), "ten", "or twelve")
		laptop.startOnDisk(dir)
		expect(t, bodiesOf(laptop.take(answers, 2)), []string{"ten", "or twelve"})
	})
}

func TestAReplyWithNowhereToGoBlocksNoOther(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptop, office := newSite(t), newSite(t)
		join.now(laptop, outbox, office, inbox)
		office.respond()
		laptop.put(outbox, question("for a queue that is gone"))
		laptop.ask("still there?")
	})
}

func TestRepliesComeBackFromEveryBalancedBroker(t *testing.T) {
	c := newCluster(t)
	c.aim(true)
	c.main.respond()
	c.spare.respond()
	c.laptop.ask(numbered("question ", 20)...)
}

// lock makes the site demand keys, and goes on as its operator.
func (s *site) lock() { s.useKey(s.mint(auth.Everything())) }

func (s *site) mint(rights wire.Rights) string {
	key, err := s.CreateKey(s.t.Context(), wire.KeyRequest{Name: "test", Rights: rights})
	s.must(err)
	return key.Secret
}

func TestPushNeedsOnlyPutOnItsDestination(t *testing.T) {
	t.Parallel()
	laptop, office := newSite(t), newSite(t)
	office.lock()
	office.create(inbox)
	target := over(inbox, lineTo(office))
	laptop.change(outbox, wire.SourceChanges{MaxAttempts: wire.Set(1), Target: wire.Set(target)})
	laptop.send(outbox, "order")
	laptop.await(outbox, saying("401"))

	target.Key = office.mint(wire.Rights{Consume: []string{""}, Put: []string{"queues/other"}})
	laptop.aim(outbox, target)
	expectText(t, laptop.await(outbox, saying("403")).TargetError, "put")

	target.Key = office.mint(wire.Rights{Put: []string{inbox.String()}})
	laptop.aim(outbox, target)
	expect(t, bodiesOf(office.take(inbox, 1)), []string{"order"})
	described, err := laptop.Source(t.Context(), outbox)
	laptop.must(err)
	expect(t, described.Target.Key, "")

	office.useKey(office.mint(wire.Rights{Consume: []string{inbox.String()}, Put: []string{"queues/via."}}))
	office.respond()
	laptop.ask("with the least rights")
}

func TestPullNeedsOnlyConsumeOnItsSource(t *testing.T) {
	t.Parallel()
	laptop, office := newSite(t), newSite(t)
	office.lock()
	office.create(outbox)
	office.send(outbox, "price")
	settings := wire.Pull{Broker: lineTo(office).url, Source: outbox.String(), Key: office.mint(wire.Rights{Put: []string{""}})}
	laptop.declare(inbox, wire.QueueChanges{Pull: wire.Set(settings)})
	expectText(t, laptop.await(inbox, saying("403")).TargetError, "consume")

	settings.Key = office.mint(wire.Rights{Consume: []string{outbox.String()}})
	laptop.declare(inbox, wire.QueueChanges{Pull: wire.Set(settings)})
	expect(t, bodiesOf(laptop.take(inbox, 1)), []string{"price"})
	described, err := laptop.Queue(t.Context(), inbox.Queue)
	laptop.must(err)
	expect(t, described.Pull.Key, "")

	laptop.respond()
	office.ask("with the least rights")
}

func TestAReplyQueueMayHaveALongName(t *testing.T) {
	everyRoute(t, func(t *testing.T, first, last *site) {
		long, request := wire.QueueAddress(strings.Repeat("r", 249)), question("name?")
		request.ReplyTo = long.String()
		first.create(long)
		last.respond()
		first.put(outbox, request)
		expect(t, bodiesOf(first.take(long, 1)), []string{"NAME?"})
	})
}
