package forward

import (
	"bytes"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

var (
	outbox = wire.QueueAddress("outbox")
	inbox  = wire.QueueAddress("inbox")
)

// declare makes or changes a queue, with a backoff short enough for a test.
func (s *site) declare(queue wire.Address, changes wire.QueueChanges) {
	s.t.Helper()
	changes.Backoff, changes.MaxBackoff = wire.Set[wire.Seconds](0.005), wire.Set[wire.Seconds](0.1)
	_, _, err := s.DeclareQueue(s.t.Context(), queue.Queue, changes)
	s.must(err)
}

func (s *site) create(queues ...wire.Address) {
	s.t.Helper()
	for _, queue := range queues {
		s.declare(queue, wire.QueueChanges{})
	}
}

func (s *site) change(queue wire.Address, changes wire.SourceChanges) {
	s.t.Helper()
	s.declare(queue, wire.QueueChanges{SourceChanges: changes})
}

func (s *site) aim(queue wire.Address, target wire.Target) {
	s.t.Helper()
	s.change(queue, wire.SourceChanges{Target: wire.Set(target)})
}

func (s *site) limitSize(queue wire.Address, bytes int) {
	s.t.Helper()
	s.declare(queue, wire.QueueChanges{DestinationChanges: wire.DestinationChanges{MaxMessageBytes: wire.Set(bytes)}})
}

func over(destination wire.Address, ways ...*line) wire.Target {
	target := wire.Target{Destination: destination.String()}
	for _, way := range ways {
		target.Broker = append(target.Broker, way.url)
	}
	return target
}

// joiner makes both queues, and lays the line that will move messages from one to
// the other once start is called.
type joiner func(from *site, source wire.Address, to *site, destination wire.Address) (way *line, start func())

func push(from *site, source wire.Address, to *site, destination wire.Address) (*line, func()) {
	from.create(source)
	to.create(destination)
	way := lineTo(to)
	return way, func() { from.aim(source, over(destination, way)) }
}

func pull(from *site, source wire.Address, to *site, destination wire.Address) (*line, func()) {
	from.create(source)
	to.create(destination)
	way := lineTo(from)
	return way, func() {
		to.declare(destination, wire.QueueChanges{Pull: wire.Set(wire.Pull{Broker: way.url, Source: source.String()})})
	}
}

// now joins two queues and starts at once.
func (join joiner) now(from *site, source wire.Address, to *site, destination wire.Address) *line {
	way, start := join(from, source, to, destination)
	start()
	return way
}

// bothWays runs a test over a pushed link and over a pulled one.
func bothWays(t *testing.T, test func(t *testing.T, join joiner)) {
	t.Parallel()
	t.Run("push", func(t *testing.T) { t.Parallel(); test(t, push) })
	t.Run("pull", func(t *testing.T) { t.Parallel(); test(t, pull) })
}

func numbered(prefix string, count int) (bodies []string) {
	for i := range count {
		bodies = append(bodies, fmt.Sprint(prefix, i))
	}
	return bodies
}

func withPrefix(bodies []string, prefix string) (kept []string) {
	for _, body := range bodies {
		if strings.HasPrefix(body, prefix) {
			kept = append(kept, body)
		}
	}
	return kept
}

func bodiesOf(messages []wire.Received) (bodies []string) {
	for _, message := range messages {
		bodies = append(bodies, string(message.Body))
	}
	return bodies
}

func (s *site) put(destination wire.Address, messages ...wire.Message) {
	s.t.Helper()
	_, err := s.Put(s.t.Context(), destination, messages...)
	s.must(err)
}

func (s *site) send(destination wire.Address, bodies ...string) {
	s.t.Helper()
	var messages []wire.Message
	for _, body := range bodies {
		messages = append(messages, client.Text(body))
	}
	s.put(destination, messages...)
}

// fetch gets and acks once.
func (s *site) fetch(source wire.Address, limit int, wait wire.Seconds) []wire.Received {
	s.t.Helper()
	reply, err := s.Get(s.t.Context(), source, wire.GetRequest{Max: new(min(limit, wire.MaxBatch)), Wait: wait})
	s.must(err)
	var receipts []string
	for _, message := range reply.Messages {
		receipts = append(receipts, message.Receipt)
	}
	if len(receipts) > 0 {
		_, err = s.Ack(s.t.Context(), source, receipts...)
		s.must(err)
	}
	return reply.Messages
}

// take waits for so many messages.
func (s *site) take(source wire.Address, count int) (messages []wire.Received) {
	s.t.Helper()
	for len(messages) < count {
		more := s.fetch(source, count-len(messages), wire.MaxWait)
		if len(more) == 0 {
			s.t.Fatalf("%s gave %d of %d messages: %.40q", source, len(messages), count, bodiesOf(messages))
		}
		messages = append(messages, more...)
	}
	return messages
}

// drain takes all that is there now.
func (s *site) drain(source wire.Address) (bodies []string) {
	s.t.Helper()
	for {
		more := s.fetch(source, wire.MaxBatch, 0)
		if len(more) == 0 {
			return bodies
		}
		bodies = append(bodies, bodiesOf(more)...)
	}
}

func (s *site) browse(source wire.Address, state wire.State) []wire.Received {
	s.t.Helper()
	reply, err := s.Browse(s.t.Context(), source, wire.BrowseRequest{State: state})
	s.must(err)
	return reply.Messages
}

func (s *site) stats(source wire.Address) wire.SourceStats {
	s.t.Helper()
	described, err := s.Source(s.t.Context(), source)
	s.must(err)
	return described.Stats
}

func (s *site) await(source wire.Address, reached func(wire.SourceStats) bool) (stats wire.SourceStats) {
	s.t.Helper()
	if !s.commits.until(func() bool { stats = s.stats(source); return reached(stats) }) {
		s.t.Fatalf("%s is stuck at %+v", source, stats)
	}
	return stats
}

func drained(stats wire.SourceStats) bool { return stats.Depth == 0 }
func holding(stats wire.SourceStats) bool { return stats.Held > 0 }
func healthy(stats wire.SourceStats) bool { return stats.TargetError == "" }

func saying(text string) func(wire.SourceStats) bool {
	return func(stats wire.SourceStats) bool { return strings.Contains(stats.TargetError, text) }
}

func expect[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("-want +got:\n%.3000s", diff)
	}
}

func expectText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("%q does not say %q", got, part)
	}
}

// putWhole sends a body that fills a whole request.
func (s *site) putWhole(destination wire.Address, body []byte, query string) {
	s.t.Helper()
	reply, err := http.Post(s.url+"/v1/"+destination.String()+"/messages?"+query, "application/octet-stream", bytes.NewReader(body))
	s.must(err)
	defer reply.Body.Close()
	expect(s.t, reply.StatusCode, http.StatusOK)
}
