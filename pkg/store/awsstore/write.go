package awsstore

import (
	"context"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/millrace/millrace/pkg/store"
)

// Add implements store.Rows.
func (s *Store) Add(ctx context.Context, add store.Add) (store.Row, error) {
	if err := store.CheckAdd(add); err != nil {
		return store.Row{}, err
	}
	var e expressions
	input := &dynamodb.UpdateItemInput{
		TableName:           &s.table,
		Key:                 keyItem(add.Key),
		UpdateExpression:    e.update(add),
		ConditionExpression: aws.String(e.within(add.Bounds)),
		ReturnValues:        types.ReturnValueAllNew,
	}
	input.ExpressionAttributeNames, input.ExpressionAttributeValues = e.names, e.values

	ctx, cancel := context.WithTimeout(ctx, rowTimeout)
	defer cancel()
	reply, err := s.dynamo.UpdateItem(ctx, input)
	if err != nil {
		return store.Row{}, classify(err)
	}
	return parseRow(reply.Attributes)
}

// Write implements store.Rows.
func (s *Store) Write(ctx context.Context, commits ...store.Commit) []error {
	if len(commits) == 1 {
		return []error{s.commit(ctx, commits[0])}
	}
	outcomes := make([]error, len(commits))
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i, commit := range commits {
		group.Go(func() error {
			outcomes[i] = s.commit(ctx, commit)
			return nil
		})
	}
	_ = group.Wait() // Each commit has an outcome of its own.
	return outcomes
}

func (s *Store) commit(ctx context.Context, commit store.Commit) error {
	if err := store.CheckCommit(commit); err != nil {
		return err
	}
	steps := make([]types.TransactWriteItem, len(commit))
	for i, write := range commit {
		steps[i] = s.step(write)
	}

	ctx, cancel := context.WithTimeout(ctx, rowTimeout)
	defer cancel()
	var err error
	switch put, remove := steps[0].Put, steps[0].Delete; {
	case len(steps) > 1:
		_, err = s.dynamo.TransactWriteItems(ctx, &dynamodb.TransactWriteItemsInput{TransactItems: steps})
	case put != nil:
		_, err = s.dynamo.PutItem(ctx, &dynamodb.PutItemInput{
			TableName: put.TableName, Item: put.Item, ConditionExpression: put.ConditionExpression,
			ExpressionAttributeNames: put.ExpressionAttributeNames, ExpressionAttributeValues: put.ExpressionAttributeValues,
		})
	default:
		_, err = s.dynamo.DeleteItem(ctx, &dynamodb.DeleteItemInput{
			TableName: remove.TableName, Key: remove.Key, ConditionExpression: remove.ConditionExpression,
			ExpressionAttributeNames: remove.ExpressionAttributeNames, ExpressionAttributeValues: remove.ExpressionAttributeValues,
		})
	}
	return classify(err)
}

func (s *Store) step(write store.Write) types.TransactWriteItem {
	var e expressions
	condition := e.condition(write.If)
	switch write.Action {
	case store.Put:
		return types.TransactWriteItem{Put: &types.Put{
			TableName: &s.table, Item: rowItem(write.Row),
			ConditionExpression: condition, ExpressionAttributeNames: e.names, ExpressionAttributeValues: e.values,
		}}
	case store.Delete:
		return types.TransactWriteItem{Delete: &types.Delete{
			TableName: &s.table, Key: keyItem(write.Row.Key),
			ConditionExpression: condition, ExpressionAttributeNames: e.names, ExpressionAttributeValues: e.values,
		}}
	default:
		return types.TransactWriteItem{ConditionCheck: &types.ConditionCheck{
			TableName: &s.table, Key: keyItem(write.Row.Key),
			ConditionExpression: condition, ExpressionAttributeNames: e.names, ExpressionAttributeValues: e.values,
		}}
	}
}
