package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/millrace/millrace/pkg/store"
)

func blobRanges(s suite) {
	const size = 1<<20 + 77
	data := Noise(1, size)
	s.must(s.store.PutBlob(s.Context(), "b/1", data[:5], nil, data[5:70000], data[70000:]))
	for _, r := range [][2]int64{{0, size}, {0, 1}, {size - 1, 1}, {3, 4}, {4095, 2}, {16384, 16384}, {65535, 70000}, {1, size - 1}} {
		got, err := s.store.GetBlob(s.Context(), "b/1", r[0], r[1])
		s.must(err)
		if !bytes.Equal(got, data[r[0]:r[0]+r[1]]) {
			s.Errorf("the %d bytes at %d came back changed", r[1], r[0])
		}
	}
	for _, r := range [][2]int64{{0, size + 1}, {size - 1, 2}, {size, 1}, {2 * size, 1}} {
		if _, err := s.store.GetBlob(s.Context(), "b/1", r[0], r[1]); err == nil || errors.Is(err, store.ErrNoBlob) {
			s.Errorf("%d bytes at %d pass the end, but got %v", r[1], r[0], err)
		}
	}
}

func blobDeletion(s suite) {
	names := []string{"b/kept", "b/first", "b/last"}
	for _, name := range names {
		s.must(s.store.PutBlob(s.Context(), name, []byte(name)))
	}
	// More names than one S3 request takes, most of them missing.
	doomed := []string{"b/first", "b/first"}
	for i := range 1000 {
		doomed = append(doomed, fmt.Sprint("b/missing", i))
	}
	s.must(s.store.DeleteBlobs(s.Context(), append(doomed, "b/last")...))
	s.must(s.store.DeleteBlobs(s.Context()))
	for _, name := range []string{"b/first", "b/last", "b/never"} {
		if _, err := s.store.GetBlob(s.Context(), name, 0, 1); !errors.Is(err, store.ErrNoBlob) {
			s.Errorf("blob %q: got %v, want ErrNoBlob", name, err)
		}
	}
	s.wantListing("", "", "b/kept")
}

func blobListing(s suite) {
	names := []string{"a/1", "b/1", "b/10", "b/2", "b/Z", "b/a/deep", "b0", "c/1"}
	for _, name := range slices.Backward(names) {
		s.must(s.store.PutBlob(s.Context(), name, []byte(name)))
	}
	s.wantListing("", "", names...)
	s.wantListing("b/", "", names[1:6]...)
	s.wantListing("b/", "a", names[1:6]...)
	s.wantListing("b/", "b/10", names[3:6]...)
	s.wantListing("b/", "b/11", names[3:6]...)
	s.wantListing("b/", "c")
	s.wantListing("none/", "")
}

// wantListing lists in short pages. Each blob must hold its own name.
func (s suite) wantListing(prefix, after string, want ...string) {
	s.Helper()
	const limit = 3
	var got []string
	for len(got) <= len(want) {
		page, err := s.store.ListBlobs(s.Context(), prefix, after, limit)
		s.must(err)
		if len(page) == 0 {
			break
		}
		if len(page) > limit {
			s.Fatalf("got %d blobs for a limit of %d", len(page), limit)
		}
		for _, info := range page {
			if info.Size != int64(len(info.Name)) {
				s.Errorf("blob %q is listed with %d bytes", info.Name, info.Size)
			}
			got, after = append(got, info.Name), info.Name
		}
	}
	if !slices.Equal(got, want) {
		s.Fatalf("under %q: got %q, want %q", prefix, got, want)
	}
}
