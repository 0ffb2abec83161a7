package history

import "github.com/millrace/millrace/pkg/wire"

// Op is a request with, if its call is Done, the reply. It is a pointer to one
// of this file's types.
type Op interface {
	describe() (request, reply string)
}

// Put stores messages.
type Put struct {
	Destination wire.Address
	Request     wire.PutRequest
	Reply       wire.PutReply
}

// Transact acks and puts together.
type Transact struct {
	Request wire.TransactionRequest
	Reply   wire.TransactionReply
}

// Get is a get or a poll.
type Get struct {
	Source  wire.Address
	Request wire.GetRequest
	Reply   wire.GetReply
}

// Ack settles messages.
type Ack struct {
	Source  wire.Address
	Request wire.AckRequest
	Reply   wire.SettleReply
}

// Nack gives messages back.
type Nack struct {
	Source  wire.Address
	Request wire.NackRequest
	Reply   wire.SettleReply
}

// Extend moves the end of leases.
type Extend struct {
	Source  wire.Address
	Request wire.ExtendRequest
	Reply   wire.SettleReply
}

// Read reads a topic's partition by offset.
type Read struct {
	Topic   string
	Request wire.ReadRequest
	Reply   wire.ReadReply
}

// Seek moves a source.
type Seek struct {
	Source wire.Address
	To     wire.Position
}

// Declare creates a source if it is missing, and pauses or resumes it.
type Declare struct {
	Source wire.Address
	Paused bool
	// From is where a new subscription starts.
	From    wire.Position
	Created bool
}

// Delete removes a source.
type Delete struct {
	Source wire.Address
	Force  bool
}

// Stats reads a source's counts.
type Stats struct {
	Source wire.Address
	Reply  wire.SourceStats
}

// Browse lists messages.
type Browse struct {
	Source  wire.Address
	Request wire.BrowseRequest
	Reply   wire.BrowseReply
}

// Skip removes or cancels one message.
type Skip struct {
	Source wire.Address
	ID     string
}

// Retry retries one message, or sends a dead letter back.
type Retry struct {
	Source  wire.Address
	ID      string
	Request wire.RetryRequest
}

// Bulk is one step of a bulk retry or purge.
type Bulk struct {
	Source  wire.Address
	Purge   bool
	Request wire.BulkRequest
	Reply   wire.BulkReply
}
