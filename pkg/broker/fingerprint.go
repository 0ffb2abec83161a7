package broker

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/millrace/millrace/pkg/wire"
)

// fingerprint tells a repeated request from another with the same idempotency key.
// It covers what was asked for, not how that was encoded.
type fingerprint struct {
	digest  *xxhash.Digest
	scratch []byte
}

func newFingerprint() *fingerprint { return &fingerprint{digest: xxhash.New()} }

func (f *fingerprint) number(n int64) { f.scratch = binary.AppendVarint(f.scratch, n) }

func (f *fingerprint) texts(texts ...string) {
	for _, text := range texts {
		f.number(int64(len(text)))
		f.scratch = append(f.scratch, text...)
	}
}

func (f *fingerprint) messages(messages []wire.Message) {
	optional := func(n *int, absent int) int64 {
		if n == nil {
			return int64(absent)
		}
		return int64(*n)
	}
	f.number(int64(len(messages)))
	for i := range messages {
		m := &messages[i]
		f.texts(m.Key, m.ContentType, m.CorrelationID, m.ReplyTo)
		if f.number(int64(len(m.Attributes))); len(m.Attributes) > 0 {
			for _, name := range slices.Sorted(maps.Keys(m.Attributes)) {
				f.texts(name, m.Attributes[name])
			}
		}
		f.number(optional(m.Priority, wire.DefaultPriority))
		f.number(optional(m.Partition, math.MinInt32))
		f.number(m.Delay.Millis())
		f.number(m.DeliverAt.UnixMilli())
		f.number(m.Expire.Millis())
		f.number(int64(len(m.Body)))
		f.flush()
		_, _ = f.digest.Write(m.Body)
	}
}

func (f *fingerprint) flush() {
	_, _ = f.digest.Write(f.scratch)
	f.scratch = f.scratch[:0]
}

func (f *fingerprint) sum() uint64 {
	f.flush()
	return f.digest.Sum64()
}
