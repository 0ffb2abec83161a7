// Package boot starts a function: it opens the broker on the stack's table and
// bucket once, and then serves events until Lambda ends the process.
package boot

import (
	"context"
	"log/slog"
	"os"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/millrace/millrace/functions"
	"github.com/millrace/millrace/pkg/broker"
	"github.com/millrace/millrace/pkg/front/httpapi"
	"github.com/millrace/millrace/pkg/front/lambdafront"
	"github.com/millrace/millrace/pkg/store/awsstore"
)

// ServeHTTP serves the HTTP API. Every call needs a key, wherever it comes from.
func ServeHTTP(name string) {
	b, logger := open(name)
	lambda.Start(lambdafront.HTTP{Handler: httpapi.New(httpapi.Config{Broker: b, Logger: logger})})
}

// ServeSweep does the due work on each event.
func ServeSweep(name string) {
	b, _ := open(name)
	lambda.Start(lambdafront.Sweep{Pass: b.Sweep})
}

func open(name string) (*broker.Broker, *slog.Logger) {
	logger := slog.New(slog.NewJSONHandler(os.Stderr, nil)).With("function", name)
	b, err := openBroker(context.Background(), logger)
	if err != nil {
		logger.Error("the function cannot start", "error", err)
		os.Exit(1)
	}
	return b, logger
}

func openBroker(ctx context.Context, logger *slog.Logger) (*broker.Broker, error) {
	store, err := awsstore.Open(ctx, os.Getenv(functions.TableVariable), os.Getenv(functions.BucketVariable))
	if err != nil {
		return nil, err
	}
	return broker.Open(ctx, broker.Config{Store: store, Logger: logger, Shared: true, Compress: true})
}
