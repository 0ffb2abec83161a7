package broker

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/binfmt"
	"github.com/millrace/millrace/pkg/binfmt/binfmttest"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/store/meter"
	"github.com/millrace/millrace/pkg/wire"
)

var operator = auth.Operator("test")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestANewerFormatIsRefusedUntouched(t *testing.T) {
	s, newer := meter.Wrap(memory.New()), binfmt.NewWriter(storeFormat+1, 0)
	must(t, store.Apply(t.Context(), s, store.Write{Row: store.Row{Key: formatKey, Version: 1, Value: newer.Seal()}}))
	s.Reset()
	_, openErr := Open(t.Context(), Config{Store: s})
	_, verifyErr := Verify(t.Context(), s)
	if !errors.Is(openErr, store.ErrNewerFormat) || !errors.Is(verifyErr, store.ErrNewerFormat) || s.Counts().RowWrites > 0 {
		t.Errorf("open: %v; verify: %v; %d writes", openErr, verifyErr, s.Counts().RowWrites)
	}
}

// keyLog remembers which rows were ever written.
type keyLog struct {
	store.Store
	mu   sync.Mutex
	keys []store.Key
}

func (l *keyLog) Write(ctx context.Context, commits ...store.Commit) []error {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, write := range slices.Concat(commits...) {
		if !slices.Contains(l.keys, write.Row.Key) {
			l.keys = append(l.keys, write.Row.Key)
		}
	}
	return l.Store.Write(ctx, commits...)
}

// stocked is a store with one of everything in it.
func stocked(t *testing.T) *keyLog {
	ctx, s, orders := t.Context(), &keyLog{Store: memory.New()}, wire.QueueAddress("orders")
	b, err := Open(ctx, Config{Store: s})
	must(t, err)
	_, err = b.CreateKey(ctx, operator, wire.KeyRequest{Name: "k", Rights: auth.Everything()})
	must(t, err)
	_, _, err = b.DeclareQueue(ctx, operator, "orders", wire.QueueChanges{})
	must(t, err)
	_, _, err = b.DeclareTopic(ctx, operator, "clicks", wire.TopicChanges{})
	must(t, err)
	_, _, err = b.Subscribe(ctx, operator, "clicks", "billing", wire.SubscriptionChanges{})
	must(t, err)
	large := wire.Message{Content: wire.Content{Body: make([]byte, 20_000), Key: "k"}}
	for _, m := range []wire.Message{large, large, {Delay: 1000}, {}} {
		_, err = b.Put(ctx, operator, orders, wire.PutRequest{Messages: []wire.Message{m}})
		must(t, err)
	}
	_, err = b.Put(ctx, operator, wire.TopicAddress("clicks"), wire.PutRequest{Messages: []wire.Message{large}})
	must(t, err)
	got, err := b.Get(ctx, operator, orders, wire.GetRequest{})
	must(t, err)
	_, err = b.Nack(ctx, operator, orders, wire.NackRequest{Receipts: []string{got.Messages[0].Receipt}, Hold: true})
	must(t, err)
	for range 3 {
		_, err = b.Sweep(ctx)
		must(t, err)
	}
	return s
}

func TestVerifyFindsEveryDamagedRowAndMissingReference(t *testing.T) {
	ctx, s := t.Context(), stocked(t)
	requireProblem := func(what string) {
		t.Helper()
		if report, err := Verify(ctx, s); err != nil || len(report.Problems) == 0 {
			t.Errorf("%s: %+v, %v", what, report, err)
		}
	}
	for _, key := range slices.Clone(s.keys) {
		row, err := store.Get(ctx, s, key)
		if must(t, err); !row.Exists() {
			continue
		}
		if len(row.Value) > 0 {
			damaged := row
			damaged.Value = bytes.Clone(row.Value)
			damaged.Value[len(row.Value)/2] ^= 4
			must(t, store.Apply(ctx, s, store.Write{Row: damaged}))
			requireProblem("a flipped bit in " + key.String())
		}
		if strings.Contains(key.Partition, "/") && !strings.HasPrefix(key.Partition, "subscriptions/") {
			must(t, store.Apply(ctx, s, store.Remove(key)))
			requireProblem("the loss of " + key.String())
		}
		must(t, store.Apply(ctx, s, store.Write{Row: row}))
	}

	report, err := Verify(ctx, s)
	if must(t, err); len(report.Problems) > 0 || report.Queues != 1 || report.Topics != 1 || report.Subscriptions != 1 {
		t.Fatalf("the mended store gives %+v", report)
	}
	blobs, err := s.ListBlobs(ctx, "", "", 10)
	must(t, err)
	for i, blob := range blobs {
		must(t, s.DeleteBlobs(ctx, blob.Name))
		if report, err = Verify(ctx, s); err != nil || len(report.Problems) != i+1 || !strings.Contains(strings.Join(report.Problems, " "), blob.Name) {
			t.Errorf("without blob %s: %+v, %v", blob.Name, report, err)
		}
	}
	if len(blobs) != 3 {
		t.Errorf("there are %d blobs, want those of the waiting, the held and the topic's message", len(blobs))
	}
}

