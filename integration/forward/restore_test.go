package forward

import (
	"bytes"
	"os"
	"testing"

	"github.com/millrace/millrace/pkg/store/embedded"
)

// backUp returns a directory restored from a backup taken now.
func (s *site) backUp(dir string) string {
	var backup bytes.Buffer
	s.must(s.disk.Backup(s.t.Context(), &backup))
	s.must(embedded.Restore(s.t.Context(), &backup, dir))
	return dir
}

// Each test makes its directories first, so that they outlive its brokers.

func TestRestartsWithABatchInDoubtDoubleNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		laptopDir, officeDir := t.TempDir(), t.TempDir()
		laptop, office := newSiteOnDisk(t, laptopDir), newSiteOnDisk(t, officeDir)
		way := join.now(laptop, outbox, office, inbox)
		way.treat(replyLost)
		laptop.send(outbox, "in doubt")
		way.await(replyLost, 1)
		laptop.send(outbox, "behind")
		laptop.stop()
		office.stop()
		way.treat(carried)
		office.startOnDisk(officeDir)
		laptop.startOnDisk(laptopDir)
		laptop.await(outbox, drained)
		expect(t, office.drain(inbox), []string{"in doubt", "behind"})
	})
}

func TestARestoredSendersNewMessagesArrive(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		for _, batchesSince := range []int{0, 1, 3} {
			dir, restored := t.TempDir(), t.TempDir()
			laptop, office := newSiteOnDisk(t, dir), newSite(t)
			join.now(laptop, outbox, office, inbox)
			for i, body := range numbered("old ", 1+batchesSince) {
				laptop.send(outbox, body)
				laptop.await(outbox, drained)
				if i == 0 {
					laptop.backUp(restored)
				}
			}
			laptop.stop()
			laptop.startOnDisk(restored)
			for _, body := range numbered("new ", 4) {
				laptop.send(outbox, body)
				laptop.await(outbox, drained)
			}
			expect(t, office.drain(inbox), append(numbered("old ", 1+batchesSince), numbered("new ", 4)...))
		}
	})
}

func TestASenderRestoredWithABatchInDoubtLosesNothing(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		dir, restored := t.TempDir(), t.TempDir()
		laptop, office := newSiteOnDisk(t, dir), newSite(t)
		way := join.now(laptop, outbox, office, inbox)
		way.treat(replyLost)
		laptop.send(outbox, "in doubt")
		way.await(replyLost, 1)
		laptop.backUp(restored)
		way.treat(carried)
		laptop.send(outbox, "since")
		laptop.await(outbox, drained)
		expect(t, office.drain(inbox), []string{"in doubt", "since"})

		laptop.stop()
		laptop.startOnDisk(restored)
		laptop.send(outbox, "new")
		laptop.await(outbox, drained)
		// What the backup still held is sent again.
		expect(t, office.drain(inbox), []string{"in doubt", "new"})
	})
}

func TestARestoredReceiverGoesOn(t *testing.T) {
	bothWays(t, func(t *testing.T, join joiner) {
		dir, restored := t.TempDir(), t.TempDir()
		laptop, office := newSite(t), newSiteOnDisk(t, dir)
		join.now(laptop, outbox, office, inbox)
		laptop.send(outbox, "before")
		laptop.await(outbox, drained)
		office.backUp(restored)
		laptop.send(outbox, "since")
		laptop.await(outbox, drained)
		office.stop()
		office.startOnDisk(restored)
		laptop.send(outbox, "new")
		laptop.await(outbox, drained)
		expect(t, office.drain(inbox), []string{"before", "new"})
	})
}

func TestACopiedDataDirectoryIsASenderOfItsOwn(t *testing.T) {
	t.Parallel()
	dir, copied := t.TempDir(), t.TempDir()
	original, office := newSiteOnDisk(t, dir), newSite(t)
	way := joiner(push).now(original, outbox, office, inbox)
	original.send(outbox, "before")
	original.await(outbox, drained)
	original.stop()
	original.must(os.CopyFS(copied, os.DirFS(dir)))
	original.startOnDisk(dir)
	twins := map[string]*site{"original ": original, "copy ": newSiteOnDisk(t, copied)}

	way.treat(replyLost, carried, replyLost, repeated, carried)
	for i := range 10 {
		for name, twin := range twins {
			twin.send(outbox, numbered(name, 10)[i])
		}
		for _, twin := range twins {
			twin.await(outbox, drained)
		}
	}
	got := office.drain(inbox)
	expect(t, len(got), 21)
	for name := range twins {
		expect(t, withPrefix(got, name), numbered(name, 10))
	}
}
