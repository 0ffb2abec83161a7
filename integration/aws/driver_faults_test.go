package aws_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/millrace/millrace/integration/awsrig"
	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/awsstore"
)

var (
	refusals = []awsrig.Fault{
		awsrig.Throttle, awsrig.HotPartition, awsrig.AccountLimit, awsrig.Conflict, awsrig.ThrottledItem, awsrig.HotItem,
	}
	doubts = []awsrig.Fault{awsrig.FailBefore, awsrig.FailAfter, awsrig.LandLate, awsrig.DropReply, awsrig.CutReply}
)

// change makes one kind of write to the row or blob of a name, whose row exists.
// Sent twice, each conditional one would fail against itself.
type change struct {
	operation string
	write     func(ctx context.Context, s store.Store, name string) error
	// applied counts the times that it took effect.
	applied func(row store.Row, blob error) int64
}

func oneIf(holds bool) int64 {
	if holds {
		return 1
	}
	return 0
}

func replace(name string) store.Write {
	return store.Write{Row: store.Row{Key: rowKey(name), Version: 2}, If: store.IfVersion(1)}
}

func replaced(row store.Row, _ error) int64 { return oneIf(row.Version == 2) }

var changes = []change{
	{"UpdateItem", func(ctx context.Context, s store.Store, name string) error {
		_, err := s.Add(ctx, store.Add{Key: rowKey(name), Deltas: store.Counters{{Name: "n", Value: 1}}})
		return err
	}, func(row store.Row, _ error) int64 { return row.Counters.Get("n") }},
	{"PutItem", func(ctx context.Context, s store.Store, name string) error {
		return store.Apply(ctx, s, replace(name))
	}, replaced},
	{"DeleteItem", func(ctx context.Context, s store.Store, name string) error {
		return store.Apply(ctx, s, store.Write{Action: store.Delete, Row: store.Row{Key: rowKey(name)}, If: store.IfVersion(1)})
	}, func(row store.Row, _ error) int64 { return oneIf(!row.Exists()) }},
	{"TransactWriteItems", func(ctx context.Context, s store.Store, name string) error {
		return store.Apply(ctx, s, replace(name), create(name+" too"))
	}, replaced},
	{"PutObject", func(ctx context.Context, s store.Store, name string) error {
		return s.PutBlob(ctx, name, []byte("blob"))
	}, func(_ store.Row, blob error) int64 { return oneIf(blob == nil) }},
}

func (c change) underFault(t *testing.T, backend *awsrig.Backend, s store.Store, fault awsrig.Fault) {
	name := c.operation + " " + string(fault)
	must(t, store.Apply(t.Context(), s, create(name)))
	backend.TakeCalls()
	backend.Script(fault)
	err := c.write(t.Context(), s, name)
	wantOperations(t, backend, c.operation)
	backend.Land()

	refused := slices.Contains(refusals, fault)
	switch {
	case refused && !errors.Is(err, store.ErrBusy):
		t.Errorf("got %v, want ErrBusy", err)
	case !refused && store.Refused(err):
		t.Errorf("a write that may have landed passed for refused: %v", err)
	case err == nil && fault != awsrig.CutReply: // A status of 200 is proof enough.
		t.Error("the fault went unnoticed")
	}
	row, err := store.Get(t.Context(), s, rowKey(name))
	must(t, err)
	_, blob := s.GetBlob(t.Context(), name, 0, 1)
	if got, want := c.applied(row, blob), oneIf(!refused && fault != awsrig.FailBefore); got != want {
		t.Errorf("the write took effect %d times, want %d", got, want)
	}
}

func TestWritesAreSentOnceAndReportedTruly(t *testing.T) {
	backend := awsrig.NewBackend(t)
	backend.SetDefault(t)
	t.Setenv("AWS_MAX_ATTEMPTS", "10")
	t.Setenv("AWS_RETRY_MODE", "adaptive")
	s, err := awsstore.Open(t.Context(), backend.Table, backend.Bucket)
	must(t, err)
	for _, change := range changes {
		for _, fault := range slices.Concat(refusals, doubts) {
			if fault.Suits(change.operation) {
				t.Run(change.operation+"/"+string(fault), func(t *testing.T) { change.underFault(t, backend, s, fault) })
			}
		}
	}
}

func TestStalledWriteTimesOut(t *testing.T) {
	t.Parallel()
	backend := awsrig.NewBackend(t)
	changes[0].underFault(t, backend, backend.Store(), awsrig.Stall)
}

func TestReadsOutlastFaults(t *testing.T) {
	t.Parallel()
	backend := awsrig.NewBackend(t)
	s := backend.Store()
	keys := createRows(t, s, 9)
	must(t, s.PutBlob(t.Context(), "blob", []byte("0123456789")))
	values := func(rows []store.Row) (joined string) {
		for _, row := range rows {
			joined += string(row.Value)
		}
		return joined
	}
	reads := []struct {
		operation, want string
		read            func() (string, error)
	}{
		{"BatchGetItem", "000001002003004005006007008", func() (string, error) {
			result, err := s.Read(t.Context(), store.Query{Keys: keys})
			return values(result.Rows), err
		}},
		{"Query", "002003004005006", func() (string, error) {
			rows, err := store.Scan(t.Context(), s, store.Range{Partition: "p", After: "001", Through: "006", Limit: 99})
			return values(rows), err
		}},
		{"GetObject", "234567", func() (string, error) {
			data, err := s.GetBlob(t.Context(), "blob", 2, 6)
			return string(data), err
		}},
		{"ListObjectsV2", "[{blob 10}]", func() (string, error) {
			blobs, err := s.ListBlobs(t.Context(), "", "", 9)
			return fmt.Sprint(blobs), err
		}},
	}
	for _, read := range reads {
		for _, fault := range slices.Concat(refusals, doubts, []awsrig.Fault{awsrig.Unprocessed, awsrig.ShortPage}) {
			if !fault.Suits(read.operation) {
				continue
			}
			backend.TakeCalls()
			backend.Script(fault, fault)
			got, err := read.read()
			if calls := len(backend.TakeCalls()); err != nil || got != read.want || calls != 3 {
				t.Errorf("%s under %s: got %q, %v in %d calls, want %q in 3", read.operation, fault, got, err, calls, read.want)
			}
		}
		backend.Inject(func(awsrig.Call) awsrig.Fault { return awsrig.Throttle })
		if _, err := read.read(); !errors.Is(err, store.ErrBusy) {
			t.Errorf("%s under endless throttling: got %v, want ErrBusy", read.operation, err)
		}
	}

	backend.Script(awsrig.Stall)
	if got, err := reads[0].read(); err != nil || got != reads[0].want {
		t.Errorf("after a stall: got %q, %v", got, err)
	}
}

func TestKeptBlobsAreReported(t *testing.T) {
	backend := awsrig.NewBackend(t)
	backend.Script(awsrig.KeepObjects)
	if err := backend.Store().DeleteBlobs(t.Context(), "a"); err == nil || store.Refused(err) {
		t.Errorf("got %v, want an unknown outcome", err)
	}
}
