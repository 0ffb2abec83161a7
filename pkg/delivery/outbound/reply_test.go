package outbound

import (
	"slices"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/millrace/millrace/pkg/wire"
)

func FuzzReadReply(f *testing.F) {
	for _, seed := range []string{``, `{"failed":["a"]}`, `{"failed":["c"]}`, `{"failed":1}`, `{"x":[1,{}]}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		reply, err := ReadReply(body, false, []wire.Received{{ID: "a"}, {ID: "b"}})
		failed := reply.Failed
		if slices.ContainsFunc(failed, func(id string) bool { return id != "a" && id != "b" }) {
			t.Errorf("%q are not all of this call", failed)
		}
		var plain wire.DeliveryReply
		if json.Unmarshal(body, &plain) == nil && len(plain.Failed) > 0 && err == nil && !slices.Equal(failed, plain.Failed) {
			t.Errorf("read %q as %q", body, failed)
		}
	})
}
