package crash

import (
	"context"
	"fmt"
	"os/exec"
	"testing"

	"github.com/millrace/millrace/integration/serverig"
	"github.com/millrace/millrace/pkg/wire"
)

func TestKilledRedriveReturnsEachOnceInKeyOrder(t *testing.T) {
	const letters, keys, kills = 50_000, 100, 4
	ctx, r := newRig(t)
	dead := r.declare(ctx, "dead", wire.QueueChanges{})
	orders := r.declare(ctx, "orders", wire.QueueChanges{SourceChanges: wire.SourceChanges{
		Ordering: wire.Set(wire.OrderingNone), MaxAttempts: wire.Set(1), DeadLetter: wire.Set(dead.Queue),
	}})
	counts := map[string]int{}
	for range letters / wire.MaxBatch {
		batch := make([]wire.Message, wire.MaxBatch)
		for i := range batch {
			key := fmt.Sprint("key", i%keys)
			batch[i] = numbered(key, counts[key], 0)
			counts[key]++
		}
		r.putAndFail(ctx, orders, batch)
	}
	r.awaitDepthBelow(ctx, orders, 1) // Upkeep may be what moves the last of them.
	if depth := r.depth(ctx, dead); depth != letters {
		t.Fatalf("%d dead letters, want %d", depth, letters)
	}
	r.declare(ctx, orders.Queue, wire.QueueChanges{SourceChanges: wire.SourceChanges{Ordering: wire.Set(wire.OrderingKey)}})

	redrive := func() *exec.Cmd {
		return exec.CommandContext(ctx, serverig.Binary(t), "redrive", dead.Queue, "--url", r.server.URL, "--retry-for", "0")
	}
	left := int64(letters)
	for kill := range kills {
		command := redrive()
		if err := command.Start(); err != nil {
			t.Fatal(err)
		}
		r.awaitDepthBelow(ctx, dead, left-letters/20)
		for range 4 * kill { // A step has just ended. Let each kill fall further into the next.
			r.depth(ctx, dead)
		}
		r.server.Kill()
		if command.Wait() == nil {
			t.Fatal("the redrive reported success, though its broker was killed")
		}
		r.restart()
		left = r.depth(ctx, dead)
		t.Log("dead letters left after the kill:", left)
		if left == 0 {
			t.Fatal("the kill came too late to test anything")
		}
	}
	if output, err := redrive().CombinedOutput(); err != nil {
		t.Fatalf("redrive: %v\n%s", err, output)
	}
	r.expect(ctx, dead, nil, 0)
	r.expect(ctx, orders, counts, 0)
}

func (r *rig) awaitDepthBelow(ctx context.Context, source wire.Address, bound int64) {
	r.t.Helper()
	for depth := bound; depth >= bound; {
		depth = r.depth(ctx, source)
	}
}

// putAndFail puts batch and nacks all of it.
func (r *rig) putAndFail(ctx context.Context, queue wire.Address, batch []wire.Message) {
	r.t.Helper()
	if _, err := r.Put(ctx, queue, batch...); err != nil {
		r.t.Fatal(err)
	}
	for left := len(batch); left > 0; {
		reply, err := r.Get(ctx, queue, wire.GetRequest{Max: &left, Wait: 1})
		if err != nil {
			r.t.Fatal(err)
		}
		nack := wire.NackRequest{Error: "the warehouse is down"}
		for _, message := range reply.Messages {
			nack.Receipts = append(nack.Receipts, message.Receipt)
		}
		if left -= len(nack.Receipts); len(nack.Receipts) == 0 {
			continue
		}
		if stale, err := r.Nack(ctx, queue, nack); err != nil || len(stale) > 0 {
			r.t.Fatalf("nack: %d stale, %v", len(stale), err)
		}
	}
}
