package awsrig

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Fault is something that AWS may do to a call. The zero value is none.
type Fault string

// Faults that refuse a call, which then changes nothing.
const (
	// Throttle is a ThrottlingException, or S3's SlowDown.
	Throttle Fault = "throttle"
	// HotPartition is a ProvisionedThroughputExceededException.
	HotPartition Fault = "hot partition"
	// AccountLimit is a RequestLimitExceeded.
	AccountLimit Fault = "account limit"
	// Conflict is a clash with a running transaction.
	Conflict Fault = "conflict"
	// ThrottledItem cancels a transaction with the reason ThrottlingError.
	ThrottledItem Fault = "throttled item"
	// HotItem cancels a transaction with the reason ProvisionedThroughputExceeded.
	HotItem Fault = "hot item"
)

// Faults that leave the caller in doubt.
const (
	// FailBefore is a 500 for a call that was not applied.
	FailBefore Fault = "500 before applying"
	// FailAfter is a 500 for a call that was.
	FailAfter Fault = "500 after applying"
	// LandLate is a 500 for a write that Proxy.Land applies later.
	LandLate Fault = "500, landing late"
	// DropReply applies the call and closes the connection.
	DropReply Fault = "dropped reply"
	// CutReply applies the call and sends half of the reply's body.
	CutReply Fault = "cut reply"
	// Stall applies the call and never replies.
	Stall Fault = "stall"
)

// Faults that serve part of a call.
const (
	// Unprocessed leaves the later half of a batch's keys as UnprocessedKeys.
	Unprocessed Fault = "unprocessed keys"
	// ShortPage ends a query's page after one item.
	ShortPage Fault = "short page"
	// KeepObjects answers a deletion with 200, and an error for its object.
	KeepObjects Fault = "kept objects"
)

const transaction = "TransactWriteItems"

func isS3(operation string) bool { return strings.Contains(operation, "Object") }

func isRowWrite(operation string) bool {
	return slices.Contains([]string{"PutItem", "UpdateItem", "DeleteItem", transaction}, operation)
}

// Suits reports whether AWS can do this to the operation. The proxy passes a
// call untouched when it cannot.
func (f Fault) Suits(operation string) bool {
	switch f {
	case HotPartition, AccountLimit:
		return !isS3(operation)
	case Conflict:
		return isRowWrite(operation)
	case ThrottledItem, HotItem:
		return operation == transaction
	case LandLate:
		return isRowWrite(operation) || operation == "PutObject"
	case CutReply:
		return operation != "PutObject" && operation != "HeadObject" // Their replies have no body.
	case Unprocessed:
		return operation == "BatchGetItem"
	case ShortPage:
		return operation == "Query"
	case KeepObjects:
		return operation == "DeleteObjects"
	default:
		return true
	}
}

// answer serves a call whose fault, if any, is a whole reply.
func (p *Proxy) answer(call Call) reply {
	switch call.Fault {
	case Throttle:
		if isS3(call.Operation) {
			return s3Reply(http.StatusServiceUnavailable, s3Error("SlowDown", "Please reduce your request rate."))
		}
		return dynamoError("com.amazon.coral.availability#ThrottlingException", "Rate of requests exceeds the allowed throughput.")
	case HotPartition:
		return dynamoError(dynamoErrors+"ProvisionedThroughputExceededException", hotMessage)
	case AccountLimit:
		return dynamoError(dynamoErrors+"RequestLimitExceeded", "Throughput exceeds the current throughput limit for your account.")
	case Conflict:
		if call.Operation == transaction {
			return cancellation(call, "TransactionConflict", conflictMessage)
		}
		return dynamoError(dynamoErrors+"TransactionConflictException", conflictMessage)
	case ThrottledItem:
		return cancellation(call, "ThrottlingError", "Throughput exceeds the current capacity of your table or index.")
	case HotItem:
		return cancellation(call, "ProvisionedThroughputExceeded", hotMessage)
	case FailBefore, LandLate:
		return serverError(call)
	case FailAfter:
		p.forward(call)
		return serverError(call)
	case Unprocessed:
		return p.readHalf(call)
	case ShortPage:
		call.Body = withField(call.Body, "Limit", 1)
	case KeepObjects:
		return s3Reply(http.StatusOK, "<DeleteResult>"+s3Error("InternalError", "Please try again.")+"</DeleteResult>")
	}
	return p.forward(call)
}

const (
	dynamoErrors    = "com.amazonaws.dynamodb.v20120810#"
	conflictMessage = "Transaction is ongoing for the item."
	hotMessage      = "The level of configured provisioned throughput for the table was exceeded."
)

func dynamoError(kind, message string) reply {
	return reply{
		status: http.StatusBadRequest,
		header: http.Header{"Content-Type": {"application/x-amz-json-1.0"}},
		body:   fmt.Appendf(nil, `{"__type":%q,"message":%q}`, kind, message),
	}
}

// cancellation blames the transaction's last item.
func cancellation(call Call, code, message string) reply {
	type reason struct {
		Code    string
		Message string `json:",omitzero"`
	}
	items := decode[struct{ TransactItems []jsontext.Value }](call.Body).TransactItems
	reasons := append(slices.Repeat([]reason{{Code: "None"}}, len(items)-1), reason{code, message})
	answer := dynamoError(dynamoErrors+"TransactionCanceledException", "Transaction cancelled, please refer cancellation reasons for specific reasons")
	answer.body = withField(answer.body, "CancellationReasons", reasons)
	return answer
}

func serverError(call Call) reply {
	if isS3(call.Operation) {
		return s3Reply(http.StatusInternalServerError, s3Error("InternalError", "We encountered an internal error. Please try again."))
	}
	answer := dynamoError(dynamoErrors+"InternalServerError", "Internal server error")
	answer.status = http.StatusInternalServerError
	return answer
}

func s3Error(code, message string) string {
	return "<Error><Code>" + code + "</Code><Message>" + message + "</Message></Error>"
}

func s3Reply(status int, document string) reply {
	return reply{
		status: status,
		header: http.Header{"Content-Type": {"application/xml"}},
		body:   []byte(`<?xml version="1.0" encoding="UTF-8"?>` + "\n" + document),
	}
}

// readHalf serves at least one key, as DynamoDB does whenever it answers 200.
func (p *Proxy) readHalf(call Call) reply {
	type batch struct {
		Keys           []jsontext.Value
		ConsistentRead bool
	}
	served, left := decode[struct{ RequestItems map[string]batch }](call.Body).RequestItems, map[string]batch{}
	for table, asked := range served {
		if half := len(asked.Keys) / 2; half > 0 {
			served[table], left[table] = batch{asked.Keys[:half], asked.ConsistentRead}, batch{asked.Keys[half:], asked.ConsistentRead}
		}
	}
	call.Body = withField(call.Body, "RequestItems", served)
	answer := p.forward(call)
	if answer.status == http.StatusOK {
		answer.body = withField(answer.body, "UnprocessedKeys", left)
	}
	return answer
}

// decode and withField handle what the SDK and moto wrote, so a failure is a
// fault in the rig.
func decode[T any](document []byte) (value T) {
	if err := json.Unmarshal(document, &value); err != nil {
		panic(err)
	}
	return value
}

func encode[T any](value T) []byte {
	document, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return document
}

func withField[T any](object []byte, name string, value T) []byte {
	fields := decode[map[string]jsontext.Value](object)
	fields[name] = encode(value)
	return encode(fields)
}
