package embedded

import (
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/millrace/millrace/pkg/store"
)

// health remembers the first disk error that leaves the files in doubt. After a
// failed fsync the system may drop the data and report success the next time,
// so the store writes no more. What was confirmed can still be read.
type health struct {
	log     *slog.Logger
	failure atomic.Pointer[failureError]
}

const stoppedWriting = "the store stopped writing after a disk error; check the disk, then restart"

// failureError is what every write gets from then on.
type failureError struct{ cause error }

func (e *failureError) Error() string { return stoppedWriting + ": " + e.cause.Error() }
func (e *failureError) Unwrap() error { return e.cause }

func (h *health) err() error {
	if failure := h.failure.Load(); failure != nil {
		return failure
	}
	return nil
}

// fail stops all writing, and returns the error that writers get from now on.
func (h *health) fail(cause error) error {
	if h.failure.CompareAndSwap(nil, &failureError{cause: cause}) {
		h.log.Error(stoppedWriting, "error", cause)
	}
	return h.err()
}

func damagedf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", store.ErrDamaged, fmt.Sprintf(format, args...))
}
