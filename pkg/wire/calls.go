package wire

import "time"

// PutRequest stores messages, all or none, in order.
type PutRequest struct {
	Messages []Message `json:"messages"`
	// IdempotencyKey travels as a header.
	IdempotencyKey string `json:"-"`
}

// PutReply confirms each message, in the request's order.
type PutReply struct {
	Messages []Stored `json:"messages"`
}

// GetRequest leases messages from a queue (get) or a subscription (poll).
type GetRequest struct {
	// Max is 1 if nil.
	Max  *int    `json:"max,omitzero"`
	Wait Seconds `json:"waitSeconds,omitzero"`
	// Lease is the source's setting if nil.
	Lease *Seconds `json:"leaseSeconds,omitzero"`
	// Ack settles earlier messages first, in the same write.
	Ack []string `json:"ack,omitzero"`
	// CorrelationID selects a queue's messages by it, whatever their order.
	CorrelationID string `json:"correlationId,omitzero"`
	// IdempotencyKey travels as a header.
	IdempotencyKey string `json:"-"`
}

// GetReply holds the leased messages, and the acks that came too late.
type GetReply struct {
	Messages []Received `json:"messages"`
	Stale    []string   `json:"stale"`
	// More marks an empty reply whose call used up its bounded work: ask again.
	More bool `json:"more,omitzero"`
}

// AckRequest settles messages for good.
type AckRequest struct {
	Receipts []string `json:"receipts"`
}

// NackRequest gives messages back.
type NackRequest struct {
	Receipts []string `json:"receipts"`
	// Delay replaces the source's backoff.
	Delay *Seconds `json:"delaySeconds,omitzero"`
	Error string   `json:"error,omitzero"`
	// Hold keeps the messages until someone retries or skips them.
	Hold bool `json:"hold,omitzero"`
}

// ExtendRequest makes leases end Lease from now; nil means the source's setting.
type ExtendRequest struct {
	Receipts []string `json:"receipts"`
	Lease    *Seconds `json:"leaseSeconds,omitzero"`
}

// SettleReply lists the receipts of an ack, nack or extend that changed nothing.
type SettleReply struct {
	Stale []string `json:"stale"`
}

// PageRequest asks for one page of a listing. Limit is 100 if zero.
type PageRequest struct {
	Limit int
	After string
}

// BrowseRequest lists a source's messages; an empty State means all of them.
type BrowseRequest struct {
	PageRequest
	State State
}

// BrowseReply is one page of messages. A page may be short, or empty, before the last.
type BrowseReply struct {
	Messages []Received `json:"messages"`
	Next     string     `json:"next,omitzero"`
}

// ReadRequest reads a topic's partition from Offset or Time, or else from its start.
type ReadRequest struct {
	Partition int
	Offset    *int64
	Time      time.Time
	// Max is 100 if zero.
	Max  int
	Wait Seconds
}

// ReadReply holds a stretch of a partition, and where the next one starts.
type ReadReply struct {
	Messages   []Received `json:"messages"`
	NextOffset int64      `json:"nextOffset"`
}

// SeekRequest moves a source to another place in its log.
type SeekRequest struct {
	To Position `json:"to"`
}

// RetryRequest retries one message. In JSON the body is body or bodyBase64.
type RetryRequest struct {
	// Body, if not nil, replaces the message's for this source.
	Body []byte
}

// BulkRequest selects the messages of a bulk retry or purge.
type BulkRequest struct {
	State State `json:"state"`
	// Error is a substring of the last error.
	Error string `json:"error,omitzero"`
	Key   string `json:"key,omitzero"`
	// Since and Until bound the timestamp: Since <= t < Until.
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	// Limit bounds this call's count; zero means as many as one step allows.
	Limit  int  `json:"limit,omitzero"`
	DryRun bool `json:"dryRun,omitzero"`
	// After is the Next of the step before. It saves looking at messages twice,
	// and a dry run needs it to get any further.
	After string `json:"after,omitzero"`
}

// BulkReply is the outcome of one bounded step.
type BulkReply struct {
	Count int    `json:"count"`
	More  bool   `json:"more"`
	Next  string `json:"next,omitzero"`
}

// ErrorsReply counts one bounded stretch of a source's messages by their last
// error, most frequent first. Next continues it as a BrowseRequest's After.
type ErrorsReply struct {
	Errors []ErrorCount `json:"errors"`
	Next   string       `json:"next,omitzero"`
}

// ErrorCount is how many messages last failed with Error.
type ErrorCount struct {
	Error string `json:"error"`
	Count int    `json:"count"`
}

// TransactionRequest acks and puts together, or does nothing.
type TransactionRequest struct {
	Ack []TransactionAck `json:"ack,omitzero"`
	Put []TransactionPut `json:"put,omitzero"`
	// IdempotencyKey travels as a header.
	IdempotencyKey string `json:"-"`
}

// TransactionAck is the part of a transaction that concerns one source.
type TransactionAck struct {
	Source   Address  `json:"source"`
	Receipts []string `json:"receipts"`
}

// TransactionPut is the part of a transaction that concerns one destination.
type TransactionPut struct {
	Destination Address   `json:"destination"`
	Messages    []Message `json:"messages"`
}

// TransactionReply confirms each put, in the request's order.
type TransactionReply struct {
	Put []PutReply `json:"put"`
}
