package httpapi

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/wire"
)

// keptReply reuses its memory, so that a benchmark counts only the API's.
type keptReply struct {
	discardedReply
	bytes.Buffer
	status int
}

func (k *keptReply) Write(data []byte) (int, error) { return k.Buffer.Write(data) }
func (k *keptReply) WriteHeader(status int)         { k.status = status }

// BenchmarkPutAndGet takes batches of 1 KB JSON documents through the handler and a
// broker in memory. It has no socket, and its client does next to nothing.
func BenchmarkPutAndGet(b *testing.B) {
	body := bytes.Repeat([]byte(`{"customer":"c-1042","total":19.5},`), 30)[:1024]
	for _, count := range []int{100, 1000} {
		request := wire.PutRequest{Messages: slices.Repeat([]wire.Message{{Content: wire.Content{Body: body}}}, count)}
		text, err := json.Marshal(request)
		must(b, err)
		for _, form := range []struct{ name, mediaType, put string }{
			{"JSON", jsonType, string(text)}, {"binary", wire.BatchMediaType, string(wire.AppendPutRequest(nil, request))},
		} {
			b.Run(fmt.Sprint(form.name, "/", count), func(b *testing.B) {
				r := openRig(b)
				var reply keptReply
				serve := func(request *http.Request) {
					reply.Reset()
					r.ServeHTTP(&reply, request)
					same(b, reply.status, http.StatusOK)
				}
				b.SetBytes(int64(count * len(body)))
				b.ReportAllocs()
				for b.Loop() {
					serve(local("POST /v1/queues/q/put", form.put, "Content-Type: "+form.mediaType, "Accept: "+form.mediaType))
					serve(local("POST /v1/queues/q/get", `{"max":1000}`, "Accept: "+form.mediaType))
					same(b, reply.Len() > count*len(body), true)
					// In place of an ack, which would need the reply parsed.
					serve(local("POST /v1/queues/q/seek", `{"to":"latest"}`))
				}
			})
		}
	}
}
