package cursor

import (
	"errors"

	"github.com/millrace/millrace/pkg/record"
)

// ErrFragmented means that no more messages can be taken out of turn for now.
var ErrFragmented = errors.New("too many messages have been removed ahead of their turn")

// claim takes a fresh message out of the way of the scans.
func (e *Editor) claim(l *lane, p Pending) error {
	e.changed = true
	waiting := e.table.backlog(l.id, p.Key).open
	if p.Offset == l.next.Offset && !waiting {
		l.next = Mark{p.Offset + 1, p.Slot}
		return nil
	}
	if _, stretches := e.table.size(); stretches >= MaxTakenRanges && !e.table.isTaken(l.id, max(p.Offset-1, 0)) {
		return ErrFragmented
	}
	e.table.take(l.id, p.Offset)
	if p.Offset < l.next.Offset {
		e.update(l.id, p.Key, func(point *point) {
			point.backlog.count = max(point.backlog.count-1, 0)
			point.backlog.open = point.backlog.count > 0 || e.Rules.Filterable
		})
	}
	return nil
}

// Remove finishes pending messages, whatever their state.
func (e *Editor) Remove(messages ...Pending) error {
	for _, l := range e.lanes {
		var inSpans []int64
		for _, p := range messages {
			switch {
			case p.Lane != l.id:
			case !p.fresh:
				inSpans = append(inSpans, p.Offset)
			default:
				if err := e.claim(l, p); err != nil {
					return err
				}
			}
		}
		e.rewrite(l, inSpans, finish)
	}
	return nil
}

// Hold keeps messages that were doomed, since they have nowhere to go.
func (e *Editor) Hold(messages ...Pending) {
	for _, p := range messages {
		e.rewrite(e.lane(p.Lane), []int64{p.Offset}, func(s *Span) { s.State = Held })
	}
}

func (e *Editor) detail(p Pending) (Detail, error) {
	if p.Aside {
		return Detail{Weight: p.weight, ExpiresAt: p.expiresAt}, nil
	}
	return e.Log.Inspect(p.Lane, p.Mark)
}

// LeaseOne leases a ready message out of turn, if the quota has room. If it has
// expired, it is discarded.
func (e *Editor) LeaseOne(p Pending, quota *Quota) error {
	detail, err := e.detail(p)
	switch {
	case err != nil:
		return err
	case e.hasExpired(detail.ExpiresAt):
		e.Expired++
		return e.Remove(p)
	case e.crowded() || !quota.admit(detail.Weight+record.ErrorWeight(p.Error), e.Rules.exhausted(p.Attempts)):
		return nil
	}
	l := e.lane(p.Lane)
	if p.fresh {
		if err := e.claim(l, p); err != nil {
			return err
		}
		l.insert(e.spanOf(p.message()))
	}
	e.rewrite(l, []int64{p.Offset}, quota.grant)
	return nil
}

// Expire discards a lane's expired messages, as far as the work reaches. It spares
// leased and held ones, and returns the earliest expiry that it saw still to come.
func (e *Editor) Expire(id record.Lane, work *Work) (next int64, err error) {
	var expired []Pending
	opener := scanner{log: e.Log, lane: id, work: work}
	_, _, err = e.Walk(id, 0, work, func(p Pending) (bool, error) {
		expiresAt := p.expiresAt
		if !p.Aside {
			if expiresAt = p.frame.FirstExpiry; e.hasExpired(expiresAt) {
				detail, err := opener.inspect(p.message())
				if err != nil {
					return false, err
				}
				expiresAt = detail.ExpiresAt
			}
		}
		if !e.hasExpired(expiresAt) {
			next = record.Earliest(next, expiresAt)
		} else if p.State == Ready || p.State == Backoff {
			expired = append(expired, p)
		}
		return true, nil
	})
	if err != nil {
		return 0, err
	}
	e.Expired += int64(len(expired))
	return next, e.Remove(expired...)
}
