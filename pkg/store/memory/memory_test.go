package memory_test

import (
	"testing"
	"time"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/memory"
	"github.com/millrace/millrace/pkg/store/storetest"
)

func TestConformance(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return memory.New() })
}

func TestExpireRemovesOnlyRowsPastTheirTime(t *testing.T) {
	s, now := memory.New(), time.Unix(1000, 0)
	for sort, expires := range map[string]time.Time{"past": now.Add(-time.Second), "now": now, "never": {}} {
		row := store.Row{Key: store.Key{Partition: "p", Sort: sort}, Version: 1, Expires: expires}
		if err := store.Apply(t.Context(), s, store.Write{Row: row}); err != nil {
			t.Fatal(err)
		}
	}
	s.Expire(now)
	if rows := s.Rows(); len(rows) != 2 || rows[0].Key.Sort != "never" || rows[1].Key.Sort != "now" {
		t.Fatalf("left %+v", rows)
	}
}
