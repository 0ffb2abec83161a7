package source

import (
	"testing"

	"github.com/millrace/millrace/pkg/binfmt/binfmttest"
	"github.com/millrace/millrace/pkg/cursor"
	"github.com/millrace/millrace/pkg/record"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/wire"
)

func FuzzSideRows(f *testing.F) {
	row := &aside{Parked: cursor.Parked{Lane: 4, Offset: 7, Status: cursor.Status{State: cursor.Held, Error: "e"}}, blob: "b", size: 9}
	f.Add([]byte("r0000000003e86000000000007"))
	binfmttest.Fuzz(f, func(t *testing.T, sealed []byte) error {
		if entry, err := parseIndexEntry(store.Key{Sort: string(sealed)}); err == nil && int(entry.lane) >= record.Lanes {
			t.Fatalf("%q is in lane %d", sealed, entry.lane)
		}
		row, err := decodeAside(store.Row{Value: sealed})
		if err != nil {
			return err
		}
		if again, err := decodeAside(store.Row{Value: row.encode()}); err != nil || again.Parked != row.Parked {
			t.Fatalf("the row does not survive being stored again: %v", err)
		}
		return nil
	}, row.encode())
}

func FuzzReceipt(f *testing.F) {
	sources, address := &Sources{Config: Config{Secret: [2]uint64{1, 2}}}, wire.QueueAddress("orders")
	position := record.Position{Stream: record.StreamOf(255, 9), Offset: 1 << 40}
	issued := string(sources.signer(address).appendReceipt(nil, 5, position, 3, 77))
	for _, text := range []string{issued, issued[1:], issued + "A", issued[:47] + "\n", "B" + issued[1:]} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		receipts, err := sources.ParseReceipts(address, []string{text})
		if (err == nil) != (text == issued) {
			t.Fatalf("%q: %v", text, err)
		}
		want := Receipt{Receipt: cursor.Receipt{Lane: 9, Offset: 1 << 40, Generation: 3, Stamp: 77}, Partition: 255, source: 5}
		if err == nil && receipts[0] != want {
			t.Fatalf("got %+v, want %+v", receipts[0], want)
		}
		if _, err := sources.ParseReceipts(wire.QueueAddress("other"), []string{text}); wire.CodeOf(err) != wire.CodeInvalidReceipt {
			t.Fatalf("another source answers %q with %v", text, err)
		}
	})
}
