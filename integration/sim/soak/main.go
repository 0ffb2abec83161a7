// Command soak runs the simulation over many seeds and lists those that fail,
// or replays one seed and prints its history.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/millrace/millrace/integration/sim"
)

func main() {
	seeds := flag.Uint64("seeds", 100_000, "how many seeds to run")
	from := flag.Uint64("from", 1, "the first seed")
	seed := flag.Uint64("seed", 0, "replay this seed alone and print its history")
	storeCalls := flag.Bool("store", false, "with -seed, print every store call too")
	failures := flag.Int("failures", 100, "stop after this many failing seeds")
	flag.Parse()
	if flag.NArg() > 0 || *from == 0 {
		flag.Usage()
		os.Exit(2)
	}
	// Runs are short and keep little, so the default pace would collect all the time.
	debug.SetGCPercent(800)
	var passed bool
	if *seed != 0 {
		passed = replay(*seed, *storeCalls)
	} else {
		passed = soak(*from, *seeds, *failures)
	}
	if !passed {
		os.Exit(1)
	}
}

func replay(seed uint64, storeCalls bool) bool {
	out := bufio.NewWriter(os.Stdout)
	result := sim.Run(seed, sim.Options{Trace: out, StoreCalls: storeCalls})
	if err := out.Flush(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return false
	}
	for _, problem := range result.Problems {
		fmt.Println("PROBLEM", problem)
	}
	return len(result.Problems) == 0
}

func soak(from, count uint64, mostFailures int) bool {
	started := time.Now()
	var failed []uint64
	var total sim.Result
	ran := 0
	for seed, result := range sim.RunMany(from, count) {
		total.Calls += result.Calls
		total.StoreCalls += result.StoreCalls
		total.Faults += result.Faults
		if ran++; ran%10_000 == 0 {
			fmt.Printf("%d seeds in %v\n", ran, time.Since(started).Round(time.Second))
		}
		if len(result.Problems) > 0 {
			headline, _, _ := strings.Cut(result.Problems[0], "\n")
			fmt.Printf("seed %d: %.200s\n", seed, headline)
			if failed = append(failed, seed); len(failed) >= mostFailures {
				break
			}
		}
	}
	fmt.Printf("%d seeds, %d client calls, %d store calls, %d faults, in %v\n",
		ran, total.Calls, total.StoreCalls, total.Faults, time.Since(started).Round(100*time.Millisecond))
	if len(failed) > 0 {
		slices.Sort(failed)
		fmt.Printf("%d failed: %v\nreplay one with -seed %d\n", len(failed), failed, failed[0])
	}
	return len(failed) == 0
}
