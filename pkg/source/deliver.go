package source

import (
	"cmp"
	"context"

	"github.com/millrace/millrace/pkg/journal"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/store"
)

// deliver fetches the content of a call's leases and makes its reply.
func (s *Sources) deliver(ctx context.Context, call *Call) error {
	var frames []*journal.Frame
	var keys []store.Key
	count := 0
	for i := range call.leases {
		l := &call.leases[i]
		if count += l.count; l.frame != nil {
			frames = append(frames, l.frame)
		} else {
			keys = append(keys, l.key)
		}
	}
	loaded, err := call.reader.Load(ctx, frames...)
	if err != nil {
		return err
	}
	rows, err := required(s.fetchAsides(ctx, keys))
	if err != nil {
		return err
	}

	reply := NewReply(call.Source, min(count, call.Want.Max))
	signer := s.signer(call.Source.Address)
	for i := range call.leases {
		l := &call.leases[i]
		for n := range l.count {
			m := Message{Position: record.Position{Stream: l.Stream, Offset: l.Offset + int64(n)}, Status: l.Status}
			if l.frame != nil {
				m.Record, m.Time = loaded[0].At(int(m.Offset-l.frame.First)), l.frame.Entry.Time
			} else {
				if m.Record, err = s.content(ctx, rows[0]); err != nil {
					return err
				}
				m.Time, m.Error = rows[0].time, cmp.Or(m.Error, rows[0].Error)
			}
			// Only two racing repeats of one get can have leased more than fits.
			if !reply.Add(&m) {
				call.Messages = reply.Finish()
				return nil
			}
			reply.text = signer.appendReceipt(reply.text, call.Source.ID, m.Position, l.generation, l.Stamp)
		}
		if l.frame != nil {
			loaded = loaded[1:]
		} else {
			rows = rows[1:]
		}
	}
	call.Messages = reply.Finish()
	return nil
}
