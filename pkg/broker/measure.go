package broker

import (
	"context"
	"errors"

	"github.com/millrace/millrace/pkg/catalog"
	"github.com/millrace/millrace/pkg/source"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
)

// measurement is a source's counts as of a view.
type measurement struct {
	view  *source.View
	stats wire.SourceStats
	// unsure tells that the depth may be too high.
	unsure bool
}

// measure counts a source's messages as exactly as bounded work allows: after
// discarding what has expired, and settling holes so that gaps do not count.
func (b *Broker) measure(ctx context.Context, definition *catalog.Definition, skimFilter bool) (m measurement, err error) {
	const maxSteps = 3
	err = b.sources.Persist(ctx, func() error {
		for step := 1; ; step++ {
			v, outlook, err := b.sources.Review(ctx, definition, skimFilter)
			if err != nil {
				return err
			}
			if m = (measurement{view: v, stats: v.Count(nil)}); m.stats.Depth == 0 {
				return nil
			}
			ledger, err := v.Reader().Settle(ctx)
			if err != nil {
				return err
			}
			head := v.Head()
			// A promotion that was in flight has been counted at both of its ends, and a
			// trim since the view may have dropped a gap that lies ahead in it.
			m.stats, m.unsure = v.Count(ledger.Gaps), outlook.More || ledger.Settled < head.Slot || head.Scheduling && ledger.Advanced ||
				ledger.GapTotal > 0 && ledger.Trimmed > head.Trimmed
			if m.stats.Depth == 0 || !m.unsure || step == maxSteps {
				return nil
			}
		}
	})
	return m, err
}

// catchUp does what time has made due, so that a look at a source shows what a get
// would find. If that fails, the look shows the source as it is.
func (b *Broker) catchUp(ctx context.Context, definition *catalog.Definition) {
	b.doChores(ctx, definition, source.Show)
}

// doChores is for a call whose outcome does not depend on them.
func (b *Broker) doChores(ctx context.Context, definition *catalog.Definition, effort source.Effort) {
	if _, err := b.sources.Chores(ctx, definition, effort); err != nil && !errors.Is(err, source.ErrRedefined) {
		b.logger.WarnContext(ctx, "moving held or delayed messages failed", "source", definition.Address.String(), "error", err)
	}
}

func (b *Broker) stats(ctx context.Context, definition *catalog.Definition) (stats wire.SourceStats, err error) {
	var stranded bool
	err = b.sources.Persist(ctx, func() error {
		v, err := b.sources.View(ctx, definition)
		if err != nil {
			return err
		}
		if stats = v.Count(nil); stats.Depth == 0 {
			return nil
		}
		stranded = v.Stranded()
		if stats.Delayed > 0 {
			b.catchUp(ctx, definition)
		}
		exact, err := b.measure(ctx, definition, false)
		if err == nil {
			stats = exact.stats
			stats.Oldest, err = exact.view.Oldest()
		}
		// A damaged or full store is when an operator most needs to see the counts.
		if errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrFull) {
			return nil
		}
		return err
	})
	if stranded {
		stats.TargetError = "messages are in doubt with a broker that is no longer the target: make it the target again, " +
			"or look there for the messages that show as leased here, and skip or retry them"
	} else if err == nil {
		stats.TargetError, err = b.targetError(ctx, definition, stats.Depth)
	}
	return stats, err
}
