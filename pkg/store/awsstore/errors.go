package awsstore

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/millrace/millrace/pkg/store"
)

// classify gives an SDK error its meaning on the seam. Only a reply that proves
// that nothing changed becomes a refusal; all else stays an unknown outcome.
func classify(err error) error {
	if cancelled, ok := errors.AsType[*types.TransactionCanceledException](err); ok {
		return classifyCancellation(cancelled)
	}
	reply, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return err
	}
	if reply.ErrorCode() == "ConditionalCheckFailedException" {
		return &store.ConditionError{}
	}
	if meaning := meaningOf(reply.ErrorCode(), reply.ErrorMessage()); meaning != nil {
		return fmt.Errorf("%w: %w", meaning, err)
	}
	return err
}

// classifyCancellation prefers a failed condition to the other reasons, since
// repeating the transaction would not help.
func classifyCancellation(cancelled *types.TransactionCanceledException) error {
	var err error = cancelled
	for i, reason := range cancelled.CancellationReasons {
		code := aws.ToString(reason.Code)
		if code == "ConditionalCheckFailed" {
			return &store.ConditionError{Index: i}
		}
		if meaning := meaningOf(code, aws.ToString(reason.Message)); meaning != nil && !errors.Is(err, store.ErrLimit) {
			err = fmt.Errorf("%w: %w", meaning, cancelled)
		}
	}
	return err
}

// meaningOf knows the codes of both services, and of cancelled transactions.
func meaningOf(code, message string) error {
	switch code {
	case "ThrottlingException", "ProvisionedThroughputExceededException", "RequestLimitExceeded",
		"TransactionConflictException", "ThrottlingError", "ProvisionedThroughputExceeded", "TransactionConflict",
		"SlowDown":
		return store.ErrBusy
	case "ValidationException", "ValidationError":
		// DynamoDB has no code for an item or expression that is too large.
		if strings.Contains(message, "exceeded the maximum allowed size") {
			return store.ErrLimit
		}
	case "NoSuchKey", "NotFound":
		return store.ErrNoBlob
	}
	return nil
}

// transient reports whether a read that failed with err is worth repeating.
func transient(err error) bool {
	if errors.Is(classify(err), store.ErrBusy) {
		return true
	}
	reply, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return !ok || reply.HTTPStatusCode() < http.StatusBadRequest || reply.HTTPStatusCode() >= http.StatusInternalServerError
}
