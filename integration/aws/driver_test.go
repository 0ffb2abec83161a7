package aws_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/integration/awsrig"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/awsstore"
	"github.com/millrace/millrace/pkg/store/storetest"
)

func TestDriverConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		backend := awsrig.NewBackend(t)
		t.Cleanup(func() { checkRequests(t, backend.TakeCalls()) })
		return backend.Store()
	})
}

// checkRequests holds calls to what DynamoDB needs and moto does not check.
func checkRequests(t *testing.T, calls []awsrig.Call) {
	t.Helper()
	for _, call := range calls {
		if strings.Contains(call.Operation, "Object") {
			continue
		}
		var request struct {
			ConsistentRead                        bool
			RequestItems                          map[string]struct{ ConsistentRead bool }
			UpdateExpression, ConditionExpression string
		}
		must(t, json.Unmarshal(call.Body, &request))
		for _, batch := range request.RequestItems {
			request.ConsistentRead = batch.ConsistentRead
		}
		if (call.Operation == "Query" || call.Operation == "BatchGetItem") && !request.ConsistentRead {
			t.Errorf("a %s may read stale rows", call.Operation)
		}
		if size := max(len(request.UpdateExpression), len(request.ConditionExpression)); size > 4096 {
			t.Errorf("a %s has an expression of %d bytes", call.Operation, size)
		}
	}
}

func rowKey(sort string) store.Key { return store.Key{Partition: "p", Sort: sort} }

func create(sort string) store.Write {
	return store.Write{Row: store.Row{Key: rowKey(sort), Version: 1, Value: []byte(sort)}, If: store.IfMissing()}
}

// createRows makes rows in the order of their keys.
func createRows(t *testing.T, s store.Store, count int) (keys []store.Key) {
	t.Helper()
	var writes []store.Write
	for i := range count {
		writes = append(writes, create(fmt.Sprintf("%03d", i)))
		keys = append(keys, writes[i].Row.Key)
	}
	must(t, store.ApplyEach(t.Context(), s, writes))
	return keys
}

func wantOperations(t *testing.T, backend *awsrig.Backend, want ...string) {
	t.Helper()
	var got []string
	for _, call := range backend.TakeCalls() {
		got = append(got, call.Operation)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the driver called %v, want %v", got, want)
	}
}

func TestOnlyCommitsOfSeveralWritesAreTransactions(t *testing.T) {
	backend := awsrig.NewBackend(t)
	outcomes := backend.Store().Write(t.Context(),
		store.Commit{create("a")}, store.Commit{store.Remove(rowKey("b"))}, store.Commit{create("c"), create("d")})
	must(t, errors.Join(outcomes...))
	wantOperations(t, backend, "DeleteItem", "PutItem", "TransactWriteItems")
}

func TestKeysAreReadInHundreds(t *testing.T) {
	backend := awsrig.NewBackend(t)
	query := store.Query{Ranges: []store.Range{{Partition: "p", Limit: 1}}}
	for i := range 201 {
		query.Keys = append(query.Keys, rowKey(fmt.Sprint(i)))
	}
	_, err := backend.Store().Read(t.Context(), query)
	must(t, err)
	wantOperations(t, backend, "BatchGetItem", "BatchGetItem", "BatchGetItem", "Query")
}

func TestBoundsMeanWhatTheyDoLocally(t *testing.T) {
	t.Parallel()
	s := awsrig.NewBackend(t).Store()
	// Size is one of DynamoDB's reserved words.
	row := store.Row{Key: rowKey("a"), Version: 1, Counters: store.Counters{{Name: "size", Value: 1}, {Name: "low", Value: -1}}}
	must(t, store.Apply(t.Context(), s, store.Write{Row: row}))
	ends := []int64{math.MinInt64, -1, 0, 1, math.MaxInt64}
	for _, name := range []string{"size", "low", "missing"} {
		for i := range len(ends) * len(ends) {
			bounds := []store.Bound{{Name: name, Min: ends[i/len(ends)], Max: ends[i%len(ends)]}}
			condition := store.Condition{Bounds: bounds}
			err := store.Apply(t.Context(), s, store.Write{Row: row, If: condition})
			if holds := condition.Holds(row); holds && err != nil || !holds && !store.IsCondition(err) {
				t.Errorf("%+v holds: %t, but got %v", bounds, holds, err)
			}
		}
	}
}

func TestForeignItemIsNamedAsDamaged(t *testing.T) {
	backend := awsrig.NewBackend(t)
	_, err := dynamodb.NewFromConfig(backend.Config).PutItem(t.Context(), &dynamodb.PutItemInput{
		TableName: &backend.Table,
		Item: map[string]types.AttributeValue{
			awsstore.PartitionKey: &types.AttributeValueMemberS{Value: "p"},
			awsstore.SortKey:      &types.AttributeValueMemberS{Value: "stranger"},
		},
	})
	must(t, err)
	_, err = store.Get(t.Context(), backend.Store(), rowKey("stranger"))
	if !errors.Is(err, store.ErrDamaged) || !strings.Contains(err.Error(), "stranger") {
		t.Errorf("got %v, want ErrDamaged that names the row", err)
	}
}

func TestWrongNamesFailAtOnce(t *testing.T) {
	backend := awsrig.NewBackend(t)
	s := awsstore.New(backend.Config, "no-table", "no-bucket")
	if _, err := store.Get(t.Context(), s, rowKey("a")); err == nil || !strings.Contains(err.Error(), `"no-table"`) {
		t.Errorf("got %v, want an error that names the table", err)
	}
	if _, err := s.GetBlob(t.Context(), "a", 0, 1); err == nil || errors.Is(err, store.ErrNoBlob) {
		t.Errorf("got %v, which takes a missing bucket for a missing blob", err)
	}
	wantOperations(t, backend, "BatchGetItem", "GetObject")

	if _, err := awsstore.Open(t.Context(), "table", ""); err == nil {
		t.Error("opened without a bucket")
	}
	t.Setenv("AWS_REGION", "")
	if _, err := awsstore.Open(t.Context(), "table", "bucket"); err == nil || !strings.Contains(err.Error(), "AWS_REGION") {
		t.Errorf("got %v, want an error that names AWS_REGION", err)
	}
}
