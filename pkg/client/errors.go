package client

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/wire"
)

// The codes of the errors that arise on this side of the wire.
const (
	// CodeNotSent means that the request never left: the broker could not be
	// reached, the context had ended or the producer had stopped.
	CodeNotSent wire.Code = "not_sent"
	// CodeOutcomeUnknown means that the broker may have carried the call out.
	CodeOutcomeUnknown wire.Code = "outcome_unknown"
	// CodeUnexpectedReply means that something other than a broker answered.
	CodeUnexpectedReply wire.Code = "unexpected_reply"
	// CodeIncomplete means that a bulk loop was refused after it had changed some messages.
	CodeIncomplete wire.Code = "incomplete"
	// CodeNoReply means that a request was put, but its reply did not come in time.
	CodeNoReply wire.Code = "no_reply"
)

// NothingChanged reports whether err proves that its call had no effect, in any
// of its attempts. After any other error the call may have taken effect.
func NothingChanged(err error) bool {
	problem, ok := errors.AsType[*wire.Error](err)
	return ok && (problem.Code == CodeNotSent || problem.Status >= 300 && problem.Status < 500)
}

// causedError is a *wire.Error through which errors.Is finds what led to it.
type causedError struct {
	problem *wire.Error
	cause   error
}

func (e *causedError) Error() string   { return e.problem.Detail }
func (e *causedError) Unwrap() []error { return []error{e.problem, e.cause} }

func failure(code wire.Code, cause error, format string, args ...any) error {
	const status = http.StatusServiceUnavailable
	problem := &wire.Error{Title: http.StatusText(status), Status: status, Code: code, Detail: fmt.Sprintf(format, args...)}
	return &causedError{problem: problem, cause: cause}
}

// problemOf reads an error reply, which may come from a gateway or proxy.
func problemOf(response *http.Response, body []byte) *wire.Error {
	status := response.StatusCode
	var problem wire.Error
	if status >= 400 && json.Unmarshal(body, &problem) == nil && problem.Code != "" && problem.Detail != "" {
		problem.Status = status
		return &problem
	}
	problem = wire.Error{Title: http.StatusText(status), Status: status, Code: CodeUnexpectedReply}
	remedy := "check that the URL is a Millrace broker's, without /v1"
	switch {
	case status < 400:
		body = []byte(response.Header.Get("Location"))
		remedy = "redirects are not followed, so give the broker's own URL"
	case status == http.StatusRequestEntityTooLarge:
		problem.Code, remedy = wire.CodeTooLarge, "send less at a time"
	case status == http.StatusTooManyRequests:
		problem.Code, remedy = wire.CodeThrottled, "try again later"
	case status >= 500:
		problem.Code, remedy = wire.CodeUnavailable, "try again later"
	}
	problem.Detail = fmt.Sprintf("the server answered %d %s %.200q: %s", status, problem.Title, body, remedy)
	return &problem
}
