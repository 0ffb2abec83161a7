// Command sweep is the Lambda function that does the broker's due work every
// minute. It also starts any delivery that the stream failed to.
package main

import (
	"context"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/millrace/millrace/functions/internal/boot"
	"github.com/millrace/millrace/functions/internal/runners"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/front/lambdafront"
)

func main() {
	starter := boot.Must(runners.New(context.Background()))
	// Each runner starts at once, since the pass may be cut short.
	b := boot.Open(func(ctx context.Context, job broker.Job) {
		starter.Kick(ctx, job)
		if err := starter.Start(ctx); err != nil {
			boot.Logger.ErrorContext(ctx, "a delivery must wait for the next sweep", "error", err)
		}
	})
	lambda.Start(lambdafront.Sweep{Pass: b.Sweep})
}
