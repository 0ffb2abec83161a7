package embedded

import (
	"errors"
	"time"

	"github.com/millrace/millrace/pkg/store"
)

const (
	tidyInterval = 5 * time.Second
	// Expiry runs less often, to step over fewer of its own deletions.
	tidiesPerExpiry = 12
	// An idle store ends its newest pack if that wastes this much.
	maxIdleWaste = 1 << 20
)

// nudge wakes keepCheckpointing.
func (s *Store) nudge() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *Store) keepCheckpointing() {
	for {
		select {
		case <-s.life.Done():
			return
		case <-s.wake:
		}
		s.space.keepReserve(s.reserveWanted(), false)
		if err := s.checkpointIf(func() bool { return s.lag() > 0 }); err != nil {
			s.report("checkpoint", err)
			pause(s.life, time.Second)
		}
	}
}

func (s *Store) keepTidying() {
	length := s.journal.length.Load()
	for round := 1; pause(s.life, tidyInterval) && s.health.err() == nil; round++ {
		s.report("tidy", s.tidy(s.journal.length.Load() == length))
		if round%tidiesPerExpiry == 0 {
			s.report("remove expired rows", s.expire(time.Now()))
		}
		length = s.journal.length.Load()
	}
}

// tidy is one round of giving space back.
func (s *Store) tidy(idle bool) error {
	s.tidying.Lock()
	defer s.tidying.Unlock()
	closing := func() bool { return s.life.Err() != nil }
	var err error
	size, live := s.packs.usage(s.journal.position().pack)
	if idle && size-live >= min(maxIdleWaste, s.sizes.pack/4) && live < size/2 {
		err = s.sealAndCheckpoint()
	} else {
		err = s.checkpointIf(s.changed)
	}
	err = errors.Join(err, s.retireDeadPacks(), s.compactPacks(false, closing), s.packs.trimSpares())
	s.space.fits(0) // It notices a disk that something else has filled or freed.
	if tight := s.space.tight.Load(); idle || tight {
		err = errors.Join(err, s.compactRows(tight, closing))
	}
	s.space.keepReserve(s.reserveWanted(), idle)
	return err
}

// report logs the failure of work that no caller waits for. A full disk and a
// failed one are logged where they are found.
func (s *Store) report(work string, err error) {
	if err != nil && s.life.Err() == nil && s.health.err() == nil && !errors.Is(fullError(err), store.ErrFull) {
		s.log.Error("the store's upkeep failed", "work", work, "error", err)
	}
}
