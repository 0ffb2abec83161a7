// Command kick is the Lambda function on the table's stream. It starts the
// deliver function for each source that has new messages to push.
package main

import (
	"context"
	"encoding/json"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/millrace/millrace/functions/internal/boot"
	"github.com/millrace/millrace/functions/internal/runners"
)

func main() {
	starter := boot.Must(runners.New(context.Background()))
	b := boot.Open(starter.Kick)
	lambda.Start(func(ctx context.Context, event json.RawMessage) error { return starter.OnStream(ctx, b, event) })
}
