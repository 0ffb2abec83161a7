package main

import (
	"strings"
	"testing"

	"github.com/millrace/millrace/pkg/wire"
)

func Example() {
	main()
	// Output:
	// The links are up. Each laptop takes 5 orders.
	//   north:  5 taken,  0 on the laptop,  5 handled
	//   south:  5 taken,  0 on the laptop,  5 handled
	// The links are cut. Each takes 20 more.
	//   north: 25 taken, 20 on the laptop,  5 handled
	//   south: 25 taken, 20 on the laptop,  5 handled
	// South is killed and restarted. Each takes 25 more.
	//   north: 50 taken, 45 on the laptop,  5 handled
	//   south: 50 taken, 45 on the laptop,  5 handled
	// North's link is back, but fails as the office confirms a batch. North is killed and restarted.
	// Both links are back. The office is killed while its handler works, and restarted.
	//   north: 50 taken,  0 on the laptop, 50 handled
	//   south: 50 taken,  0 on the laptop, 50 handled
	// All 50 orders of north reached the office once, and were handled in order.
	// All 50 orders of south reached the office once, and were handled in order.
}

func TestTheAuditNoticesEveryFault(t *testing.T) {
	// Each call is a message's id and its order's number.
	for calls, sound := range map[string]bool{
		"a1 b2 c3":       true,
		"a1 b2 a1 b2 c3": true,
		"a1 b2":          false,
		"a1 c3 b2":       false,
		"a1 b2 x2 c3":    false,
		"a1 b2 x2":       false,
	} {
		book := newOrderBook()
		for call := range strings.FieldsSeq(calls) {
			order := wire.Received{ID: call[:1], Content: wire.Content{Key: "north", Body: []byte(call[1:])}}
			if err := book.enter(t.Context(), order); err != nil {
				t.Fatal(err)
			}
		}
		if err := book.audit("north", 3); (err == nil) != sound {
			t.Errorf("%s: the audit gave %v", calls, err)
		}
	}
}
