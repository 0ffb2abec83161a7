package awsstore

import (
	"math"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/millrace/millrace/pkg/store"
)

// expressions builds those of one write, and collects their placeholders. An
// expression may have only 4 KB, and one add may name hundreds of counters, so
// the placeholders are as short as they can be. The maps stay nil until they are
// used, as DynamoDB refuses empty ones.
type expressions struct {
	names  map[string]string
	values item
}

func (e *expressions) name(counter string) string {
	if e.names == nil {
		e.names = map[string]string{}
	}
	// The placeholder keeps a name such as "size" from being a reserved word.
	placeholder := "#" + strconv.FormatInt(int64(len(e.names)), 36)
	e.names[placeholder] = counter
	return placeholder
}

func (e *expressions) bind(placeholder string, value types.AttributeValue) string {
	if e.values == nil {
		e.values = item{}
	}
	e.values[placeholder] = value
	return placeholder
}

func (e *expressions) number(n int64) string {
	return e.bind(":"+strconv.FormatInt(int64(len(e.values)), 36), number(n))
}

const rowExists = "attribute_exists(" + PartitionKey + ")"

// condition is nil if the write has none.
func (e *expressions) condition(condition store.Condition) *string {
	var terms []string
	switch {
	case condition.Versioned && condition.Version == 0:
		terms = append(terms, "attribute_not_exists("+PartitionKey+")")
	case condition.Versioned:
		terms = append(terms, versionAttribute+" = "+e.bind(":V", versionValue(condition.Version)))
	}
	if len(condition.Bounds) > 0 {
		terms = append(terms, e.within(condition.Bounds))
	}
	if len(terms) == 0 {
		return nil
	}
	return aws.String(strings.Join(terms, " AND "))
}

// within holds if the row exists and its counters are within the bounds.
func (e *expressions) within(bounds []store.Bound) string {
	terms := []string{rowExists}
	for _, bound := range bounds {
		// A comparison with a missing attribute is false, which suits a counter
		// that counts as zero only where zero would give the same answer.
		if bound.Min > 0 {
			terms = append(terms, e.name(bound.Name)+" >= "+e.number(bound.Min))
		} else if bound.Min != math.MinInt64 {
			terms = append(terms, "NOT "+e.name(bound.Name)+" < "+e.number(bound.Min))
		}
		if bound.Max < 0 {
			terms = append(terms, e.name(bound.Name)+" <= "+e.number(bound.Max))
		} else if bound.Max != math.MaxInt64 {
			terms = append(terms, "NOT "+e.name(bound.Name)+" > "+e.number(bound.Max))
		}
	}
	return strings.Join(terms, " AND ")
}

// update is nil if the add changes nothing.
func (e *expressions) update(add store.Add) *string {
	var update strings.Builder
	clause := func(keyword, operator string, counters store.Counters) {
		separator := keyword
		for _, counter := range counters {
			update.WriteString(separator + e.name(counter.Name) + operator + e.number(counter.Value))
			separator = ","
		}
	}
	clause("ADD ", " ", add.Deltas)
	clause(" SET ", "=", add.Sets)
	if update.Len() == 0 {
		return nil
	}
	return aws.String(strings.TrimSpace(update.String()))
}
