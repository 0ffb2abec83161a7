package wire

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// chance draws values that favour the edges.
type chance struct{ *rand.Rand }

// forSeeds checks a property under each of a fixed set of seeds.
func forSeeds(t *testing.T, seeds int, check func(chance)) {
	t.Helper()
	var seed uint64
	defer func() {
		if t.Failed() {
			t.Logf("seed %d", seed)
		}
	}()
	for seed = range uint64(seeds) {
		check(seeded(seed))
	}
}

func seeded(seed uint64) chance { return chance{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](c chance, choices ...T) T { return choices[c.IntN(len(choices))] }

func maybe[T any](c chance, value T) (none T) { return pick(c, none, value) }

func several[T any](c chance, draw func() T) []T {
	list := make([]T, c.IntN(5))
	for i := range list {
		list[i] = draw()
	}
	return list
}

func (c chance) text() string {
	var text strings.Builder
	for range pick(c, 0, 1, 3, 40) {
		text.WriteString(pick(c, "a", "plain words", `"`, `\`, "/", "\n", "\x00", "\x1f", " ", "\x7f", "<", "é", "\u2028", "\ufffd", "😀"))
	}
	return text.String()
}

func (c chance) body() []byte {
	return []byte(c.text() + pick(c, "", "", "\xff", "\xed\xa0\x80") + c.text())
}

func (c chance) time() time.Time {
	return time.Unix(pick[int64](c, 0, 1_800_000_000, 253402300799), pick[int64](c, 0, 1e6, 999_999_999)).UTC()
}

func (c chance) seconds() Seconds { return pick[Seconds](c, 0, 0.001, 30, -1, 1e300) }
func (c chance) int() int         { return pick(c, 0, 4, 255, -1, math.MaxInt32) }
func (c chance) uint64() uint64   { return pick(c, 0, 1, c.Uint64(), math.MaxUint64) }
func (c chance) bool() bool       { return c.IntN(2) == 0 }

func (c chance) content() Content {
	attributes := map[string]string{}
	for range pick(c, 0, 0, 1, 20) {
		attributes[c.text()] = c.text()
	}
	return Content{Body: c.body(), Key: c.text(), Attributes: attributes, ContentType: c.text(), CorrelationID: c.text(), ReplyTo: c.text()}
}

func (c chance) putRequest() PutRequest {
	return PutRequest{Messages: several(c, func() Message {
		return Message{
			Content: c.content(), Priority: maybe(c, new(c.int())), Partition: maybe(c, new(c.int())),
			Delay: c.seconds(), DeliverAt: maybe(c, c.time()), Expire: c.seconds(),
		}
	})}
}

func (c chance) stored() Stored {
	if c.bool() {
		return Stored{ID: c.text()}
	}
	return Stored{ID: c.text(), InTopic: true, Partition: pick(c, 0, 255), Offset: pick[int64](c, 0, math.MaxInt64)}
}

func (c chance) putReply() PutReply { return PutReply{Messages: several(c, c.stored)} }

func (c chance) getRequest() GetRequest {
	return GetRequest{
		Max: maybe(c, new(c.int())), Wait: c.seconds(), Lease: maybe(c, new(c.seconds())),
		Ack: several(c, c.text), CorrelationID: c.text(),
	}
}

func (c chance) received() Received {
	place := c.stored()
	received := Received{
		Content: c.content(), ID: place.ID, InTopic: place.InTopic, Partition: place.Partition, Offset: place.Offset,
		Timestamp: c.time(), DeliverAt: maybe(c, c.time()), ExpiresAt: maybe(c, c.time()), Attempt: c.int(),
		Receipt: c.text(), LeaseExpiresAt: maybe(c, c.time()), LastError: c.text(), DeadLetterSource: c.text(),
	}
	if !place.InTopic {
		received.Priority = c.IntN(MaxPriority + 1)
	}
	return received
}

func (c chance) getReply() GetReply {
	return GetReply{Messages: several(c, c.received), Stale: several(c, c.text), More: c.bool()}
}

func (c chance) linkBatch() LinkBatch {
	return LinkBatch{
		LinkID:   LinkID{Partition: c.int(), Link: c.uint64(), Batch: c.uint64()},
		Previous: c.uint64(), Origin: c.uint64(), Replies: c.bool(), More: c.bool(),
		Messages: several(c, func() LinkMessage {
			return LinkMessage{
				Content: c.content(), Sequence: c.uint64(), Priority: c.int(), Expire: c.seconds(),
				Hops: c.int(), ReplyPath: c.text(), ReturnTo: c.text(),
			}
		}),
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func same[T any](t testing.TB, got, want T) {
	t.Helper()
	if !cmp.Equal(want, got, cmpopts.EquateEmpty()) {
		t.Fatalf("-want +got:\n%.3000s", cmp.Diff(want, got, cmpopts.EquateEmpty()))
	}
}

func refused(t testing.TB, err error, code Code, word string) {
	t.Helper()
	if CodeOf(err) != code || !strings.Contains(err.Error(), word) {
		t.Fatalf("got %q %v, want %q naming %q", CodeOf(err), err, code, word)
	}
}
