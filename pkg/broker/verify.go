package broker

import (
	"context"
	"errors"
	"fmt"

	"github.com/millrace/millrace/pkg/auth"
	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/timer"
	"github.com/millrace/millrace/pkg/wire"
)

// Report is what Verify found.
type Report struct {
	Queues, Topics, Subscriptions int
	// Messages counts the intact copies in logs and rows, acked ones not yet trimmed included.
	Messages int64
	Problems []string
}

// Verify checks every checksum and reference that a broker has stored, and changes
// nothing. The store may be in use. An error means that the check could not be finished.
func Verify(ctx context.Context, s store.Store) (Report, error) {
	v := &verifier{Broker: assemble(Config{Store: s, Shared: true})}
	row, err := store.Get(ctx, v.store, formatKey)
	if err == nil && row.Exists() {
		_, err = decodeFormat(row)
	}
	if err := v.note("the format", err); err != nil {
		return Report{}, err
	}
	for after := ""; ; {
		keys, err := v.keys.List(ctx, auth.Operator("verify"), after, defaultPage)
		if err := v.note("API keys", err); err != nil {
			return Report{}, err
		}
		if after = keys.Next; after == "" {
			break
		}
	}
	err = errors.Join(v.note("the index of due work", timer.Verify(ctx, v.store)), v.destinations(ctx, "queues", v.catalog.Queues), v.destinations(ctx, "topics", v.catalog.Topics))
	return v.report, err
}

type verifier struct {
	*Broker
	report Report
}

// note reports damage as a problem, and returns any other error.
func (v *verifier) note(where string, err error) error {
	if errors.Is(err, store.ErrDamaged) {
		v.report.Problems = append(v.report.Problems, fmt.Sprintf("%s: %v", where, err))
		return nil
	}
	return err
}

func (v *verifier) destinations(ctx context.Context, kind string, names func(context.Context, string, int) ([]*catalog.Definition, error)) error {
	for after := ""; ; {
		page, err := names(ctx, after, defaultPage)
		for _, definition := range page {
			after = definition.Name()
			if err := v.note(definition.Address.String(), v.destination(ctx, definition)); err != nil {
				return err
			}
		}
		if len(page) < defaultPage {
			return v.note("the list of "+kind, err)
		}
	}
}

func (v *verifier) destination(ctx context.Context, definition *catalog.Definition) error {
	head, err := v.journal.Head(ctx, definition.Log)
	if err != nil {
		return err
	}
	if head.Dead && !head.Gone {
		return nil
	}
	if _, err := v.journal.Ledger(ctx, definition.Log); head.Gone || source.Overtaken(err) {
		// A log's rows outlast its name, so only a name that is still there counts.
		current, err := v.catalog.Load(ctx, definition.Address)
		if err == nil && current.ID == definition.ID {
			return fmt.Errorf("%w: the sequencer or the ledger of its log is missing", store.ErrDamaged)
		}
		if wire.CodeOf(err) == wire.CodeNotFound {
			return nil
		}
		return err
	}
	if head.Label != definition.Address.String() {
		return fmt.Errorf("%w: its log is labelled %q", store.ErrDamaged, head.Label)
	}
	messages, err := v.journal.Verify(ctx, head, func(fault error) { _ = v.note(definition.Address.String(), fault) })
	if v.report.Messages += messages; err != nil && !source.Overtaken(err) {
		return err
	}
	if definition.Address.IsQueue() {
		v.report.Queues++
		return v.source(ctx, definition)
	}
	v.report.Topics++
	return v.eachSubscription(ctx, definition, func(subscription *catalog.Definition) error {
		v.report.Subscriptions++
		return v.note(subscription.Address.String(), v.source(ctx, subscription))
	})
}

func (v *verifier) source(ctx context.Context, listed *catalog.Definition) error {
	var messages int64
	var faults []error
	var opened bool
	err := v.with(ctx, listed.Address, func(definition *catalog.Definition) error {
		return v.sources.Persist(ctx, func() error {
			view, err := v.sources.View(ctx, definition)
			if opened, faults = err == nil, nil; opened {
				messages, err = view.Verify(func(fault error) { faults = append(faults, fault) })
			}
			return err
		})
	})
	v.report.Messages += messages
	for _, fault := range faults {
		v.report.Problems = append(v.report.Problems, fmt.Sprintf("%s: %v", listed.Address, fault))
	}
	switch {
	case wire.CodeOf(err) == wire.CodeNotFound:
		return nil
	case !opened && (source.Overtaken(err) || errors.Is(err, errUnsettled)):
		return fmt.Errorf("%w: a row of its cursor is missing", store.ErrDamaged)
	default:
		return err
	}
}
