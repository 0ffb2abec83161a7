package awsstore

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/pkg/store"
)

// maxBatchKeys is DynamoDB's limit on one BatchGetItem.
const maxBatchKeys = 100

// Read implements store.Rows.
func (s *Store) Read(ctx context.Context, query store.Query) (store.Result, error) {
	if err := store.CheckQuery(query); err != nil {
		return store.Result{}, err
	}
	result := store.Result{Rows: make([]store.Row, len(query.Keys)), Pages: make([]store.Page, len(query.Ranges))}
	for i, key := range query.Keys {
		result.Rows[i].Key = key
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallel)
	for rows := range slices.Chunk(result.Rows, maxBatchKeys) {
		group.Go(func() error { return s.fill(ctx, rows) })
	}
	for i, wanted := range query.Ranges {
		group.Go(func() (err error) {
			result.Pages[i], err = s.page(ctx, wanted)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return store.Result{}, err
	}
	return result, nil
}

// fill reads each row by its key, and leaves alone those that are missing.
func (s *Store) fill(ctx context.Context, rows []store.Row) error {
	places := make(map[store.Key]*store.Row, len(rows))
	keys := make([]item, len(rows))
	for i := range rows {
		places[rows[i].Key], keys[i] = &rows[i], keyItem(rows[i].Key)
	}
	found, err := s.items(ctx, keys)
	if err != nil {
		return err
	}
	for _, attributes := range found {
		row, err := parseRow(attributes)
		if err != nil {
			return err
		}
		place, asked := places[row.Key]
		if !asked {
			return fmt.Errorf("DynamoDB returned row %q, which was not asked for", row.Key)
		}
		*place = row
	}
	return nil
}

// items returns those that exist, in any order.
func (s *Store) items(ctx context.Context, keys []item) ([]item, error) {
	var found []item
	for attempt := 1; ; {
		input := &dynamodb.BatchGetItemInput{
			RequestItems: map[string]types.KeysAndAttributes{s.table: {Keys: keys, ConsistentRead: aws.Bool(true)}},
		}
		reply, err := retried(ctx, rowTimeout, func(ctx context.Context) (*dynamodb.BatchGetItemOutput, error) {
			return s.dynamo.BatchGetItem(ctx, input)
		})
		if err != nil {
			return nil, fmt.Errorf("read table %q: %w", s.table, err)
		}
		found = append(found, reply.Responses[s.table]...)
		rest := reply.UnprocessedKeys[s.table].Keys
		if len(rest) == 0 {
			return found, nil
		}
		if len(rest) >= len(keys) {
			if attempt++; attempt > readAttempts {
				return nil, fmt.Errorf("%w: DynamoDB keeps leaving %d keys unread", store.ErrBusy, len(rest))
			}
		}
		keys = rest
		backOff(ctx, attempt)
	}
}

func (s *Store) page(ctx context.Context, wanted store.Range) (store.Page, error) {
	if wanted.Through != "" && wanted.After >= wanted.Through {
		return store.Page{}, nil // DynamoDB refuses to start outside the range.
	}
	input := &dynamodb.QueryInput{
		TableName:                 &s.table,
		ConsistentRead:            aws.Bool(true),
		Limit:                     aws.Int32(int32(min(wanted.Limit, math.MaxInt32))),
		KeyConditionExpression:    aws.String(PartitionKey + " = :p"),
		ExpressionAttributeValues: item{":p": text(wanted.Partition)},
	}
	if wanted.Through != "" {
		*input.KeyConditionExpression += " AND " + SortKey + " <= :s"
		input.ExpressionAttributeValues[":s"] = text(wanted.Through)
	}
	// A query takes one condition on the sort key, so the lower bound goes here.
	if wanted.After != "" {
		input.ExclusiveStartKey = keyItem(store.Key{Partition: wanted.Partition, Sort: wanted.After})
	}
	reply, err := retried(ctx, rowTimeout, func(ctx context.Context) (*dynamodb.QueryOutput, error) {
		return s.dynamo.Query(ctx, input)
	})
	if err != nil {
		return store.Page{}, fmt.Errorf("read table %q: %w", s.table, err)
	}
	page := store.Page{Rows: make([]store.Row, len(reply.Items)), Next: keyOf(reply.LastEvaluatedKey).Sort}
	for i, attributes := range reply.Items {
		if page.Rows[i], err = parseRow(attributes); err != nil {
			return store.Page{}, err
		}
	}
	return page, nil
}
