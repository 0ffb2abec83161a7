package history

import (
	"cmp"
	"fmt"
	"slices"
)

type partition struct {
	topic  string
	number int
}

// checkTopics holds offsets against each other, against the order of puts and against reads.
func (c *checker) checkTopics() {
	logs := map[partition][]*message{}
	var partitions []partition
	keyHomes := map[[2]string]int{}
	for _, m := range c.messages {
		if m.destination.IsQueue() || !m.write.landed {
			continue
		}
		if c.Drained && !m.read {
			c.report(RuleDelivered, fmt.Sprintf("%s is in no partition of %s", m, m.destination), m.write.calls...)
		}
		if m.place == nil {
			continue
		}
		p := partition{m.destination.Topic, m.place.Partition}
		if logs[p] == nil {
			partitions = append(partitions, p)
		}
		logs[p] = append(logs[p], m)
		wanted, pinned := keyHomes[[2]string{p.topic, m.Key}]
		if m.Partition != nil {
			wanted, pinned = *m.Partition, true
		} else if m.Key != "" {
			keyHomes[[2]string{p.topic, m.Key}] = p.number
		}
		if pinned && wanted != p.number {
			c.report(RuleOrder, fmt.Sprintf("%s belongs in partition %d", m, wanted), m.write.calls...)
		}
	}
	for _, p := range partitions {
		slices.SortStableFunc(logs[p], func(a, b *message) int { return cmp.Compare(a.place.Offset, b.place.Offset) })
		c.checkLog(logs[p])
	}
	for _, call := range c.Calls {
		if read, is := call.Op.(*Read); is && call.Outcome == Done {
			c.checkRead(call, read, logs[partition{read.Topic, read.Request.Partition}])
		}
	}
}

func (c *checker) checkLog(log []*message) {
	lastBegun := log[0]
	for i, m := range log[1:] {
		previous := log[i]
		switch {
		case m.place.Offset == previous.place.Offset:
			c.report(RuleOffsets, fmt.Sprintf("%s and %s share an offset", previous, m), previous.write.calls[0], m.write.calls[0])
		case m.write == previous.write && m.position < previous.position:
			c.report(RuleOrder, fmt.Sprintf("%s sorts after %s", m, previous), m.write.calls...)
		case m.write.confirmed != nil && m.write.before(lastBegun.write.span):
			c.report(RuleOrder, fmt.Sprintf("%s sorts after %s", m, lastBegun), m.write.confirmed, lastBegun.write.calls[0])
		}
		if m.write.from.Step > lastBegun.write.from.Step {
			lastBegun = m
		}
	}
}

// checkRead requires a read to return exactly what its stretch of the log ever holds.
func (c *checker) checkRead(call *Call, read *Read, log []*message) {
	if !read.Request.Time.IsZero() {
		return
	}
	var from int64
	if read.Request.Offset != nil {
		from = *read.Request.Offset
	}
	var want, got []int64
	for _, m := range log {
		if from <= m.place.Offset && m.place.Offset < read.Reply.NextOffset {
			want = append(want, m.place.Offset)
		}
	}
	for _, m := range read.Reply.Messages {
		got = append(got, m.Offset)
	}
	if !slices.Equal(got, want) {
		c.report(RuleOffsets, fmt.Sprintf("the stretch that was read holds the offsets %v", want), call)
	}
}
