package awsstore

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace/millrace/pkg/store"
)

// The attributes of an item. Names are billed with every write, so they are
// short; counters are attributes too, and their names are in lower case.
const (
	// PartitionKey is the table's partition key, a string.
	PartitionKey = "P"
	// SortKey is the table's sort key, a string.
	SortKey = "S"
	// ExpiresAttribute is the table's time to live.
	ExpiresAttribute = "T"

	versionAttribute = "V"
	valueAttribute   = "D"
)

type item = map[string]types.AttributeValue

func text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

func number(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}

func versionValue(version store.Version) types.AttributeValue {
	return &types.AttributeValueMemberB{Value: binary.BigEndian.AppendUint64(nil, uint64(version))}
}

func keyItem(key store.Key) item {
	return item{PartitionKey: text(key.Partition), SortKey: text(key.Sort)}
}

func rowItem(row store.Row) item {
	attributes := keyItem(row.Key)
	attributes[versionAttribute] = versionValue(row.Version)
	if len(row.Value) > 0 {
		attributes[valueAttribute] = &types.AttributeValueMemberB{Value: row.Value}
	}
	if !row.Expires.IsZero() {
		attributes[ExpiresAttribute] = number(row.Expires.Unix())
	}
	for _, counter := range row.Counters {
		attributes[counter.Name] = number(counter.Value)
	}
	return attributes
}

func keyOf(attributes item) store.Key {
	return store.Key{Partition: textOf(attributes[PartitionKey]), Sort: textOf(attributes[SortKey])}
}

func textOf(value types.AttributeValue) string {
	if member, ok := value.(*types.AttributeValueMemberS); ok {
		return member.Value
	}
	return ""
}

func parseRow(attributes item) (store.Row, error) {
	row := store.Row{Key: keyOf(attributes)}
	for name, value := range attributes {
		if !parseAttribute(&row, name, value) {
			return store.Row{}, fmt.Errorf("%w: row %q has a malformed attribute %q", store.ErrDamaged, row.Key, name)
		}
	}
	if !row.Exists() {
		return store.Row{}, fmt.Errorf("%w: row %q has no version", store.ErrDamaged, row.Key)
	}
	return row, nil
}

func parseAttribute(row *store.Row, name string, value types.AttributeValue) (ok bool) {
	switch value := value.(type) {
	case *types.AttributeValueMemberS:
		return name == PartitionKey || name == SortKey
	case *types.AttributeValueMemberB:
		if name == versionAttribute && len(value.Value) == 8 {
			row.Version = store.Version(binary.BigEndian.Uint64(value.Value))
			return true
		}
		row.Value = value.Value
		return name == valueAttribute
	case *types.AttributeValueMemberN:
		n, err := strconv.ParseInt(value.Value, 10, 64)
		if name == ExpiresAttribute {
			row.Expires = time.Unix(n, 0)
			return err == nil
		}
		row.Counters = append(row.Counters, store.Counter{Name: name, Value: n})
		return err == nil && name >= "a"
	default:
		return false
	}
}
