#!/bin/sh
# Usage: fuzz.sh DURATION
# Runs every fuzz target in the module, one at a time as go test requires.
# Minimising is cut short, or it can take up most of a target's time.
set -eu
dirs=$(go list -f '{{.Dir}}' ./...)
echo "$dirs" | while read -r dir; do
	cat "$dir"/*_test.go 2>/dev/null | sed -n 's/^func \(Fuzz[[:alnum:]_]*\)(.*/\1/p' | while read -r target; do
		echo "$target in .${dir#"$PWD"}"
		go test -run '^$' -fuzz "^$target\$" -fuzztime "$1" -fuzzminimizetime 1s "$dir"
	done
done
