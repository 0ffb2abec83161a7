package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"sync/atomic"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/store/storetest"
	"github.com/millrace/millrace/pkg/wire"
	"github.com/millrace/millrace/pkg/world"
)

var operator = auth.Operator("test")

// hastyWorld is a clock on which a wait with a limit takes no real time.
type hastyWorld struct {
	world.Real
	ahead atomic.Int64
}

func (w *hastyWorld) Now() time.Time { return time.Now().Add(time.Duration(w.ahead.Load())) }

func (w *hastyWorld) Wait(ctx context.Context, signal <-chan struct{}, limit time.Duration) {
	if signal == nil && limit != world.Forever {
		w.ahead.Add(int64(limit))
		return
	}
	w.Real.Wait(ctx, signal, limit)
}

// brokerRig is the real broker on a store. Its messages are numbered, and each can be checked alone.
type brokerRig struct {
	*broker.Broker
	t     *testing.T
	store *Store
	world *hastyWorld
}

// startBroker starts one whose clock is later by the given time, as after an outage.
func startBroker(t *testing.T, s *Store, later time.Duration, queues ...string) brokerRig {
	t.Helper()
	w := &hastyWorld{}
	w.ahead.Store(int64(later))
	b, err := broker.Open(t.Context(), broker.Config{Store: s, World: w})
	must(t, err)
	for _, queue := range queues {
		_, _, err := b.DeclareQueue(t.Context(), operator, queue, wire.QueueChanges{})
		must(t, err)
	}
	return brokerRig{Broker: b, t: t, store: s, world: w}
}

func numberedBody(n, size int) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(n)), storetest.Noise(n, size)...)
}

// put sends the messages from first on in one call.
func (r brokerRig) put(queue string, first, count, size int) error {
	var request wire.PutRequest
	for n := first; n < first+count; n++ {
		request.Messages = append(request.Messages, wire.Message{Content: wire.Content{Body: numberedBody(n, size)}})
	}
	_, err := r.Put(r.t.Context(), operator, wire.QueueAddress(queue), request)
	return err
}

// get leases messages, and returns their numbers and receipts.
func (r brokerRig) get(queue string, limit int) (numbers []int, receipts []string, err error) {
	reply := wire.GetReply{More: true}
	for reply.More && err == nil {
		reply, err = r.Get(r.t.Context(), operator, wire.QueueAddress(queue), wire.GetRequest{Max: &limit})
	}
	for _, message := range reply.Messages {
		n := int(binary.BigEndian.Uint32(message.Body))
		if !bytes.Equal(message.Body, numberedBody(n, len(message.Body)-4)) {
			r.t.Errorf("message %d came back changed", n)
		}
		numbers, receipts = append(numbers, n), append(receipts, message.Receipt)
	}
	return numbers, receipts, err
}

func (r brokerRig) ack(queue string, receipts []string) error {
	if len(receipts) == 0 {
		return nil
	}
	reply, err := r.Ack(r.t.Context(), operator, wire.QueueAddress(queue), wire.AckRequest{Receipts: receipts})
	if len(reply.Stale) > 0 {
		r.t.Errorf("%d acks were stale", len(reply.Stale))
	}
	return err
}

// drain gets and acks all that is there.
func (r brokerRig) drain(queue string) (all []int) {
	r.t.Helper()
	for {
		numbers, receipts, err := r.get(queue, 25)
		must(r.t, err)
		if len(numbers) == 0 {
			return all
		}
		must(r.t, r.ack(queue, receipts))
		all = append(all, numbers...)
	}
}

func (r brokerRig) sweep() (err error) {
	for more := true; more && err == nil; {
		more, err = r.Sweep(r.t.Context())
	}
	return err
}

func (r brokerRig) wantSound() {
	r.t.Helper()
	wantSound(r.t, r.store)
	if report, err := broker.Verify(r.t.Context(), r.store); err != nil || len(report.Problems) > 0 {
		r.t.Fatalf("the broker's verify: %q, %v", report.Problems, err)
	}
}

func wantCode(t *testing.T, err error, code wire.Code, mentions ...string) {
	t.Helper()
	wantError(t, err, nil, mentions...)
	if wire.CodeOf(err) != code {
		t.Fatalf("got %s (%v), want %s", wire.CodeOf(err), err, code)
	}
}

func numbersBelow(end int) []int {
	numbers := make([]int, end)
	for n := range numbers {
		numbers[n] = n
	}
	return numbers
}
