package lambdafront

import (
	"context"
	"time"
)

// passMargin is the time that must remain for another pass to begin.
const passMargin = 10 * time.Second

// Sweep serves a schedule's events. It is a lambda.Handler.
type Sweep struct {
	// Pass is Broker.Sweep.
	Pass func(context.Context) (more bool, err error)
}

// Invoke makes passes while there is work and time. The next event does the rest.
func (s Sweep) Invoke(ctx context.Context, _ []byte) ([]byte, error) {
	passes, endPasses := endingEarly(ctx, passMargin)
	defer endPasses()
	ctx, cancel := endingEarly(ctx, replyMargin)
	defer cancel()
	for {
		more, err := s.Pass(ctx)
		if err != nil || !more || passes.Err() != nil {
			return []byte("{}"), err
		}
	}
}
