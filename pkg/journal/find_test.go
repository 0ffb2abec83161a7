package journal

import (
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/world"
)

// impatient never really waits, so a hole's grace is over at once.
type impatient struct{ world.Real }

func (impatient) Wait(context.Context, <-chan struct{}, time.Duration) {}

const testStreams = 3

// raggedLog makes a log with holes, voids and sparse streams, and returns each
// stream's committed offsets. A message's body is its offset.
func raggedLog(t *testing.T, random *rand.Rand, s store.Store) (offsets [testStreams][]int64) {
	ctx, j := t.Context(), New(s, impatient{}, Options{})
	for _, row := range j.Birth(1, "queues/q") {
		must(t, store.Apply(ctx, s, store.Write{Row: row}))
	}
	var next [testStreams]int64
	failures, rarity := random.Float64()*0.6, 1+random.IntN(60)
	for range random.IntN(200) {
		var batch Batch
		stream := record.Stream(min(random.IntN(rarity+testStreams), testStreams-1))
		first := next[stream]
		for range 1 + random.IntN(3) {
			batch.Add(stream, record.Record{Body: strconv.AppendInt(nil, next[stream], 10)})
			next[stream]++
		}
		appends := []*Append{{Log: 1, Ceiling: NoCeiling, Pieces: batch.Encode().Pieces()}}
		if random.Float64() < failures {
			must(t, j.stage(ctx, appends[0]))
			if must(t, j.reserve(ctx, appends[0])); random.IntN(2) == 0 {
				j.abandon(ctx, appends)
			}
			continue
		}
		must(t, j.Commit(ctx, appends, func(bool) ([]store.Write, error) { return nil, nil }))
		for offset := first; offset < next[stream]; offset++ {
			offsets[stream] = append(offsets[stream], offset)
		}
	}
	return offsets
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFindAndSettleOnRaggedLogs(t *testing.T) {
	for seed := range uint64(150) {
		random, s := rand.New(rand.NewPCG(seed, 0)), memory.New()
		offsets, j := raggedLog(t, random, s), New(s, impatient{}, Options{})
		head, err := j.Head(t.Context(), 1)
		must(t, err)

		for range 30 {
			stream := record.Stream(random.IntN(testStreams))
			from := random.Int64N(head.Ends.Of(stream) + 2)
			reader := j.Reader(head)
			place, err := reader.Find(t.Context(), stream, from, 0, 1+random.IntN(20))
			must(t, err)
			i, _ := slices.BinarySearch(offsets[stream], from)
			if (place.Frame == nil) != (i == len(offsets[stream])) {
				t.Fatalf("seed %d: from %d of %v, found %+v", seed, from, offsets[stream], place)
			}
			if place.Frame == nil {
				continue
			}
			frames, err := reader.Load(t.Context(), place.Frame)
			must(t, err)
			if body := string(frames[0].At(int(place.Offset - place.Frame.First)).Body); body != strconv.FormatInt(offsets[stream][i], 10) {
				t.Fatalf("seed %d: from %d of %v, found message %s", seed, from, offsets[stream], body)
			}
		}

		ledger, err := j.Reader(head).Settle(t.Context())
		must(t, err)
		committed := int64(len(slices.Concat(offsets[:]...)))
		if ledger.Settled != head.Slot || head.Total-ledger.GapTotal != committed {
			t.Fatalf("seed %d: %d reserved and %d committed, but the ledger is %+v", seed, head.Total, committed, ledger)
		}
		verified, err := j.Verify(t.Context(), head, func(fault error) { t.Errorf("seed %d: %v", seed, fault) })
		if must(t, err); verified != committed {
			t.Fatalf("seed %d: verified %d of %d messages", seed, verified, committed)
		}
	}
}
