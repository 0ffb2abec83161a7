package client

import (
	"errors"
	"strings"
	"time"

	"github.com/millrace/millrace/pkg/wire"
)

// Hold marks a handler's error as one that no retry will cure. The message is
// held until someone retries or skips it.
func Hold(err error) error { return &nackError{error: err, hold: true} }

// RetryAfter marks a handler's error with a delay that replaces the source's backoff.
func RetryAfter(delay time.Duration, err error) error {
	return &nackError{error: err, delay: new(wire.SecondsOf(max(delay, 0)))}
}

type nackError struct {
	error
	hold  bool
	delay *wire.Seconds
}

func (e *nackError) Error() string {
	if e.error == nil {
		return "put back by its consumer"
	}
	return e.error.Error()
}

func (e *nackError) Unwrap() error { return e.error }

// nackOf turns a handler's error into a nack that the broker cannot refuse for its text.
func nackOf(receipt string, failed error) wire.NackRequest {
	text := strings.ToValidUTF8(failed.Error(), "\uFFFD")
	if len(text) > wire.MaxErrorBytes {
		text = strings.ToValidUTF8(text[:wire.MaxErrorBytes], "")
	}
	request := wire.NackRequest{Receipts: []string{receipt}, Error: text}
	if marked, ok := errors.AsType[*nackError](failed); ok {
		request.Hold, request.Delay = marked.hold, marked.delay
	}
	return request
}
