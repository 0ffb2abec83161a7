package webhook

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/millrace/millrace/pkg/wire"
)

const maxReplyBytes = 1 << 20

// failedIDs reads the body of a successful reply. Anything may come back, and
// most of it means that all is well. But a body that tries to report failures and
// cannot be understood is an error, since an ack would lose those messages.
func failedIDs(body []byte, truncated bool, sent []wire.Received) ([]string, error) {
	body = bytes.TrimLeft(body, "\ufeff \t\r\n")
	if len(sent) == 0 || !bytes.HasPrefix(body, []byte("{")) {
		return nil, nil
	}
	if truncated {
		return nil, fmt.Errorf("with over %d bytes of JSON: answer with less", maxReplyBytes)
	}
	var reply wire.DeliveryReply
	// Many serializers write "Failed" unless told otherwise.
	if json.Unmarshal(body, &reply, json.MatchCaseInsensitiveNames(true), jsontext.AllowInvalidUTF8(true)) != nil {
		if !bytes.Contains(bytes.ToLower(body), []byte("failed")) && !jsontext.Value(body).IsValid() {
			return nil, nil
		}
		return nil, errors.New(`its "failed" is malformed: answer {"failed":["ID",...]} or nothing`)
	}
	if len(reply.Failed) == 0 {
		return nil, nil
	}
	known := make(map[string]bool, len(sent))
	for i := range sent {
		known[sent[i].ID] = true
	}
	for _, id := range reply.Failed {
		if !known[id] {
			return nil, errors.New(`its "failed" lists something other than the ids of the messages in this call`)
		}
	}
	return reply.Failed, nil
}
