package awsstore

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/store"
)

// StreamFilter is the Lambda filter pattern for written rows that carry the
// counter. It needs a stream with new images. Only a leaf can be tested for.
func StreamFilter(counter string) string {
	return fmt.Sprintf(`{"dynamodb":{"NewImage":{%q:{"N":[{"exists":true}]}}}}`, counter)
}

// StreamKeys returns the distinct rows that a Lambda event from the table's
// stream names.
func StreamKeys(event []byte) ([]store.Key, error) {
	var parsed struct {
		Records []struct {
			Change struct {
				Keys map[string]struct{ S string }
			} `json:"dynamodb"`
		}
	}
	if err := json.Unmarshal(event, &parsed); err != nil {
		return nil, fmt.Errorf("read the stream's event: %w", err)
	}
	var keys []store.Key
	seen := map[store.Key]bool{}
	for i, record := range parsed.Records {
		key := store.Key{Partition: record.Change.Keys[PartitionKey].S, Sort: record.Change.Keys[SortKey].S}
		if key.Partition == "" || key.Sort == "" {
			return nil, fmt.Errorf("record %d of the event is not from the stream of a Millrace table", i)
		}
		if !seen[key] {
			seen[key], keys = true, append(keys, key)
		}
	}
	return keys, nil
}
