package embedded

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"syscall"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"

	"github.com/millrace/millrace/pkg/store"
)

const blockCacheSize = 64 << 20

func openTable(guard *guardFS, path string, sizes sizes, log *slog.Logger) (*table, error) {
	options := &pebble.Options{
		FS:                 guard,
		FormatMajorVersion: pebble.FormatValueSeparation,
		Logger:             pebbleLogger{log: log, health: guard.health},
		CacheSize:          blockCacheSize,
		// Rows arrive only as finished tables.
		DisableWAL:   true,
		MemTableSize: 256 << 10,
		// Each checkpoint spans all keys, so several are merged at a time.
		L0CompactionThreshold: 8,
		L0StopWritesThreshold: 1 << 20,
		// Compactions must fit in the headroom.
		LBaseMaxBytes:       sizes.pack / 2,
		MaxManifestFileSize: sizes.pack / 8,
		EventListener: &pebble.EventListener{
			// Whoever met the damage gets the error. The default ends the process.
			DataCorruption:  func(pebble.DataCorruptionInfo) {},
			BackgroundError: guard.setbacks.record,
		},
	}
	options.TargetFileSizes[0] = sizes.pack / 16
	options.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	options.EnsureDefaults()
	db, err := pebble.Open(path, options)
	if err != nil {
		if failure := guard.health.err(); failure != nil {
			return nil, failure
		}
		if _, system := errors.AsType[syscall.Errno](err); system && !errors.Is(err, fs.ErrNotExist) {
			return nil, fullError(err)
		}
		return nil, fmt.Errorf("%w: %s: %w", store.ErrDamaged, path, err)
	}
	return newTable(db, options), nil
}

// pebbleError says what was being read and, if it is damaged, in which file.
func pebbleError(err error, format string, args ...any) error {
	what := fmt.Sprintf(format, args...)
	if info := pebble.ExtractDataCorruptionInfo(err); info != nil {
		return damagedf("%s, in %s: %v", what, info.Path, info.Details)
	}
	if pebble.IsCorruptionError(err) {
		return damagedf("%s: %v", what, err)
	}
	return fmt.Errorf("read %s: %w", what, err)
}

type pebbleLogger struct {
	log    *slog.Logger
	health *health
}

func (pebbleLogger) Infof(string, ...any) {}

func (l pebbleLogger) Errorf(format string, args ...any) {
	l.log.Warn("pebble", "error", fmt.Sprintf(format, args...))
}

// Fatalf returns. Pebble calls it when it cannot write its manifest; guardFS then
// keeps the files as a crash would have left them, and reads go on.
func (l pebbleLogger) Fatalf(format string, args ...any) {
	_ = l.health.fail(fmt.Errorf(format, args...))
}

func (t *table) savedBytes() int64 {
	size, _ := t.db.EstimateDiskUsage([]byte{0}, []byte{0xff}) // An unknown size counts as none.
	return int64(size)
}
