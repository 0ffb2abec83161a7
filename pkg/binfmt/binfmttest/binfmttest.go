// Package binfmttest helps fuzz the decoders of stored formats.
package binfmttest

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/millrace/millrace/pkg/store"
)

// Fuzz feeds decode mutations of sealed values, as they come and with the checksum
// put right, or nothing would get past it. Decode may only fail by naming the damage.
func Fuzz(f *testing.F, decode func(t *testing.T, sealed []byte) error, seeds ...[]byte) {
	for _, seed := range seeds {
		f.Add(seed[:len(seed)-crc32.Size])
	}
	table := crc32.MakeTable(crc32.Castagnoli)
	f.Fuzz(func(t *testing.T, value []byte) {
		resealed := binary.LittleEndian.AppendUint32(slices.Clip(value), crc32.Checksum(value, table))
		for _, candidate := range [][]byte{value, resealed} {
			if err := decode(t, candidate); err != nil && !errors.Is(err, store.ErrDamaged) && !errors.Is(err, store.ErrNewerFormat) {
				t.Fatalf("the error names no damage: %v", err)
			}
		}
	})
}
