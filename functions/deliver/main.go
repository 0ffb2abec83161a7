// Command deliver is the Lambda function that pushes one source's messages to its
// target, or pulls into one queue, until it is idle or its time is nearly up.
package main

import (
	"context"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/millrace/millrace/functions/internal/boot"
	"github.com/millrace/millrace/pkg/delivery"
	"github.com/millrace/millrace/pkg/delivery/function"
	"github.com/millrace/millrace/pkg/delivery/outbound"
	"github.com/millrace/millrace/pkg/delivery/remote"
	"github.com/millrace/millrace/pkg/delivery/webhook"
	"github.com/millrace/millrace/pkg/front/lambdafront"
	"github.com/millrace/millrace/pkg/world"
)

// linger is billed, so it only bridges the gaps in a steady flow.
const linger = time.Second

func main() {
	client := outbound.NewClient()
	deliverer := delivery.New(delivery.Config{
		Broker: boot.Open(nil), World: world.Real{}, Logger: boot.Logger, Linger: linger,
		Targets: delivery.Targets{
			Webhook: webhook.New(client),
			Lambda:  boot.Must(function.New(context.Background())),
			Remote:  remote.New(client),
		},
	})
	lambda.Start(lambdafront.Deliver{Run: deliverer.Run})
}
