// Package awsstore is the store on DynamoDB and S3. Any number of processes may
// share one table and bucket.
//
// The SDK's retries are off. A write whose reply is lost may have landed, so a
// second attempt could add twice, or fail its condition against the first and
// pass for a refusal. Each write is therefore sent once; only reads are repeated.
package awsstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/world"
)

const (
	// The time limits of one request. Both leave a function time to find out
	// what became of a write that stalled.
	rowTimeout  = 3 * time.Second
	blobTimeout = 10 * time.Second

	// maxParallel bounds the requests that one Read or Write has in flight.
	maxParallel = 32
	// readAttempts bounds the tries of one read that make no progress.
	readAttempts = 3
)

// Store is a table and a bucket. The table's keys are the strings PartitionKey
// and SortKey, and its time to live is ExpiresAttribute.
type Store struct {
	dynamo *dynamodb.Client
	s3     *s3.Client
	table  string
	bucket string
}

var _ store.Store = (*Store)(nil)

// Open uses the default AWS configuration. It calls neither service.
func Open(ctx context.Context, table, bucket string) (*Store, error) {
	if table == "" || bucket == "" {
		return nil, errors.New("the AWS store needs both a table and a bucket: the stack's outputs name them")
	}
	cfg, err := LoadConfig(ctx)
	if err != nil {
		return nil, err
	}
	return New(cfg, table, bucket), nil
}

// LoadConfig reads the default AWS configuration, which must name a region.
func LoadConfig(ctx context.Context) (aws.Config, error) {
	// The SDK keeps ten connections, and would shake hands anew for the rest.
	client := awshttp.NewBuildableClient().WithTransportOptions(func(transport *http.Transport) {
		transport.MaxIdleConns, transport.MaxIdleConnsPerHost = 8*maxParallel, 4*maxParallel
	})
	cfg, err := config.LoadDefaultConfig(ctx, config.WithHTTPClient(client))
	if err != nil {
		return aws.Config{}, fmt.Errorf("read the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return aws.Config{}, errors.New("no AWS region is configured: set AWS_REGION, or a region in the AWS profile")
	}
	return cfg, nil
}

// New uses the given configuration, apart from its retries.
func New(cfg aws.Config, table, bucket string) *Store {
	cfg.Retryer = func() aws.Retryer { return aws.NopRetryer{} }
	cfg.RetryMaxAttempts = 0
	return &Store{
		dynamo: dynamodb.NewFromConfig(cfg),
		s3: s3.NewFromConfig(cfg, func(options *s3.Options) {
			// An endpoint other than AWS's has no host name for each bucket.
			options.UsePathStyle = options.BaseEndpoint != nil
			// Asking leave to send a large body would cost a round trip.
			options.ContinueHeaderThresholdBytes = -1
			// S3 has no checksum for a range; the broker keeps its own.
			options.ResponseChecksumValidation = aws.ResponseChecksumValidationWhenRequired
		}),
		table:  table,
		bucket: bucket,
	}
}

// once makes one request within a time limit.
func once[T any](ctx context.Context, limit time.Duration, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	return request(ctx)
}

// retried makes a request that changes nothing, again if it may go better.
func retried[T any](ctx context.Context, limit time.Duration, request func(context.Context) (T, error)) (T, error) {
	for attempt := 1; ; attempt++ {
		reply, err := once(ctx, limit, request)
		if err == nil || attempt == readAttempts || ctx.Err() != nil || !transient(err) {
			return reply, classify(err)
		}
		backOff(ctx, attempt)
	}
}

// backOff waits up to 16 ms after the first attempt, and twice as long after each next.
func backOff(ctx context.Context, attempt int) { world.Pause(ctx, world.Real{}, attempt+2) }
