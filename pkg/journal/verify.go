package journal

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/pkg/store"
)

// Verify reads every entry and frame of a log, and changes nothing. It reports
// what is damaged to fault, and returns the number of messages that are intact.
func (j *Journal) Verify(ctx context.Context, head Head, fault func(error)) (messages int64, err error) {
	ledger, err := j.Ledger(ctx, head.Log)
	if err != nil {
		return 0, err
	}
	var reader *Reader
	var previous *Entry
	for slot := ledger.Trimmed + 1; slot <= head.Slot; slot++ {
		if reader == nil || slot%maxFetch == 0 {
			reader = j.Reader(head)
		}
		entry, err := reader.entry(ctx, slot, maxFetch)
		if err == nil && entry == nil && slot <= ledger.Settled {
			err = reader.explainLoss(ctx, slot, "log entry "+entryKey(head.Log, slot).Partition)
		}
		if err == nil && entry != nil && !entry.Void {
			var count int64
			count, err = reader.verify(ctx, entry, previous)
			messages, previous = messages+count, entry
		}
		switch {
		case errors.Is(err, store.ErrDamaged):
			fault(err)
		case err != nil && !errors.Is(err, ErrMoved):
			return messages, err
		}
	}
	return messages, nil
}

func (r *Reader) verify(ctx context.Context, entry, previous *Entry) (messages int64, err error) {
	for _, end := range entry.Ends {
		start, earliest := entry.start(end.Stream), int64(0)
		if previous != nil {
			earliest = previous.Ends.Of(end.Stream)
		}
		if start < earliest || end.Offset > r.head.Ends.Of(end.Stream) || previous != nil && previous.Slot+1 == entry.Slot && start != earliest {
			return 0, fmt.Errorf("%w: the offsets of log entry %s do not fit its neighbours", store.ErrDamaged, entryKey(r.head.Log, entry.Slot).Partition)
		}
		messages += end.Offset - start
	}
	if _, err := r.open(ctx, entry, 0, entry.payloadBytes()); err != nil {
		return 0, err
	}
	return messages, nil
}
