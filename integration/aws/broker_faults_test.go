package aws_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/millrace/millrace/integration/awsrig"
	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/store/storetest"
	"github.com/millrace/millrace/pkg/wire"
)

var operator = auth.Operator("test")

func openBroker(t *testing.T, backend *awsrig.Backend) *broker.Broker {
	t.Helper()
	b, err := broker.Open(t.Context(), broker.Config{Store: backend.Store(), Shared: true, Compress: true})
	must(t, err)
	return b
}

// storm is several brokers on a backend that fails a share of their calls.
type storm struct {
	t *testing.T
	// ctx ends a storm that makes no progress.
	ctx     context.Context
	backend *awsrig.Backend
	brokers []*broker.Broker
	turn    atomic.Int64
}

func newStorm(t *testing.T, queues ...string) *storm {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	s := &storm{t: t, ctx: ctx, backend: awsrig.NewBackend(t)}
	for range 3 {
		s.brokers = append(s.brokers, openBroker(t, s.backend))
	}
	for _, name := range queues {
		// A lost reply may strand a lease, and must not exhaust its messages.
		changes := wire.SourceChanges{Lease: wire.Set[wire.Seconds](2), MaxAttempts: wire.Set(0)}
		_, _, err := s.next().DeclareQueue(ctx, operator, name, wire.QueueChanges{SourceChanges: changes})
		must(t, err)
	}
	s.backend.Inject(rotatingFaults())
	return s
}

var stormFaults = slices.Concat(refusals, doubts, []awsrig.Fault{awsrig.Unprocessed, awsrig.ShortPage})

// rotatingFaults fails a quarter of the calls. Each operation meets in turn
// every fault that suits it.
func rotatingFaults() func(awsrig.Call) awsrig.Fault {
	dice, turns := rand.New(rand.NewPCG(1, 2)), map[string]int{}
	return func(call awsrig.Call) awsrig.Fault {
		if dice.IntN(4) > 0 {
			return ""
		}
		for {
			turns[call.Operation]++
			if fault := stormFaults[turns[call.Operation]%len(stormFaults)]; fault.Suits(call.Operation) {
				return fault
			}
		}
	}
}

// next lands the writes whose callers gave up, and picks another broker.
func (s *storm) next() *broker.Broker {
	s.backend.Land()
	return s.brokers[int(s.turn.Add(1))%len(s.brokers)]
}

// calm ends the faults, and fails unless every kind struck the operation.
func (s *storm) calm(operation string) {
	s.backend.Inject(nil)
	s.backend.Land()
	calls := s.backend.TakeCalls()
	for _, fault := range stormFaults {
		struck := func(call awsrig.Call) bool { return call.Operation == operation && call.Fault == fault }
		if fault.Suits(operation) && !slices.ContainsFunc(calls, struck) {
			s.t.Errorf("no %s met the fault %q", operation, fault)
		}
	}
}

// passing reports whether err is one that the faults can explain.
func (s *storm) passing(err error) bool {
	if code := wire.CodeOf(err); code != wire.CodeThrottled && code != wire.CodeUnavailable || s.ctx.Err() != nil {
		s.t.Errorf("got %s: %v (the test's own time limit: %v)", code, err, s.ctx.Err())
		return false
	}
	return true
}

const (
	batchSize  = 3
	labelBytes = len("key 000 0")
)

// batchOf labels each body. Every fourth batch is large enough for a blob.
func batchOf(producer, batch int) (messages []wire.Message) {
	key := fmt.Sprintf("p%02d", producer)
	for i := range batchSize {
		body := fmt.Appendf(nil, "%s %03d %d", key, batch, i)
		if batch%4 == 0 {
			body = append(body, storetest.Noise(batch*batchSize+i, 5000)...)
		}
		messages = append(messages, wire.Message{Content: wire.Content{Key: key, Body: body}})
	}
	return messages
}

// drain returns a queue's bodies by key, and checks that the store is then sound.
func (s *storm) drain(queue string) map[string][]string {
	bodies := map[string][]string{}
	request := wire.GetRequest{Max: new(wire.MaxBatch), Lease: new(wire.Seconds(600)), Wait: 0.2}
	for {
		reply, err := s.next().Get(s.ctx, operator, wire.QueueAddress(queue), request)
		must(s.t, err)
		request.Ack = nil
		for _, message := range reply.Messages {
			bodies[message.Key] = append(bodies[message.Key], string(message.Body))
			request.Ack = append(request.Ack, message.Receipt)
		}
		described, err := s.next().Queue(s.ctx, operator, queue)
		must(s.t, err)
		if described.Stats.Depth == 0 {
			break
		}
	}
	report, err := broker.Verify(s.ctx, s.backend.Store())
	if err != nil || len(report.Problems) > 0 {
		s.t.Errorf("verify: %v, %v", report.Problems, err)
	}
	return bodies
}

