package lambdafront

import (
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/broker"
)

// handoverMargin is kept back from a runner's time, to settle its last call and
// hand its job over.
const handoverMargin = 10 * time.Second

// Deliver serves events that are each a broker.Job. It is a lambda.Handler.
type Deliver struct {
	// Run is Deliverer.Run.
	Run func(ctx context.Context, job broker.Job, until time.Time) (again bool, err error)
}

// Invoke runs the job. Work that is left reaches the next runner through the
// table and its stream: a function that invoked itself would be stopped as a loop.
func (d Deliver) Invoke(ctx context.Context, event []byte) ([]byte, error) {
	var job broker.Job
	if err := json.Unmarshal(event, &job, json.RejectUnknownMembers(true)); err != nil {
		return nil, fmt.Errorf("the event is no job: %w", err)
	}
	var until time.Time
	if deadline, ok := ctx.Deadline(); ok {
		until = deadline.Add(-handoverMargin)
	}
	ctx, cancel := endingEarly(ctx, replyMargin)
	defer cancel()
	_, err := d.Run(ctx, job, until)
	return []byte("{}"), err
}
