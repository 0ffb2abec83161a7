package crash

import (
	"context"
	"fmt"
	"os/exec"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/integration/serverig"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

func TestConfirmedMessagesSurviveKillsOnceAndInOrder(t *testing.T) {
	const producers, kills, putsBetweenKills, padding = 8, 6, 100, 600
	ctx, r := newRig(t)
	queue, topic := r.declare(ctx, "orders", wire.QueueChanges{}), wire.TopicAddress("events")
	if _, _, err := r.DeclareTopic(ctx, topic.Topic, wire.TopicChanges{}); err != nil {
		t.Fatal(err)
	}
	if _, _, err := r.Subscribe(ctx, topic.Topic, "audit", wire.SubscriptionChanges{}); err != nil {
		t.Fatal(err)
	}

	// Each producer has its own key. Half use the queue and half the topic.
	destinations := []wire.Address{queue, topic}
	var confirmed [producers]atomic.Int64
	var finished atomic.Bool
	progress := make(chan struct{}, 1)
	group, producing := errgroup.WithContext(ctx)
	for p := range producers {
		group.Go(func() error {
			for round, n := 0, 0; !finished.Load(); round++ {
				batch := make([]wire.Message, []int{1, 3, 80}[(round+p)%3])
				for i := range batch {
					batch[i] = numbered(fmt.Sprint("producer", p), n+i, padding)
				}
				if _, err := r.Put(producing, destinations[p%2], batch...); err != nil {
					return err
				}
				n += len(batch)
				confirmed[p].Store(int64(n))
				select {
				case progress <- struct{}{}:
				default:
				}
			}
			return nil
		})
	}
	// awaitPuts also waits for every producer to be back from its backoff.
	awaitPuts := func() {
		var before [producers]int64
		for p := range before {
			before[p] = confirmed[p].Load()
		}
		for puts, p := 0, 0; puts < putsBetweenKills || p < producers; puts++ {
			select {
			case <-progress:
			case <-producing.Done():
				t.Fatal(context.Cause(producing))
			}
			if p < producers && confirmed[p].Load() > before[p] {
				p++
			}
		}
	}
	for range kills {
		awaitPuts()
		r.server.Kill()
		r.restart()
	}
	awaitPuts()
	finished.Store(true)
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}

	r.server.Kill()
	if output, err := exec.Command(serverig.Binary(t), "verify", "--data", r.dir).CombinedOutput(); err != nil {
		t.Errorf("verify: %v\n%s", err, output)
	}
	r.restart()
	counts := []map[string]int{{}, {}}
	for p := range producers {
		counts[p%2][fmt.Sprint("producer", p)] = int(confirmed[p].Load())
	}
	t.Log("confirmed:", counts)
	audit := wire.SubscriptionAddress(topic.Topic, "audit")
	r.expect(ctx, queue, counts[0], padding)
	r.expect(ctx, audit, counts[1], padding)

	// The acks were confirmed too.
	r.server.Kill()
	r.restart()
	r.expect(ctx, queue, nil, padding)
	r.expect(ctx, audit, nil, padding)
	r.server.Stop()
}

func TestIdempotencyKeySurvivesAKill(t *testing.T) {
	ctx, r := newRig(t)
	queue := r.declare(ctx, "orders", wire.QueueChanges{})
	first, err := r.PutOnce(ctx, queue, "order-1", numbered("key", 0, 0))
	if err != nil {
		t.Fatal(err)
	}
	r.server.Kill()
	r.restart()
	again, err := r.PutOnce(ctx, queue, "order-1", numbered("key", 0, 0))
	if err != nil || again[0] != first[0] {
		t.Fatalf("the repeat gave %v, %v; want %v", again, err, first)
	}
	if _, err := r.PutOnce(ctx, queue, "order-1", client.Text("other")); err == nil {
		t.Error("the key was taken again for other content")
	}
	r.expect(ctx, queue, map[string]int{"key": 1}, 0)
}
