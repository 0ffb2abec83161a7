package awsstore

import (
	"slices"
	"testing"

	"github.com/millrace/millrace/pkg/store"
)

const streamEvent = `{"Records":[
	{"eventName":"INSERT","dynamodb":{"Keys":{"P":{"S":"a"},"S":{"S":"1"}},"NewImage":{"k":{"N":"1"},"D":{"B":"/w=="}}}},
	{"eventName":"MODIFY","dynamodb":{"Keys":{"P":{"S":"b"},"S":{"S":"1"}}}},
	{"eventName":"MODIFY","dynamodb":{"Keys":{"P":{"S":"a"},"S":{"S":"1"}}}}]}`

func TestStreamKeysAreDistinct(t *testing.T) {
	keys, err := StreamKeys([]byte(streamEvent))
	if want := []store.Key{{Partition: "a", Sort: "1"}, {Partition: "b", Sort: "1"}}; err != nil || !slices.Equal(keys, want) {
		t.Errorf("got %v, %v", keys, err)
	}
}

func FuzzStreamKeys(f *testing.F) {
	f.Add([]byte(streamEvent))
	f.Add([]byte(`{"Records":[{"dynamodb":{"Keys":{"id":{"S":"another table's"}}}}]}`))
	f.Fuzz(func(t *testing.T, event []byte) {
		keys, _ := StreamKeys(event)
		if slices.ContainsFunc(keys, func(key store.Key) bool { return key.Partition == "" || key.Sort == "" }) {
			t.Errorf("got %q", keys)
		}
	})
}
