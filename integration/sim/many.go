package sim

import (
	"iter"
	"runtime"
	"sync"
	"sync/atomic"
)

// RunMany runs count seeds, starting at first, on all cores. It yields each
// result as it comes, so not quite in order.
func RunMany(first, count uint64) iter.Seq2[uint64, Result] {
	type outcome struct {
		seed   uint64
		result Result
	}
	return func(yield func(uint64, Result) bool) {
		var taken atomic.Uint64
		var workers sync.WaitGroup
		outcomes := make(chan outcome, runtime.GOMAXPROCS(0))
		for range cap(outcomes) {
			workers.Go(func() {
				for n := taken.Add(1) - 1; n < count; n = taken.Add(1) - 1 {
					outcomes <- outcome{first + n, Run(first+n, Options{})}
				}
			})
		}
		go func() {
			workers.Wait()
			close(outcomes)
		}()
		wanted := true
		for o := range outcomes {
			if wanted = wanted && yield(o.seed, o.result); !wanted {
				taken.Store(count)
			}
		}
	}
}
