package cursor

import (
	"github.com/millrace/millrace/pkg/wire"
)

// locks tells which messages of a lane must wait for another of their key.
// They are worked out from the spans on first use, so unkeyed traffic pays nothing.
type locks struct {
	editor *Editor
	lane   *lane
	// own is a stamp whose leases lock nothing.
	own uint64
	// after maps an order key to the offset after which its messages must wait.
	after map[uint64]int64
}

// needsKeys reports whether only the log can tell a span's order keys.
func (e *Editor) needsKeys(span *Span) bool {
	return span.Mixed && e.Rules.Ordering == wire.OrderingKey
}

func (k *locks) blocked(m message) (bool, error) {
	key := k.editor.Rules.orderKey(m.key)
	if key == 0 {
		return false, nil
	}
	if k.editor.table.pinned(k.lane.id, key, m.Offset) {
		return true, nil
	}
	if k.after == nil {
		if err := k.gather(); err != nil {
			return false, err
		}
	}
	after, locked := k.after[key]
	return locked && after < m.Offset, nil
}

func (k *locks) gather() error {
	k.after = map[uint64]int64{}
	for i := range k.lane.spans {
		span := &k.lane.spans[i]
		if span.State == Ready || span.State == Done || span.State == Leased && span.Stamp == k.own {
			continue
		}
		lock := func(m message) (bool, error) {
			// A lease keeps the whole key with its consumer. A message that rests
			// holds up only those after it.
			if key := k.editor.Rules.orderKey(m.key); span.State == Leased {
				k.after[key] = -1
			} else if _, locked := k.after[key]; !locked {
				k.after[key] = m.Offset
			}
			return true, nil
		}
		var err error
		if k.editor.needsKeys(span) {
			_, err = k.editor.each(k.lane.id, span, 0, lock)
		} else {
			_, err = lock(message{Mark: Mark{Offset: span.First}, key: span.Key})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
