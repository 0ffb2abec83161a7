package embedded

import (
	"context"
	"fmt"
	"sync/atomic"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/storetest"
)

// BenchmarkPut makes the store calls of a put with an idempotency key, and deletes the payload soon after.
func BenchmarkPut(b *testing.B) {
	for _, size := range []int{1 << 10, 100 << 10} {
		for _, writers := range []int{1, 8} {
			b.Run(fmt.Sprintf("%dKB/writers=%d", size>>10, writers), func(b *testing.B) {
				s, payload := openLocal(b, b.TempDir()), storetest.Noise(0, size)
				putRow(b, s, noisyRow("head", 0, 0))
				var next atomic.Int64
				var group errgroup.Group
				b.SetBytes(int64(size))
				b.ReportAllocs()
				b.ResetTimer()
				for range writers {
					group.Go(func() (err error) {
						for n := int(next.Add(1)); n <= b.N && err == nil; n = int(next.Add(1)) {
							err = benchmarkPut(b.Context(), s, n, payload)
						}
						return err
					})
				}
				must(b, group.Wait())
				b.StopTimer()
			})
		}
	}
}

func benchmarkPut(ctx context.Context, s *Store, n int, payload []byte) error {
	const inlineSize, trimEvery = 8 << 10, 500
	idempotency := store.Key{Partition: fmt.Sprintf("i/%x", uint32(n)*2654435761), Sort: "-"}
	if _, err := store.Get(ctx, s, idempotency); err != nil {
		return err
	}
	if len(payload) > inlineSize {
		if err := s.PutBlob(ctx, blobName(n), payload); err != nil {
			return err
		}
		payload = payload[:64]
	}
	if _, err := s.Add(ctx, store.Add{Key: keyOf("head", 0), Deltas: store.Counters{{Name: "n", Value: 1}}}); err != nil {
		return err
	}
	err := store.Apply(ctx, s,
		store.Write{Row: store.Row{Key: keyOf("e/1", n), Version: 1, Value: payload}, If: store.IfMissing()},
		store.Write{Row: store.Row{Key: idempotency, Version: 1, Value: payload[:32]}, If: store.IfMissing()})
	if err != nil || n%trimEvery != 0 || n < 2*trimEvery {
		return err
	}
	var names []string
	var removals []store.Write
	for old := n - 2*trimEvery; old < n-trimEvery; old++ {
		names, removals = append(names, blobName(old)), append(removals, store.Remove(keyOf("e/1", old)))
	}
	if err := store.ApplyEach(ctx, s, removals); err != nil {
		return err
	}
	return s.DeleteBlobs(ctx, names...)
}

// BenchmarkReadCursors reads rows that have been rewritten many times.
func BenchmarkReadCursors(b *testing.B) {
	const cursors = 256
	s := openLocal(b, b.TempDir())
	var keys []store.Key
	var writes []store.Write
	for n := range cursors {
		keys, writes = append(keys, keyOf("cursor", n)), append(writes, store.Write{Row: noisyRow("cursor", n, 100)})
	}
	for round := range 500 {
		if round%200 == 0 {
			must(b, s.checkpoint())
		}
		must(b, store.ApplyEach(b.Context(), s, writes))
	}
	for name, query := range map[string]store.Query{
		"1 key":    {Keys: keys[:1]},
		"256 keys": {Keys: keys},
		"range":    {Ranges: []store.Range{{Partition: "cursor", Limit: cursors}}},
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := s.Read(b.Context(), query); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
