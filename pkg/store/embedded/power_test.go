package embedded

import (
	"errors"
	"flag"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/millrace/millrace/pkg/store"
)

var powerSeeds = flag.Int("power-seeds", 1, "how many workloads lose power at every step")

// Unsynced sectors are all lost, torn, or all kept as after a killed process.
var survivalChances = []float64{0, 0.5, 0.97, 1}

// The recovery from every so many crashes is itself cut off at each of its steps.
const recoveryEvery = 70

// crash is a disk after a power loss, with what had been promised by then.
type crash struct {
	disk    *disk
	promise promise
	step    string
}

func TestPowerLossAtEveryStep(t *testing.T) {
	t.Parallel()
	for seed := range *powerSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			d, w, random := newDisk(smallDisk), newWorkload(t, seed), seeded(seed)
			var crashes []crash
			d.hook(func(step, name string) error {
				w.during(func(p promise) {
					chance := survivalChances[random.IntN(len(survivalChances))]
					crashes = append(crashes, crash{d.afterPowerLoss(random, chance), p, fmt.Sprint(step, " ", name, " at chance ", chance)})
				})
				return nil
			})
			steps, checked := map[string]int{}, 0
			checkCrashes := func() {
				var taken []crash
				w.during(func(promise) { taken, crashes = crashes, nil })
				for _, c := range taken {
					steps[strings.Fields(c.step)[0]+path.Ext(strings.Fields(c.step)[1])]++
					checked++
					c.check(t, checked%recoveryEvery == 0)
				}
			}
			for range 2 {
				s := d.open(t)
				for range 90 {
					must(t, w.step(s))
					checkCrashes()
				}
				must(t, s.table.db.Compact(t.Context(), []byte{0}, []byte{0xff}, false))
				w.wantCurrent(s)
				must(t, s.Close())
			}
			checkCrashes()
			for _, step := range []string{"rename.spare", "remove.spare", "link.sst", "write.sst", "remove.sst"} {
				if steps[step] == 0 {
					t.Errorf("the workload never reached %s: %v", step, steps)
				}
			}
		})
	}
}

// check recovers, writes, and loses power again. If asked, it also loses power at each step of the recovery.
func (c crash) check(t *testing.T, duringRecovery bool) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Log("power was lost before", c.step)
		}
	}()
	var mu sync.Mutex
	var again []*disk
	if duringRecovery {
		c.disk.hook(func(string, string) error {
			mu.Lock()
			defer mu.Unlock()
			again = append(again, c.disk.afterPowerLoss(seeded(len(again)), 0.5))
			return nil
		})
	}
	s, err := c.disk.tryOpen()
	must(t, err)
	defer s.Close()
	c.disk.hook(nil)
	c.promise.check(t, s)
	// Whatever the recovered store has shown must stay.
	shown := promise{rows: []string{dumpRows(t, s, "p")}, blobs: []string{dumpBlobs(t, s)}}
	putRow(t, s, noisyRow("later", 1, 10))

	second, err := c.disk.crashed().tryOpen()
	must(t, err)
	defer second.Close()
	shown.check(t, second)
	wantRow(t, second, noisyRow("later", 1, 10))

	mu.Lock()
	defer mu.Unlock()
	for _, d := range again {
		crash{disk: d, promise: c.promise, step: "a step of recovery"}.check(t, false)
	}
}

// Any step may fail. The process lives, no later call is confirmed unless it is
// durable, and a restart, with or without a power loss, brings the store back.
func TestDiskErrorAtEveryStep(t *testing.T) {
	t.Parallel()
	for failing, reached := int64(1), true; reached; failing++ {
		d, w := newDisk(smallDisk), newWorkload(t, 3)
		var steps atomic.Int64
		var failed atomic.Pointer[string]
		d.hook(func(step, name string) error {
			if steps.Add(1) != failing {
				return nil
			}
			failed.Store(new(step + " " + name))
			return syscall.EIO
		})
		if s, err := d.tryOpen(); err == nil {
			for i := 0; i < 45 && err == nil; i++ {
				err = w.step(s)
			}
			if store.Refused(err) {
				t.Fatalf("a disk error was passed off as a refusal: %v", err)
			}
			_ = s.Close() // It may be the step that fails.
		}
		if reached = failed.Load() != nil; reached {
			d.hook(nil)
			w.during(func(p promise) {
				crash{disk: d.crashed(), promise: p, step: "a restart, after a failed " + *failed.Load()}.check(t, false)
				crash{disk: d, promise: p, step: "the second restart after a failed " + *failed.Load()}.check(t, false)
			})
		}
	}
}

func TestFailedFsyncConfirmsNothing(t *testing.T) {
	for _, cause := range []error{syscall.EIO, syscall.ENOSPC} {
		d := newDisk(smallDisk)
		s := d.open(t)
		before, lost := noisyRow("p", 1, 10), noisyRow("p", 2, 10)
		putRow(t, s, before)
		d.hook(func(step, _ string) error {
			if step != "sync" {
				return nil
			}
			d.hook(nil)
			return cause
		})
		outcomes := s.Write(t.Context(), store.Commit{{Row: lost}}, store.Commit{store.Remove(before.Key)})
		_, addErr := s.Add(t.Context(), store.Add{Key: before.Key})
		for _, err := range append(outcomes, addErr,
			store.Apply(t.Context(), s, store.Write{Row: lost, If: store.IfMissing()}),
			s.PutBlob(t.Context(), "b", nil), s.checkpoint()) {
			wantError(t, err, cause, "restart")
			if store.Refused(err) {
				t.Fatalf("%v claims that nothing was written", err)
			}
		}
		wantRow(t, s, before)
		wantRow(t, s, store.Row{Key: lost.Key})
		if err := s.Close(); !errors.Is(err, cause) {
			t.Fatalf("close got %v", err)
		}
	}
}
