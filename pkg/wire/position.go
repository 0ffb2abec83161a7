package wire

import (
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Position is a place in a log. Exactly one of its fields is set.
type Position struct {
	Earliest bool
	Latest   bool
	// Time is the first message that the broker took at or after it.
	Time time.Time
	// Offsets maps partitions to offsets. Other partitions stay where they are.
	Offsets map[int]int64
}

// ParsePosition reads earliest, latest or an RFC 3339 time.
func ParsePosition(text string) (Position, error) {
	if text == "earliest" || text == "latest" {
		return Position{Earliest: text == "earliest", Latest: text == "latest"}, nil
	}
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return Position{}, Errorf(CodeInvalidRequest,
			`%.100q is no position: use "earliest", "latest", an RFC 3339 time or offsets such as {"0":42}`, text)
	}
	return Position{Time: at, Earliest: at.IsZero()}, nil
}

// IsZero reports whether p names no place.
func (p Position) IsZero() bool {
	return !p.Earliest && !p.Latest && p.Time.IsZero() && len(p.Offsets) == 0
}

// MarshalJSONTo implements json.MarshalerTo.
func (p Position) MarshalJSONTo(out *jsontext.Encoder) error {
	switch {
	case p.Earliest:
		return out.WriteToken(jsontext.String("earliest"))
	case p.Latest:
		return out.WriteToken(jsontext.String("latest"))
	case !p.Time.IsZero():
		return json.MarshalEncode(out, p.Time)
	default:
		return json.MarshalEncode(out, p.Offsets)
	}
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (p *Position) UnmarshalJSONFrom(in *jsontext.Decoder) (err error) {
	*p = Position{}
	if in.PeekKind() != '"' {
		return json.UnmarshalDecode(in, &p.Offsets)
	}
	var text string
	if err := json.UnmarshalDecode(in, &text); err != nil {
		return err
	}
	*p, err = ParsePosition(text)
	return err
}
