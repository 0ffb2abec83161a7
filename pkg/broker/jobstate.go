package broker

import (
	"cmp"
	"context"
	"fmt"

	"github.com/millrace/millrace/pkg/binfmt"
	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/store"
)

const jobFormat = 1

// Health is how a job's target has been doing. It outlasts the job's runners.
type Health struct {
	// Error says why the target is down, and is empty while it is up.
	Error string
	// Failures counts the tries since it was last up.
	Failures int
	// NotBefore is the earliest time for the next call, in Unix milliseconds.
	NotBefore int64
}

// jobState is a job's row. It lets one runner at a time have the job, which is what
// makes a target's concurrency and rate hold across processes. No message's safety
// depends on it.
type jobState struct {
	Health
	// holder has the job until heldUntil.
	holder    uint64
	heldUntil int64
	// repliesUntil is how long replies are to be fetched from the far side.
	repliesUntil int64
	// settings is the fingerprint of the settings that Health is about.
	settings uint64

	key     store.Key
	version store.Version
}

func (b *Broker) jobState(ctx context.Context, definition *catalog.Definition, pull bool) (jobState, error) {
	kind := source.PushRow
	if pull {
		kind = source.PullRow
	}
	row, err := store.Get(ctx, b.store, source.JobKey(definition.ID, kind))
	if err != nil {
		return jobState{}, err
	}
	state, err := decodeJobState(row)
	if settings := definition.Fingerprint(pull); state.settings != settings {
		state.Health, state.settings = Health{}, settings
	}
	return state, err
}

func decodeJobState(row store.Row) (jobState, error) {
	if !row.Exists() {
		return jobState{key: row.Key}, nil
	}
	in := binfmt.Open(row.Value, jobFormat)
	state := jobState{
		Health: Health{Error: in.Text(), Failures: int(in.Int()), NotBefore: in.Int()},
		holder: in.Fixed(), heldUntil: in.Int(), repliesUntil: in.Int(), settings: in.Fixed(), key: row.Key, version: row.Version,
	}
	if err := in.Close(); err != nil {
		return jobState{}, fmt.Errorf("row %s: %w", row.Key, err)
	}
	return state, nil
}

func (s *jobState) encode() []byte {
	out := binfmt.NewWriter(jobFormat, 64+len(s.Error))
	out.Text(s.Error)
	out.Count(s.Failures)
	out.Int(s.NotBefore)
	out.Fixed(s.holder)
	out.Int(s.heldUntil)
	out.Int(s.repliesUntil)
	out.Fixed(s.settings)
	return out.Seal()
}

// vacant reports whether a runner could take the job, and would have something to do soon.
// In a store that is not shared, a holder in the row is one from before a restart.
func (b *Broker) vacant(state jobState) bool {
	now := b.now()
	return (!b.shared || state.heldUntil <= now) && state.NotBefore <= now+Patience.Milliseconds()
}

// targetError is that of a source's pushing, or else of its pulling. With nothing
// to push, nobody finds out whether the target is back, so no error is shown.
func (b *Broker) targetError(ctx context.Context, definition *catalog.Definition, depth int64) (text string, err error) {
	for _, job := range jobsOf(definition) {
		state, err := b.jobState(ctx, definition, job.Pull)
		if err != nil {
			return "", err
		}
		if job.Pull || depth > 0 {
			text = cmp.Or(text, state.Error)
		}
	}
	return text, nil
}
