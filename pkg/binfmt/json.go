package binfmt

import (
	"fmt"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/store"
)

// SealJSON stores a value that is rarely read and often extended, such as settings.
func SealJSON[T any](format byte, value *T) ([]byte, error) {
	text, err := json.Marshal(value, json.Deterministic(true))
	if err != nil {
		return nil, err
	}
	out := NewWriter(format, len(text)+4)
	out.Bytes(text)
	return out.Seal(), nil
}

// OpenJSON reads what SealJSON wrote.
func OpenJSON[T any](sealed []byte, format byte, value *T) error {
	in := Open(sealed, format)
	text := in.Bytes()
	if err := in.Close(); err != nil {
		return err
	}
	if err := json.Unmarshal(text, value); err != nil {
		return fmt.Errorf("%w: %w", store.ErrDamaged, err)
	}
	return nil
}
