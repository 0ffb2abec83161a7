// Command mutants shows that the simulation has teeth. It removes one safety
// rule at a time from a copy of the engine's source, builds the simulation on
// that copy, and requires some seed to fail. Where the rule guards against a
// trap, the trap's named test must fail too.
package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
)

func main() {
	seeds := flag.Int("seeds", 20_000, "how many seeds a mutant may survive")
	only := flag.String("run", "", "try only the mutants whose names match this regular expression")
	flag.Parse()
	if err := tryAll(*only, *seeds); err != nil {
		fmt.Fprintln(os.Stderr, "mutants:", err)
		os.Exit(1)
	}
}

func tryAll(only string, seeds int) error {
	wanted, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	b, err := newBench()
	if err != nil {
		return err
	}
	defer os.RemoveAll(b.scratch)
	tried, missed := 0, 0
	for _, m := range mutants {
		if !wanted.MatchString(m.name) {
			continue
		}
		tried++
		if verdict, err := b.try(m, seeds); err != nil {
			missed++
			fmt.Printf("MISSED %s: %v\n", m.name, err)
		} else {
			fmt.Printf("caught %s: %s\n", m.name, verdict)
		}
	}
	if tried == 0 {
		return fmt.Errorf("no mutant's name matches %q", only)
	}
	if missed > 0 {
		return fmt.Errorf("%d of %d were not caught", missed, tried)
	}
	fmt.Printf("all %d were caught\n", tried)
	return nil
}
