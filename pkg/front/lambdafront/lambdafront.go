// Package lambdafront runs the broker in Lambda: an HTTP handler behind an HTTP
// API or a function URL, the sweep behind a schedule, and the runner of deliveries.
package lambdafront

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxPayloadBytes is Lambda's limit on an event, and on a reply.
const MaxPayloadBytes = 6 << 20

// replyMargin is kept back from the function's time, so that a call that runs
// out of it is answered rather than killed.
const replyMargin = time.Second

// HTTP serves events of payload format 2.0. It is a lambda.Handler.
type HTTP struct {
	Handler http.Handler
}

// Invoke answers one event. It fails only if the payload is no HTTP event.
func (h HTTP) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	var event event
	// A body that is not UTF-8 gets an answer of its own, from event.request.
	if err := json.Unmarshal(payload, &event, jsontext.AllowInvalidUTF8(true)); err != nil {
		return nil, fmt.Errorf("read the event: %w", err)
	}
	if event.Version != "2.0" {
		return nil, fmt.Errorf("the event has payload format %.20q: invoke this function through an HTTP API with format 2.0, or a function URL", event.Version)
	}
	ctx, cancel := endingEarly(ctx, replyMargin)
	defer cancel()

	reply := newReply()
	if request, problem := event.request(ctx); problem != nil {
		reply.refuse(problem)
	} else {
		h.Handler.ServeHTTP(reply, request)
	}
	return reply.payload()
}

// endingEarly moves ctx's deadline, if it has one, forward by margin.
func endingEarly(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-margin))
}
