package store

import (
	"errors"
	"fmt"
)

// After one of these errors, or a *ConditionError, a write has changed nothing
// and never will. After any other it may have landed, or may land later.
var (
	// ErrBusy is throttling or a clash of transactions. The call can be repeated.
	ErrBusy = errors.New("the store is busy")
	// ErrFull means that there is no room for more data.
	ErrFull = errors.New("the store is full")
	// ErrLimit means that the call breaks one of the seam's limits.
	ErrLimit = errors.New("over a store limit")
)

var (
	// ErrNoBlob means that no blob has the name.
	ErrNoBlob = errors.New("no such blob")
	// ErrDamaged means that stored bytes failed a check. Its wrapper names them.
	ErrDamaged = errors.New("stored data is damaged")
	// ErrNewerFormat means that a later release wrote the data.
	ErrNewerFormat = errors.New("stored data has a newer format")
)

// ConditionError reports a condition that did not hold.
type ConditionError struct {
	// Index is the position in its commit of a write whose condition failed.
	Index int
}

func (e *ConditionError) Error() string {
	return fmt.Sprintf("the condition of write %d does not hold", e.Index)
}

// IsCondition reports whether err is a failed condition.
func IsCondition(err error) bool {
	_, failed := errors.AsType[*ConditionError](err)
	return failed
}

// Refused reports whether err proves that a write had no effect.
func Refused(err error) bool {
	return IsCondition(err) || errors.Is(err, ErrBusy) || errors.Is(err, ErrFull) || errors.Is(err, ErrLimit)
}
