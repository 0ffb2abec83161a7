package sim

import (
	"crypto/sha256"
	"strings"
	"testing"
)

func TestFixedSeeds(t *testing.T) {
	const seeds = 2000
	failures, faults := 0, 0
	for seed, result := range RunMany(1, seeds) {
		if faults += result.Faults; len(result.Problems) > 0 {
			t.Errorf("go run ./integration/sim/soak -seed %d\n%s", seed, strings.Join(result.Problems, "\n"))
			if failures++; failures == 3 {
				t.FailNow()
			}
		}
	}
	if faults < seeds {
		t.Errorf("only %d faults struck in %d runs", faults, seeds)
	}
}

func TestASeedReplaysItsRunExactly(t *testing.T) {
	digest := func(seed uint64) string {
		hash := sha256.New()
		Run(seed, Options{Trace: hash, StoreCalls: true})
		return string(hash.Sum(nil))
	}
	seen := map[string]uint64{}
	for seed := uint64(1); seed <= 150; seed++ {
		first := digest(seed)
		if digest(seed) != first {
			t.Errorf("two runs of seed %d differ", seed)
		}
		if other, repeated := seen[first]; repeated {
			t.Errorf("seeds %d and %d give the same run", other, seed)
		}
		seen[first] = seed
	}
}
