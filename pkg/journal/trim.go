package journal

import (
	"context"
	"math"
	"slices"

	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/store"
)

// Floor gives the lowest offset of a stream that anyone still needs.
type Floor func(record.Stream) int64

// NoFloor needs nothing.
func NoFloor(record.Stream) int64 { return math.MaxInt64 }

// Trim deletes, in one bounded step, the settled entries at the start of the log
// that lie wholly below the floor. It returns how many slots it cleared.
//
// The mark is published before anything is deleted, so that nobody takes a
// deleted entry for a hole. Voids stay, to stop a writer that is still frozen.
func (r *Reader) Trim(ctx context.Context, ledger *Ledger, floor Floor) (int64, error) {
	j, log := r.journal, r.head.Log
	if ledger.cleared == ledger.Trimmed {
		through := min(ledger.Settled, r.head.Slot, ledger.Trimmed+StepSlots)
		err := r.Entries(ctx, ledger.Trimmed+1, through, func(entry *Entry) bool {
			if slices.ContainsFunc(entry.Frames, func(f Frame) bool { return f.End() > floor(f.Stream) }) {
				through = entry.Slot - 1
			}
			return entry.Slot <= through
		})
		if err != nil || through <= ledger.Trimmed {
			return 0, err
		}
		ledger.Trimmed = through
		ledger.Gaps = slices.DeleteFunc(ledger.Gaps, func(gap Gap) bool { return gap.End <= floor(gap.Stream) })
		if err := j.saveLedger(ctx, log, ledger); err != nil {
			return 0, err
		}
	}
	if err := j.raise(ctx, log, trimmedCounter, ledger.Trimmed); err != nil {
		return 0, err
	}
	if err := r.clear(ctx, ledger.cleared+1, ledger.Trimmed); err != nil {
		return 0, err
	}
	slots := ledger.Trimmed - ledger.cleared
	ledger.cleared = ledger.Trimmed
	return slots, j.saveLedger(ctx, log, ledger)
}

// clear deletes entries, each after all that only it refers to.
func (r *Reader) clear(ctx context.Context, first, last int64) error {
	j, log := r.journal, r.head.Log
	var blobs []string
	var dependents, entries []store.Write
	var cleared []*Entry
	err := r.Entries(ctx, first, last, func(entry *Entry) bool {
		if entry.blob != "" {
			blobs = append(blobs, entry.blob)
		}
		for _, key := range entry.attached {
			dependents = append(dependents, store.Remove(key))
		}
		if entry.Slot <= r.head.indexing {
			for match := range entry.correlated() {
				dependents = append(dependents, store.Remove(match.key(log)))
			}
		}
		entries, cleared = append(entries, store.Remove(entryKey(log, entry.Slot))), append(cleared, entry)
		return true
	})
	if err != nil {
		return err
	}
	if len(blobs) > 0 {
		if err := j.store.DeleteBlobs(ctx, blobs...); err != nil {
			return err
		}
	}
	if err := store.ApplyEach(ctx, j.store, dependents); err != nil {
		return err
	}
	for _, entry := range cleared {
		j.entries.Remove(slotID{log, entry.Slot})
		for i := range entry.Frames {
			j.frames.Remove(r.frameID(&entry.Frames[i]))
		}
	}
	return store.ApplyEach(ctx, j.store, entries)
}

// Bury takes one step towards removing a dead log. After the last, its head is Gone.
func (j *Journal) Bury(ctx context.Context, head Head) error {
	reader := j.Reader(head)
	ledger, err := reader.Settle(ctx)
	if err != nil {
		return err
	}
	if _, err := reader.Trim(ctx, &ledger, NoFloor); err != nil || ledger.cleared < head.Slot {
		return err
	}
	// No reservation can succeed now, so any blob that is left is an orphan.
	if more, err := j.DeleteBlobsUnder(ctx, blobPrefix(head.Log)); more || err != nil {
		return err
	}
	return store.Apply(ctx, j.store, store.Remove(HeadKey(head.Log)), store.Remove(ledgerKey(head.Log)))
}

// DeleteBlobsUnder deletes a page of blobs, and reports whether there may be more.
func (j *Journal) DeleteBlobsUnder(ctx context.Context, prefix string) (more bool, err error) {
	blobs, err := j.store.ListBlobs(ctx, prefix, "", 1000)
	if err != nil || len(blobs) == 0 {
		return false, err
	}
	names := make([]string, len(blobs))
	for i, blob := range blobs {
		names[i] = blob.Name
	}
	return true, j.store.DeleteBlobs(ctx, names...)
}
