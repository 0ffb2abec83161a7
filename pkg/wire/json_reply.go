package wire

import (
	"bytes"
	"slices"
	"strconv"
)

// AppendJSON writes the reply as json.Marshal would, only faster.
func (r PutReply) AppendJSON(dst []byte) []byte {
	dst = append(dst, `{"messages":[`...)
	for i, stored := range r.Messages {
		dst = appendStored(appendComma(dst, i), stored)
	}
	return append(dst, `]}`...)
}

// AppendJSON writes the reply so that it fits MaxReplyBytes.
func (r GetReply) AppendJSON(dst []byte) []byte {
	return appendFitted(dst, `{"messages":[`, r.Messages, func(dst []byte) []byte {
		dst = append(dst, `],"stale":[`...)
		for i, receipt := range r.Stale {
			dst = appendString(appendComma(dst, i), receipt)
		}
		if r.More {
			return append(dst, `],"more":true}`...)
		}
		return append(dst, `]}`...)
	})
}

// AppendJSON writes the reply so that it fits MaxReplyBytes.
func (r BrowseReply) AppendJSON(dst []byte) []byte {
	return appendFitted(dst, `{"messages":[`, r.Messages, func(dst []byte) []byte {
		return append(appendTextField(append(dst, ']'), `,"next":`, r.Next), '}')
	})
}

// AppendJSON writes the reply so that it fits MaxReplyBytes.
func (r ReadReply) AppendJSON(dst []byte) []byte {
	return appendFitted(dst, `{"messages":[`, r.Messages, func(dst []byte) []byte {
		return append(strconv.AppendInt(append(dst, `],"nextOffset":`...), r.NextOffset, 10), '}')
	})
}

// AppendJSON writes the message as a whole reply, so that it fits MaxReplyBytes.
func (r Received) AppendJSON(dst []byte) []byte {
	return appendFitted(dst, "", []Received{r}, func(dst []byte) []byte { return dst })
}

// appendFitted writes messages whose summed Weight is within MaxReplyWeight.
// Text goes as text; if that is too much, the last bodies that are shorter in
// base64 go that way, until the reply fits.
func appendFitted(dst []byte, opening string, messages []Received, appendClosing func([]byte) []byte) []byte {
	start := len(dst)
	dst = slices.Grow(dst, LikelySize(messages))
	var forceBase64 []bool
	write := func(reply []byte) []byte {
		reply = append(reply, opening...)
		for i := range messages {
			reply = appendReceived(appendComma(reply, i), &messages[i], forceBase64 != nil && forceBase64[i])
		}
		return appendClosing(reply)
	}
	if dst = write(dst); FitsReply(dst[start:]) {
		return dst
	}
	excess := quotedSize(dst[start:]) - MaxReplyBytes
	forceBase64 = make([]bool, len(messages))
	for i := len(messages) - 1; i >= 0 && excess > 0; i-- {
		scratch, body := dst[start:start], messages[i].Body
		asText := quotedSize(appendBody(scratch, body, false))
		if saving := asText - quotedSize(appendBody(scratch, body, true)); saving > 0 {
			forceBase64[i] = true
			excess -= saving
		}
	}
	return write(dst[:start])
}

// LikelySize is room enough for most replies of these messages, in either form.
func LikelySize(messages []Received) (size int) {
	for i := range messages {
		size += len(messages[i].Body)*4/3 + 256
	}
	return size
}

// FitsReply reports whether compact JSON is within MaxReplyBytes once it has
// been put in a JSON string.
func FitsReply(reply []byte) bool {
	return 2*len(reply)+2 <= MaxReplyBytes || quotedSize(reply) <= MaxReplyBytes
}

// quotedSize is the length of compact JSON as a JSON string. It allows for
// encoders that escape U+2028 and U+2029, as encoding/json always does.
func quotedSize(text []byte) int {
	count := func(part string) int { return bytes.Count(text, []byte(part)) }
	return 2 + len(text) + count(`"`) + count(`\`) + 3*(count("\u2028")+count("\u2029"))
}

func appendComma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ',')
}
