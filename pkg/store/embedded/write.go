package embedded

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/millrace/millrace/pkg/store"
)

const (
	// A new row in such a partition is an entry of a log. Unless it is as small as
	// a void, it brings new payload, which a full disk refuses.
	entryPrefix = "e/"
	maxVoidSize = 2
)

func mayBringPayload(write *store.Write) bool {
	return write.Action == store.Put && len(write.Row.Value) > maxVoidSize && strings.HasPrefix(write.Row.Key.Partition, entryPrefix)
}

func needsLookup(write *store.Write) bool { return !write.If.Always() || mayBringPayload(write) }

// writing is one call of Write on its way into a group.
type writing struct {
	commits  []store.Commit
	outcomes []error
	// lookups has the rows for which needsLookup holds, for each commit in turn
	// that passed its limits.
	lookups []lookup
	payload int64
	// full is why new payload is refused, if it is.
	full error
}

func newWriting(commits []store.Commit) writing {
	w := writing{commits: commits, outcomes: make([]error, len(commits)), lookups: make([]lookup, 0, len(commits))}
	for i, commit := range commits {
		if w.outcomes[i] = store.CheckCommit(commit); w.outcomes[i] != nil {
			continue
		}
		for j := range commit {
			if needsLookup(&commit[j]) {
				w.lookups = append(w.lookups, lookupOf(commit[j].Row.Key))
			}
			if mayBringPayload(&commit[j]) {
				w.payload += int64(len(commit[j].Row.Value))
			}
		}
	}
	return w
}

// finish gives the outcome to every commit that has none.
func (w *writing) finish(outcome error) []error {
	for i := range w.outcomes {
		if w.outcomes[i] == nil {
			w.outcomes[i] = outcome
		}
	}
	return w.outcomes
}

// Write implements store.Rows. Once a commit has passed its conditions, it is
// seen through whatever happens to ctx.
func (s *Store) Write(ctx context.Context, commits ...store.Commit) []error {
	w := newWriting(commits)
	if err := s.enter(ctx); err != nil {
		return w.finish(err)
	}
	defer s.leave()
	if err := s.keepPace(); err != nil {
		return w.finish(err)
	}
	if w.payload > 0 {
		w.full = s.admit(w.payload)
	}
	if err := s.lockSettled(ctx, w.lookups, func() *group { return s.groupInTheWay(commits) }); err != nil {
		return w.finish(err)
	}
	g, lookups := s.gathering, w.lookups
	for i, commit := range commits {
		if w.outcomes[i] == nil {
			lookups, w.outcomes[i] = s.stage(commit, lookups, w.full)
		}
	}
	s.table.mu.Unlock()
	if !slices.Contains(w.outcomes, nil) {
		return w.outcomes
	}
	return w.finish(s.confirm(g))
}

func (s *Store) groupInTheWay(commits []store.Commit) *group {
	for _, commit := range commits {
		for i := range commit {
			if g := s.pending[commit[i].Row.Key]; g != nil {
				return g
			}
		}
	}
	return nil
}

// stage adds a commit to the gathering group if it may happen. It takes the
// commit's lookups from the front of the list and returns the rest.
func (s *Store) stage(commit store.Commit, lookups []lookup, full error) (rest []lookup, refusal error) {
	g := s.gathering
	before := len(g.changes)
	for i := range commit {
		write := &commit[i]
		var found *lookup
		if needsLookup(write) {
			found, lookups = &lookups[0], lookups[1:]
		}
		created := found != nil && !found.row.Exists()
		switch {
		case refusal != nil:
		case s.pending[write.Row.Key] != nil:
			refusal = fmt.Errorf("%w: two commits of one call name row %q", store.ErrLimit, write.Row.Key)
		case found != nil && found.err != nil:
			refusal = found.err
		case found != nil && !write.If.Holds(found.row):
			refusal = &store.ConditionError{Index: i}
		case write.Action == store.Put:
			g.changes = append(g.changes, change{row: write.Row.Stored(), created: created})
		case write.Action == store.Delete:
			g.changes = append(g.changes, change{row: store.Row{Key: write.Row.Key}, created: created})
		}
	}
	if refusal == nil && full != nil && slices.ContainsFunc(g.changes[before:], func(c change) bool {
		return c.created && c.row.Exists() && mayBringPayload(&store.Write{Row: c.row})
	}) {
		refusal = full
	}
	if refusal != nil {
		g.changes = g.changes[:before]
	}
	for _, c := range g.changes[before:] {
		s.pending[c.row.Key] = g
	}
	return lookups, refusal
}