func FuzzClaim(f *testing.F) {
	b := assemble(Config{Store: memory.New()})
	put := placed{log: 1, positions: []record.Position{{Stream: 1, Offset: 5}, {Stream: 2}, {Stream: 1, Offset: 6}}}
	binfmttest.Fuzz(f, func(t *testing.T, sealed []byte) error {
		var first, second claim
		if err := first.decode(store.Row{Value: sealed}, -1); err != nil {
			return err
		}
		must(t, second.decode(b.writeClaim(&first, first.earlier...).Row, -1))
		if !slices.EqualFunc(first.earlier, second.earlier, func(a, b placed) bool { return a.log == b.log && slices.Equal(a.positions, b.positions) }) {
			t.Fatalf("%+v is stored as %+v", first.earlier, second.earlier)
		}
		return nil
	}, b.writeClaim(&claim{}, put, put).Row.Value)
}

// FuzzDeliveryRows covers the rows of links and of jobs.
func FuzzDeliveryRows(f *testing.F) {
	job := jobState{Health: Health{Error: "down", Failures: 2, NotBefore: 3}, holder: 4}
	binfmttest.Fuzz(f, func(t *testing.T, sealed []byte) error {
		row := store.Row{Version: 1, Value: sealed}
		if outcome, err := decodeOutcome(row); err == nil {
			if again, _ := decodeOutcome(store.Row{Value: encodeOutcome(outcome)}); again != outcome {
				t.Fatalf("%+v is stored as %+v", outcome, again)
			}
		}
		state, err := decodeJobState(row)
		if again, _ := decodeJobState(store.Row{Version: 1, Value: state.encode()}); err == nil && again != state {
			t.Fatalf("%+v is stored as %+v", state, again)
		}
		return err
	}, job.encode(), encodeOutcome(wire.LinkOutcome{Verdict: wire.VerdictRefused, StoppedAt: 1, Reason: "too large"}))
}

func TestDamagedMessagesCanBePurgedAlone(t *testing.T) {
	ctx, s, orders := t.Context(), memory.New(), wire.QueueAddress("orders")
	b, err := Open(ctx, Config{Store: s})
	must(t, err)
	_, _, err = b.DeclareQueue(ctx, operator, orders.Queue, wire.QueueChanges{})
	must(t, err)
	for _, size := range []int{20_000, 1} {
		_, err = b.Put(ctx, operator, orders, wire.PutRequest{Messages: []wire.Message{{Content: wire.Content{Body: make([]byte, size)}}}})
		must(t, err)
	}
	blobs, err := s.ListBlobs(ctx, "", "", 1)
	must(t, err)
	must(t, s.DeleteBlobs(ctx, blobs[0].Name))

	b, err = Open(ctx, Config{Store: s})
	must(t, err)
	if _, err := b.Browse(ctx, operator, orders, wire.BrowseRequest{}); wire.CodeOf(err) != wire.CodeDamaged {
		t.Fatalf("browsing gives %v", err)
	}
	if purged, err := b.Purge(ctx, operator, orders, wire.BulkRequest{State: wire.StateReady, Error: "damaged"}); err != nil || purged.Count != 1 {
		t.Fatalf("purging gives %+v, %v", purged, err)
	}
	if got, err := b.Get(ctx, operator, orders, wire.GetRequest{Max: new(10)}); err != nil || len(got.Messages) != 1 || len(got.Messages[0].Body) != 1 {
		t.Fatalf("the get gives %+v, %v", got, err)
	}
}
