package sim

import (
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/millrace/millrace/pkg/store"
)

func (s *site) traceAccess(a *access, outcome error) {
	if !s.options.StoreCalls {
		return
	}
	if outcome != nil {
		s.tracef("%s %s => %v", s.clock(), a, outcome)
	} else {
		s.tracef("%s %s", s.clock(), a)
	}
}

func (s *site) traceFault(a *access, f fate) {
	if s.options.Trace == nil {
		return
	}
	what := "its reply is lost"
	if f.dropped {
		what = "it never arrives"
	} else if f.late > 0 {
		what = fmt.Sprint("it arrives in ", f.late)
	}
	s.tracef("%s FAULT %s => %v; %s", s.clock(), a, f.err, what)
}

func (a *access) String() string {
	var parts []string
	for _, key := range a.query.Keys {
		parts = append(parts, key.String())
	}
	for _, wanted := range a.query.Ranges {
		parts = append(parts, fmt.Sprintf("%s (%s..%s]x%d", wanted.Partition, wanted.After, wanted.Through, wanted.Limit))
	}
	if a.kind == adds {
		parts = append(parts, fmt.Sprintf("%s +%v =%v if %v", a.add.Key, a.add.Deltas, a.add.Sets, a.add.Bounds))
	}
	for _, write := range a.commit {
		parts = append(parts, describeWrite(write))
	}
	return fmt.Sprintf("%s %s %s", a.by.name, a.kind, strings.Join(append(parts, a.blobs...), " | "))
}

func describeWrite(write store.Write) string {
	var text string
	switch row := write.Row; write.Action {
	case store.Put:
		text = fmt.Sprintf("put %s v%04x %dB:%08x", row.Key, uint16(row.Version), len(row.Value), crc32.ChecksumIEEE(row.Value))
		if len(row.Counters) > 0 {
			text += fmt.Sprint(" ", row.Counters)
		}
	case store.Delete:
		text = "delete " + row.Key.String()
	case store.Check:
		text = "check " + row.Key.String()
	}
	if write.If.Versioned {
		text += fmt.Sprintf(" if v%04x", uint16(write.If.Version))
	}
	if len(write.If.Bounds) > 0 {
		text += fmt.Sprint(" if ", write.If.Bounds)
	}
	return text
}
