// Package wire holds what the broker and its clients exchange: the types of the
// HTTP API, their JSON and binary encodings, the limits and the errors.
// It imports no server code.
package wire

import (
	"math"
	"time"
)

// The limits of the API, the same on every store.
const (
	// MaxBatch bounds the messages, and the receipts, of one call.
	MaxBatch = 1000
	// MaxRequestBytes bounds a request's body, after decompression.
	MaxRequestBytes = 4 << 20
	// MaxMetadataBytes bounds all that a message holds beside its body.
	MaxMetadataBytes = 64 << 10
	// MaxAttributes bounds the attributes of a message.
	MaxAttributes = 256
	// MaxErrorBytes is how much of a consumer's error text is kept.
	MaxErrorBytes = 1024
	// MaxIdempotencyKeyBytes bounds the Idempotency-Key header.
	MaxIdempotencyKeyBytes = 255
	// MaxPartitions bounds the partitions of a queue or topic.
	MaxPartitions = 256
	// MaxParticipants bounds the destinations and source partitions of a transaction, together.
	MaxParticipants = 25
	// MaxWait bounds a long poll.
	MaxWait Seconds = 20
	// MaxLease bounds one lease or extension: twelve hours.
	MaxLease Seconds = 12 * 60 * 60
	// DefaultPriority is that of a message that names none.
	DefaultPriority = 4
	// MaxPriority goes first.
	MaxPriority = 9
)

// The size of a reply. Lambda allows 6 MiB, counted after the reply has been put
// in a JSON string or in base64.
const (
	// MaxReplyBytes bounds a reply in that form, leaving room for its headers.
	MaxReplyBytes = 6<<20 - 8<<10
	// MaxReplyWeight bounds the summed Weight of a reply's messages, leaving room
	// for a full list of stale receipts.
	MaxReplyWeight = MaxReplyBytes - 72<<10
)

// Weight is the most that one message adds to a reply when its body goes as
// base64. Metadata is every other text of the message, in so many fields; a byte
// of it may take seven once it has been escaped twice.
func Weight(bodyBytes, metadataBytes, fields int) int {
	const fixedFields = 420
	return (bodyBytes+2)/3*4 + 7*metadataBytes + 32*fields + fixedFields
}

// Seconds is a duration as the API writes it.
type Seconds float64

// SecondsOf converts a duration.
func SecondsOf(d time.Duration) Seconds { return Seconds(d.Seconds()) }

// Duration converts s, which must be within about 290 years.
func (s Seconds) Duration() time.Duration {
	return time.Duration(math.Round(float64(s) * float64(time.Second)))
}

// Millis converts s, rounding up so that no positive duration becomes zero.
func (s Seconds) Millis() int64 { return int64(math.Ceil(float64(s) * 1000)) }
