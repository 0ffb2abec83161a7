package journal

import (
	"testing"

	"github.com/millrace/millrace/pkg/binfmt/binfmttest"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/world"
)

// FuzzRows covers the decoders of entries, with their summaries, and of ledgers.
func FuzzRows(f *testing.F) {
	var batch Batch
	for i, key := range []string{"a", "b", "a", ""} {
		batch.Add(record.Stream(i/3), record.Record{Key: []byte(key), CorrelationID: "c"})
	}
	j, a := New(memory.New(), world.Real{}, Options{}), &Append{Pieces: batch.Encode().Pieces(), Attached: []store.Key{{Partition: "p", Sort: "s"}}}
	if err := j.stage(f.Context(), a); err != nil {
		f.Fatal(err)
	}
	a.entry.Ends = Ends{{0, 5}, {1, 1}}
	ledger := j.ledgerRow(1, Ledger{Settled: 3, ends: a.entry.Ends, Gaps: []Gap{{0, 1, 2}}})

	binfmttest.Fuzz(f, func(t *testing.T, sealed []byte) error {
		_, ledgerErr := decodeLedger(store.Row{Value: sealed})
		entry, err := decodeEntry(1, store.Row{Value: sealed})
		if err != nil || entry.Void {
			return ledgerErr
		}
		for match := range entry.correlated() {
			if match.Hash == 0 {
				t.Fatal("a message with no correlation id would be indexed")
			}
		}
		if again, err := decodeEntry(1, store.Row{Value: entry.encode()}); err != nil || len(again.Frames) != len(entry.Frames) {
			t.Fatalf("the entry does not survive being stored again: %v", err)
		}
		return nil
	}, a.entry.encode(), ledger.Value)
}
