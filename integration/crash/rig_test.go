package crash

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/millrace/millrace/integration/serverig"
	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

// patience turns a hang into a failure.
const patience = 3 * time.Minute

// rig is a broker that comes back at the same address after each kill.
type rig struct {
	*client.Client
	t      *testing.T
	dir    string
	server *serverig.Server
}

func newRig(t *testing.T) (context.Context, *rig) {
	r := &rig{t: t, dir: t.TempDir()}
	r.server = serverig.Start(t, r.dir)
	var err error
	if r.Client, err = client.New(client.Config{URL: r.server.URL, RetryFor: patience}); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx, r
}

func (r *rig) restart() {
	r.server = serverig.Start(r.t, r.dir, "--listen", strings.TrimPrefix(r.server.URL, "http://"))
}

func (r *rig) declare(ctx context.Context, name string, changes wire.QueueChanges) wire.Address {
	r.t.Helper()
	if _, _, err := r.DeclareQueue(ctx, name, changes); err != nil {
		r.t.Fatal(err)
	}
	return wire.QueueAddress(name)
}

func (r *rig) depth(ctx context.Context, source wire.Address) int64 {
	r.t.Helper()
	described, err := r.Source(ctx, source)
	if err != nil {
		r.t.Fatal(err)
	}
	return described.Stats.Depth
}

// numbered is the nth message of a key. Its size varies, so that both small and
// large batches are in flight at a kill.
func numbered(key string, n, padding int) wire.Message {
	message := client.Text(fmt.Sprintf("%s %d %s", key, n, strings.Repeat("x", n*37%(padding+1))))
	message.Key = key
	return message
}

// expect drains source, and fails unless it holds each key's numbered messages
// once, in order, and nothing else.
func (r *rig) expect(ctx context.Context, source wire.Address, counts map[string]int, padding int) {
	r.t.Helper()
	seen := map[string]int{}
	options := client.ConsumeOptions{Batch: wire.MaxBatch, UntilEmpty: true, OnError: func(err error) { r.t.Error(err) }}
	err := r.Consume(ctx, source, options, func(_ context.Context, message wire.Received) error {
		if want := numbered(message.Key, seen[message.Key], padding); string(message.Body) != string(want.Body) {
			r.t.Fatalf("%s gave %.40q where %.40q was due", source, message.Body, want.Body)
		}
		seen[message.Key]++
		return nil
	})
	if err != nil {
		r.t.Fatal(err)
	}
	for key, count := range counts {
		if seen[key] != count {
			r.t.Errorf("%s holds %d messages of %s, want %d", source, seen[key], key, count)
		}
	}
	if len(seen) != len(counts) {
		r.t.Errorf("%s holds %d keys, want %d", source, len(seen), len(counts))
	}
	if depth := r.depth(ctx, source); depth != 0 {
		r.t.Errorf("%s has depth %d once drained", source, depth)
	}
}
