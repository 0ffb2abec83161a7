package wire

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Change is one setting in a request. The zero value leaves the setting as it
// is; in JSON that is an absent field, and a reset is null.
type Change[T any] struct {
	value *T
	named bool
}

// Set gives a setting a value.
func Set[T any](value T) Change[T] { return Change[T]{value: &value, named: true} }

// Reset returns a setting to its default.
func Reset[T any]() Change[T] { return Change[T]{named: true} }

// IsZero reports whether the setting is left as it is.
func (c Change[T]) IsZero() bool { return !c.named }

// Value returns the value that was set, if one was.
func (c Change[T]) Value() (value T, set bool) {
	if c.value == nil {
		return value, false
	}
	return *c.value, true
}

// Apply makes the change to setting.
func (c Change[T]) Apply(setting *T, byDefault T) {
	if c.value != nil {
		*setting = *c.value
	} else if c.named {
		*setting = byDefault
	}
}

// MarshalJSONTo implements json.MarshalerTo.
func (c Change[T]) MarshalJSONTo(out *jsontext.Encoder) error {
	return json.MarshalEncode(out, c.value)
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (c *Change[T]) UnmarshalJSONFrom(in *jsontext.Decoder) error {
	*c = Change[T]{named: true}
	return json.UnmarshalDecode(in, &c.value)
}
