package httpapi

import (
	"maps"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/millrace/millrace/pkg/wire"
)

// attributeParameter stands, in a route, for every parameter with attributePrefix.
const (
	attributePrefix    = "attr."
	attributeParameter = attributePrefix + "NAME"
)

// query reads parameters and keeps the first error. An empty value counts as none.
type query struct {
	values url.Values
	err    error
}

func parseQuery(raw string, known []string) (query, error) {
	if raw == "" {
		return query{}, nil
	}
	values, err := url.ParseQuery(raw)
	if err != nil {
		return query{}, wire.Errorf(wire.CodeInvalidRequest, "the query is malformed (%v): percent-encode its values", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		listed := name
		if strings.HasPrefix(name, attributePrefix) {
			listed = attributeParameter
		}
		var cause string
		switch {
		case len(known) == 0:
			cause = "is unknown: this call takes none"
		case !slices.Contains(known, listed):
			cause = "is unknown: use " + strings.Join(known, ", ")
		case len(values[name]) > 1:
			cause = "is repeated: send it once"
		case !utf8.ValidString(name) || !utf8.ValidString(values[name][0]):
			cause = "is not valid UTF-8: only a body may hold any bytes"
		default:
			continue
		}
		return query{}, wire.Errorf(wire.CodeInvalidRequest, "the query parameter %.100q %s", name, cause)
	}
	return query{values: values}, nil
}

func (q *query) text(name string) string { return q.values.Get(name) }

// parameter returns nil for one that is absent or refused.
func parameter[T any](q *query, name, wanted string, parse func(string) (T, bool)) *T {
	text := q.text(name)
	if text == "" || q.err != nil {
		return nil
	}
	value, ok := parse(text)
	if !ok {
		q.err = wire.Errorf(wire.CodeInvalidRequest, "the query parameter %s is %.100q: it must be %s", name, text, wanted)
		return nil
	}
	return &value
}

func orZero[T any](pointer *T) (value T) {
	if pointer != nil {
		value = *pointer
	}
	return value
}

func (q *query) int(name string) *int {
	return parameter(q, name, "a whole number", func(text string) (int, bool) {
		value, err := strconv.Atoi(text)
		return value, err == nil
	})
}

func (q *query) int64(name string) *int64 {
	return parameter(q, name, "a whole number", func(text string) (int64, bool) {
		value, err := strconv.ParseInt(text, 10, 64)
		return value, err == nil
	})
}

// count refuses zero, which the broker would take for the default.
func (q *query) count(name string) int {
	return orZero(parameter(q, name, "a whole number, at least 1", func(text string) (int, bool) {
		value, err := strconv.Atoi(text)
		return value, err == nil && value > 0
	}))
}

func (q *query) seconds(name string) wire.Seconds {
	return orZero(parameter(q, name, "a number of seconds", func(text string) (wire.Seconds, bool) {
		value, err := strconv.ParseFloat(text, 64)
		return wire.Seconds(value), err == nil && !math.IsNaN(value) && !math.IsInf(value, 0)
	}))
}

func (q *query) time(name string) time.Time {
	return orZero(parameter(q, name, timeExample+", with any + written %2B", func(text string) (time.Time, bool) {
		value, err := time.Parse(time.RFC3339, text)
		return value, err == nil
	}))
}

func (q *query) bool(name string) bool {
	return orZero(parameter(q, name, "true or false", func(text string) (bool, bool) {
		return text == "true", text == "true" || text == "false"
	}))
}

func (q *query) attributes() (attributes map[string]string) {
	for parameter, values := range q.values {
		if name, ok := strings.CutPrefix(parameter, attributePrefix); ok {
			if attributes == nil {
				attributes = map[string]string{}
			}
			attributes[name] = values[0]
		}
	}
	return attributes
}

func (q *query) page() wire.PageRequest {
	return wire.PageRequest{Limit: q.count("limit"), After: q.text("after")}
}