func bodiesOf(messages []wire.Message) (bodies []string) {
	for _, message := range messages {
		bodies = append(bodies, string(message.Body))
	}
	return bodies
}

func labels(bodies []string) (short []string) {
	for _, body := range bodies {
		short = append(short, body[:min(len(body), labelBytes)])
	}
	return short
}

func wantBodies(t *testing.T, got, want []string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("the bodies differ (-want +got):\n%s", cmp.Diff(labels(want), labels(got)))
	}
}

// Without an idempotency key, a confirmed put is there once, a refused one is
// not there, and one in doubt is there whole or not at all.
func TestPlainPutsUnderFaults(t *testing.T) {
	t.Parallel()
	const producers, batches = 3, 40
	s := newStorm(t, "in")
	var outcomes [producers][batches]error
	var group sync.WaitGroup
	for producer := range producers {
		group.Go(func() {
			for batch := range batches {
				_, outcomes[producer][batch] = s.next().Put(s.ctx, operator, wire.QueueAddress("in"), wire.PutRequest{Messages: batchOf(producer, batch)})
			}
		})
	}
	group.Wait()
	s.calm("PutItem")

	delivered := s.drain("in")
	for producer := range producers {
		got := delivered[batchOf(producer, 0)[0].Key]
		var want []string
		for batch, err := range outcomes[producer] {
			bodies := bodiesOf(batchOf(producer, batch))
			if err == nil || s.passing(err) && wire.CodeOf(err) == wire.CodeUnavailable && slices.Contains(got, bodies[0]) {
				want = append(want, bodies...)
			}
		}
		if len(want) < batches*batchSize/2 {
			t.Errorf("only %d messages of producer %d were stored", len(want), producer)
		}
		wantBodies(t, got, want)
	}
}

// Puts with an idempotency key, and transactions that move each message to a
// second queue, take effect exactly once however often they are tried.
func TestPipelineUnderFaults(t *testing.T) {
	t.Parallel()
	const producers, batches = 3, 20
	s := newStorm(t, "in", "out")
	var moved atomic.Int64
	var group sync.WaitGroup
	for producer := range producers {
		group.Go(func() {
			for batch := range batches {
				request := wire.PutRequest{Messages: batchOf(producer, batch), IdempotencyKey: fmt.Sprint(producer, "-", batch)}
				for {
					if _, err := s.next().Put(s.ctx, operator, wire.QueueAddress("in"), request); err == nil || !s.passing(err) {
						break
					}
				}
			}
		})
		group.Go(func() {
			for moved.Load() < producers*batches*batchSize && s.ctx.Err() == nil && !t.Failed() {
				moved.Add(s.move())
			}
		})
	}
	group.Wait()
	s.calm("TransactWriteItems")

	if left := s.drain("in"); len(left) > 0 {
		t.Errorf("%d keys have messages that were moved and stayed", len(left))
	}
	delivered := s.drain("out")
	for producer := range producers {
		var want []wire.Message
		for batch := range batches {
			want = append(want, batchOf(producer, batch)...)
		}
		wantBodies(t, delivered[want[0].Key], bodiesOf(want))
	}
}

// move takes some messages from one queue to the other, and says how many.
func (s *storm) move() int64 {
	reply, err := s.next().Get(s.ctx, operator, wire.QueueAddress("in"), wire.GetRequest{Max: new(5), Wait: 0.2})
	if err != nil {
		s.passing(err)
	}
	if len(reply.Messages) == 0 {
		return 0
	}
	ack, put := wire.TransactionAck{Source: wire.QueueAddress("in")}, wire.TransactionPut{Destination: wire.QueueAddress("out")}
	for _, message := range reply.Messages {
		ack.Receipts = append(ack.Receipts, message.Receipt)
		put.Messages = append(put.Messages, wire.Message{Content: message.Content})
	}
	request := wire.TransactionRequest{Ack: []wire.TransactionAck{ack}, Put: []wire.TransactionPut{put}, IdempotencyKey: ack.Receipts[0]}
	for {
		_, err := s.next().Transact(s.ctx, operator, request)
		if err == nil {
			return int64(len(put.Messages))
		}
		if wire.CodeOf(err) == wire.CodeStaleReceipt || !s.passing(err) {
			return 0
		}
	}
}
