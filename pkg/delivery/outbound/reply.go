package outbound

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace/millrace/pkg/wire"
)

// MaxReplyBytes has room for a reason of the greatest length for each message.
const MaxReplyBytes = 2 * wire.MaxBatch * wire.MaxErrorBytes

// lenient takes "Failed", which many serializers write unless told otherwise.
var lenient = json.JoinOptions(json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true))

// ReadReply reads what a webhook or function answered to a call that succeeded.
// Most answers mean that all is well. But one that tries to report failures and
// cannot be understood is an error, since an ack would lose those messages.
func ReadReply(body []byte, truncated bool, sent []wire.Received) (reply wire.DeliveryReply, err error) {
	body = bytes.TrimLeft(body, "\ufeff \t\r\n")
	if len(sent) == 0 || !bytes.HasPrefix(body, []byte("{")) {
		return reply, nil
	}
	if truncated {
		return reply, fmt.Errorf("with over %d bytes of JSON: answer with less", MaxReplyBytes)
	}
	// Without failures, a field named reasons is not meant for the broker.
	var listed struct {
		Failed []string `json:"failed"`
	}
	switch err := json.Unmarshal(body, &listed, lenient); {
	case err != nil && (bytes.Contains(bytes.ToLower(body), []byte("failed")) || jsontext.Value(body).IsValid()):
		return reply, errors.New(`its "failed" is malformed: answer {"failed":["ID",...]} or nothing`)
	case err != nil || len(listed.Failed) == 0:
		return reply, nil
	case !allAmong(listed.Failed, sent):
		return reply, errors.New(`its "failed" lists something other than the ids of the messages in this call`)
	case json.Unmarshal(body, &reply, lenient) != nil:
		return wire.DeliveryReply{}, errors.New(`its "reasons" is malformed: map ids to {"error","delaySeconds","hold"}`)
	default:
		return reply, nil
	}
}

func allAmong(ids []string, sent []wire.Received) bool {
	known := make(map[string]bool, len(sent))
	for i := range sent {
		known[sent[i].ID] = true
	}
	return !slices.ContainsFunc(ids, func(id string) bool { return !known[id] })
}
