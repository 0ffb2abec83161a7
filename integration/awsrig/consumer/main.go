// Command consumer is a user's function, for tests. It posts the body of each
// message to REPORT_URL, and fails the message unless the answer is 200.
package main

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/millrace/millrace/pkg/client"
	"github.com/millrace/millrace/pkg/wire"
)

func main() { lambda.Start(&client.Receiver{OnMessage: report}) }

func report(_ context.Context, message wire.Received) error {
	response, err := http.Post(os.Getenv("REPORT_URL"), "application/octet-stream", bytes.NewReader(message.Body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
