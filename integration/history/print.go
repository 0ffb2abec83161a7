package history

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"strings"

	"github.com/millrace/millrace/pkg/wire"
)

// String is the call on one line.
func (c *Call) String() string {
	request, reply := c.Op.describe()
	switch {
	case c.Error != nil:
		reply = fmt.Sprintf("%d %s (%.90s)", c.Error.Status, c.Error.Code, c.Error.Detail)
	case c.Outcome == Unknown:
		reply = "no reply"
	}
	if c.Outcome == Unknown {
		reply += fmt.Sprintf(", effects until #%d", c.Until.Step)
	}
	return fmt.Sprintf("#%d-%d %.3fs-%.3fs %s: %s => %s",
		c.Start.Step, c.End.Step, c.Start.At.Seconds(), c.End.At.Seconds(), c.Client, request, reply)
}

// label is the first word of a body.
func label(body []byte) string {
	word, _, _ := bytes.Cut(body[:min(len(body), 12)], []byte(" "))
	return strings.ToValidUTF8(string(word), "?")
}

// short abbreviates an id or a receipt.
func short(token string) string { return fmt.Sprintf("%05x", crc32.ChecksumIEEE([]byte(token))>>12) }

func list[T any](items []T, show func(T) string) string {
	shown := make([]string, len(items))
	for i, item := range items {
		shown[i] = show(item)
	}
	return "[" + strings.Join(shown, ", ") + "]"
}

// field shows a value unless it is zero.
func field[T comparable](name string, value T) string {
	if zero := *new(T); value == zero {
		return ""
	}
	return fmt.Sprintf(" %s=%v", name, value)
}

func optional[T any](name string, value *T) string {
	if value == nil {
		return ""
	}
	return fmt.Sprintf(" %s=%v", name, *value)
}

func receipts(name string, tokens []string) string {
	if len(tokens) == 0 {
		return ""
	}
	return " " + name + "=" + list(tokens, short)
}

func showSent(m wire.Message) string {
	return label(m.Body) + field("key", m.Key) + field("correlation", m.CorrelationID) + optional("priority", m.Priority) +
		field("delay", m.Delay) + field("deliverAt", m.DeliverAt) + field("expire", m.Expire) + optional("partition", m.Partition)
}

func showPlace(id string, inTopic bool, partition int, offset int64) string {
	if inTopic {
		return fmt.Sprintf("%d/%d", partition, offset)
	}
	return "id=" + short(id)
}

func showStored(reply wire.PutReply) string {
	return list(reply.Messages, func(m wire.Stored) string { return showPlace(m.ID, m.InTopic, m.Partition, m.Offset) })
}

func showReceived(m wire.Received) string {
	text := label(m.Body) + " " + showPlace(m.ID, m.InTopic, m.Partition, m.Offset) +
		field("attempt", m.Attempt) + field("state", m.State) + field("from", m.DeadLetterSource)
	if m.Receipt != "" {
		text += " receipt=" + short(m.Receipt)
	}
	return text
}

func showPosition(p wire.Position) string {
	switch {
	case p.Earliest:
		return "earliest"
	case len(p.Offsets) > 0:
		return fmt.Sprint(p.Offsets)
	case !p.Time.IsZero():
		return p.Time.Format("15:04:05.000")
	default:
		return "latest"
	}
}

func (o *Put) describe() (request, reply string) {
	return "put " + o.Destination.String() + " " + list(o.Request.Messages, showSent) +
		field("idempotency", o.Request.IdempotencyKey), showStored(o.Reply)
}

func (o *Transact) describe() (request, reply string) {
	acks := list(o.Request.Ack, func(a wire.TransactionAck) string { return a.Source.String() + receipts("ack", a.Receipts) })
	puts := list(o.Request.Put, func(p wire.TransactionPut) string { return p.Destination.String() + " " + list(p.Messages, showSent) })
	return "transact " + acks + " " + puts + field("idempotency", o.Request.IdempotencyKey), list(o.Reply.Put, showStored)
}

func (o *Get) describe() (request, reply string) {
	r := o.Request
	request = "get " + o.Source.String() + optional("max", r.Max) + field("wait", r.Wait) + optional("lease", r.Lease) +
		receipts("ack", r.Ack) + field("correlation", r.CorrelationID) + field("idempotency", r.IdempotencyKey)
	return request, list(o.Reply.Messages, showReceived) + receipts("stale", o.Reply.Stale) + field("more", o.Reply.More)
}

func (o *Ack) describe() (request, reply string) {
	return "ack " + o.Source.String() + " " + list(o.Request.Receipts, short), "ok" + receipts("stale", o.Reply.Stale)
}

func (o *Nack) describe() (request, reply string) {
	return "nack " + o.Source.String() + " " + list(o.Request.Receipts, short) + optional("delay", o.Request.Delay) +
		field("hold", o.Request.Hold), "ok" + receipts("stale", o.Reply.Stale)
}

func (o *Extend) describe() (request, reply string) {
	return "extend " + o.Source.String() + " " + list(o.Request.Receipts, short) + optional("lease", o.Request.Lease),
		"ok" + receipts("stale", o.Reply.Stale)
}

func (o *Read) describe() (request, reply string) {
	return fmt.Sprintf("read topics/%s/%d", o.Topic, o.Request.Partition) + optional("offset", o.Request.Offset) + field("max", o.Request.Max),
		list(o.Reply.Messages, showReceived) + field("next", o.Reply.NextOffset)
}

func (o *Seek) describe() (request, reply string) {
	return "seek " + o.Source.String() + " to " + showPosition(o.To), "ok"
}

func (o *Declare) describe() (request, reply string) {
	request = "declare " + o.Source.String() + field("paused", o.Paused)
	if o.Source.IsSubscription() {
		request += " from " + showPosition(o.From)
	}
	return request, "ok" + field("created", o.Created)
}

func (o *Delete) describe() (request, reply string) {
	return "delete " + o.Source.String() + field("force", o.Force), "ok"
}

func (o *Stats) describe() (request, reply string) {
	return "stats " + o.Source.String(), fmt.Sprintf("%+v", o.Reply)
}

func (o *Browse) describe() (request, reply string) {
	return "browse " + o.Source.String() + field("state", o.Request.State), list(o.Reply.Messages, showReceived)
}

func (o *Skip) describe() (request, reply string) {
	return "skip " + o.Source.String() + " id=" + short(o.ID), "ok"
}

func (o *Retry) describe() (request, reply string) {
	return "retry " + o.Source.String() + " id=" + short(o.ID) + field("body", label(o.Request.Body)), "ok"
}

func (o *Bulk) describe() (request, reply string) {
	request = "retry all "
	if o.Purge {
		request = "purge "
	}
	r := o.Request
	request += o.Source.String() + field("state", r.State) + field("key", r.Key) + field("limit", r.Limit) + field("dryRun", r.DryRun)
	return request, fmt.Sprintf("count=%d", o.Reply.Count) + field("more", o.Reply.More)
}
