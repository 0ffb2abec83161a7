package embedded

import (
	"cmp"
	"errors"
	"slices"

	"github.com/millrace/millrace/pkg/store"
)

// Most blobs die soon, so a pack is compacted only after it has been sparse for
// this many rounds of upkeep.
const sparseRoundsToWait = 3

// retireDeadPacks reuses or removes the packs that nothing needs.
func (s *Store) retireDeadPacks() error {
	dead := s.packs.takeDead()
	if len(dead) == 0 {
		return nil
	}
	// What killed them must be durable, and those who found a blob before must finish.
	if err := s.journal.sync(); err != nil {
		return err
	}
	s.packs.reading.Lock()
	s.packs.reading.Unlock() //nolint:staticcheck // It only waits for the readers.
	var failure error
	for pack, size := range dead {
		failure = errors.Join(failure, s.packs.retire(pack, size, !s.space.tight.Load()))
	}
	return failure
}

// takeDead forgets the packs that nothing needs, and returns the size of each.
func (p *packs) takeDead() map[uint64]int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	dead := map[uint64]int64{}
	for pack, state := range p.files {
		if state.live == 0 && p.removable(pack) {
			dead[pack] = state.size
			delete(p.files, pack)
		}
	}
	return dead
}

func (p *packs) retire(pack uint64, size int64, keep bool) error {
	p.mu.Lock()
	keep = keep && len(p.spares) < maxSpares && size >= p.sizes.pack/2
	p.mu.Unlock()
	name := formatNumber(pack) + spareSuffix
	if !keep || p.dir.fs.Rename(p.path(pack), p.dir.join(name)) != nil {
		return p.dir.remove(packName(pack))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.spares = append(p.spares, spare{name: name, size: size})
	return nil
}

// trimSpares removes as many spares as went unused since it was last called.
func (p *packs) trimSpares() error { return p.removeSpares(false) }

func (p *packs) dropSpares() error { return p.removeSpares(true) }

func (p *packs) removeSpares(all bool) (failure error) {
	p.mu.Lock()
	if all {
		p.idleSpares = len(p.spares)
	}
	doomed := p.spares[:p.idleSpares]
	p.spares = slices.Clone(p.spares[p.idleSpares:])
	p.idleSpares = len(p.spares)
	p.mu.Unlock()
	for _, s := range doomed {
		failure = errors.Join(failure, p.dir.remove(s.name))
	}
	return failure
}

// sparse returns the packs worth compacting, emptiest first: those that have been
// half dead for a while or, if space is urgent, are a quarter dead now.
func (p *packs) sparse(urgent bool) (found []uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for pack, state := range p.files {
		if !p.removable(pack) || state.live == 0 || state.live == state.stuckAt {
			continue
		}
		if !urgent && state.live < state.size/2 {
			state.sparseRounds++
		}
		if state.sparseRounds >= sparseRoundsToWait || urgent && state.live < state.size/4*3 {
			found = append(found, pack)
		}
	}
	slices.SortFunc(found, func(a, b uint64) int {
		return cmp.Or(cmp.Compare(p.files[a].live, p.files[b].live), cmp.Compare(a, b))
	})
	return found
}

func (p *packs) markStuck(pack uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if state := p.files[pack]; state != nil {
		state.stuckAt = state.live
	}
}

// compactPacks moves the blobs of sparse packs to the head of the journal, until enough says to stop.
func (s *Store) compactPacks(urgent bool, enough func() bool) (failure error) {
	for _, pack := range s.packs.sparse(urgent) {
		if _, live := s.packs.usage(pack); enough() || live > s.space.available()/2 {
			break
		}
		failure = errors.Join(failure, s.compactPack(pack), s.retireDeadPacks())
	}
	return failure
}

// compactPack leaves a damaged blob where it is, and its pack with it.
func (s *Store) compactPack(pack uint64) error {
	var damage error
	err := s.table.eachPage(store.Range{Partition: memberKey(pack, "").Partition}, func(members []store.Row) error {
		for _, member := range members {
			if err := s.moveBlob(member.Key.Sort, pack); errors.Is(err, store.ErrDamaged) {
				damage = err
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	if err = cmp.Or(err, damage); errors.Is(err, store.ErrDamaged) {
		s.packs.markStuck(pack)
	}
	return err
}

func (s *Store) moveBlob(name string, from uint64) error {
	if err := s.keepUp(); err != nil {
		return err
	}
	s.packs.reading.RLock()
	old, err := s.locate(name)
	var data []byte
	if err == nil && old.pack == from {
		data, err = s.readBlob(name, old, 0, old.size)
	}
	s.packs.reading.RUnlock()
	if err == nil && old.pack == from {
		s.blobChanges.Lock()
		defer s.blobChanges.Unlock()
		var now location
		if now, err = s.locate(name); err == nil && now.position == old.position {
			err = s.placeBlob(name, [][]byte{data}, old.checksums)
		}
	}
	if errors.Is(err, store.ErrNoBlob) {
		return nil
	}
	return err
}
