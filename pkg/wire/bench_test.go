package wire

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

func sampleBatches(count int, body []byte) (request PutRequest, reply GetReply) {
	at := time.UnixMilli(1_800_000_000_123)
	for range count {
		request.Messages = append(request.Messages, Message{Content: Content{Body: body}})
		reply.Messages = append(reply.Messages, Received{
			Content: Content{Body: body}, ID: strings.Repeat("i", 24), Priority: DefaultPriority,
			Timestamp: at, Attempt: 1, Receipt: longestReceipt, LeaseExpiresAt: at,
		})
	}
	return request, reply
}

// BenchmarkBatch takes 100 bodies of 1 KB through each step of each form.
func BenchmarkBatch(b *testing.B) {
	const count, size = 100, 1024
	for _, sample := range []struct{ name, unit string }{{"plain", "some words "}, {"quoted", `{"customer":"c-1042","total":19.5},`}} {
		request, reply := sampleBatches(count, bytes.Repeat([]byte(sample.unit), size)[:size])
		step := func(name string, run func() error) {
			b.Run(sample.name+"/"+name, func(b *testing.B) {
				b.SetBytes(count * size)
				b.ReportAllocs()
				for b.Loop() {
					must(b, run())
				}
			})
		}
		put, got := AppendPutRequest(nil, request), AppendGetReply(nil, reply)
		step("binary/write put", func() error { put = AppendPutRequest(put[:0], request); return nil })
		step("binary/read put", func() error { _, err := ParsePutRequest(put); return err })
		step("binary/write get", func() error { got = AppendGetReply(got[:0], reply); return nil })
		step("binary/read get", func() error { _, err := ParseGetReply(got); return err })

		put, got = []byte(marshal(b, request)), reply.AppendJSON(nil)
		step("JSON/write put", func() error { _, err := json.Marshal(request); return err })
		step("JSON/read put", func() error { return json.Unmarshal(put, new(PutRequest), strict) })
		step("JSON/write get", func() error { got = reply.AppendJSON(got[:0]); return nil })
		step("JSON/read get", func() error { return json.Unmarshal(got, new(GetReply)) })
	}
}
