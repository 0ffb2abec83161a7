package embedded

import (
	"bufio"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/millrace/millrace/pkg/store"
	"github.com/millrace/millrace/pkg/store/storetest"
)

func openLocal(t testing.TB, dir string) *Store {
	t.Helper()
	s, err := Open(dir, Options{})
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

func TestConformance(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return openLocal(t, t.TempDir()) })
}

func TestConformanceAmidUpkeep(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		s := newDisk(2 * smallDisk).open(t)
		keepBusy(t, s)
		return s
	})
}

// keepBusy has the store checkpoint and compact without pause until it is closed.
func keepBusy(t *testing.T, s *Store) {
	s.background.Go(func() {
		for s.life.Err() == nil {
			err := s.sealAndCheckpoint()
			if err == nil {
				err = s.compactPacks(true, func() bool { return false })
			}
			if err != nil {
				t.Error(err)
				return
			}
		}
	})
}

// tree maps each file under dir to its contents.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

func TestDataSurvivesReopening(t *testing.T) {
	dir, w := filepath.Join(t.TempDir(), "new", "data"), newWorkload(t, 1)
	for range 3 {
		s, err := Open(dir, Options{})
		must(t, err)
		w.wantCurrent(s)
		for range 30 {
			must(t, w.step(s))
		}
		must(t, s.Close())
		_, err = store.Get(t.Context(), s, keyOf("p", 0))
		wantError(t, err, errClosed)
	}
	w.wantCurrent(openLocal(t, dir))
}

func TestOtherDirectoriesAreRefusedUntouched(t *testing.T) {
	for name, c := range map[string]struct {
		file, text string
		want       error
		mention    string
	}{
		"foreign": {"thesis.tex", "mine", nil, "no Millrace data directory"},
		"newer":   {formatName, formatPrefix + "2\nand more\n", store.ErrNewerFormat, "format 2"},
		"garbled": {formatName, "something else\n", store.ErrDamaged, formatName},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			must(t, os.WriteFile(filepath.Join(dir, c.file), []byte(c.text), 0o600))
			before := tree(t, dir)
			_, err := Open(dir, Options{})
			wantError(t, err, c.want, c.mention)
			if after := tree(t, dir); !maps.Equal(before, after) {
				t.Fatalf("the directory became %q", after)
			}
		})
	}
}

const holdVariable = "MILLRACE_TEST_HOLD_DIRECTORY"

func TestOneProcessPerDirectory(t *testing.T) {
	if dir := os.Getenv(holdVariable); dir != "" {
		putRow(t, openLocal(t, dir), noisyRow("p", 1, 10))
		fmt.Println("holding")
		_, _ = io.Copy(io.Discard, os.Stdin)
		return
	}
	dir := t.TempDir()
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestOneProcessPerDirectory$")
	holder.Env = append(os.Environ(), holdVariable+"="+dir)
	_, err := holder.StdinPipe()
	must(t, err)
	output, err := holder.StdoutPipe()
	must(t, err)
	must(t, holder.Start())
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "holding\n" {
		t.Fatalf("the other process said %q, %v", line, err)
	}
	_, err = Open(dir, Options{})
	wantError(t, err, nil, "in use by another process")

	must(t, holder.Process.Kill())
	_ = holder.Wait() // It was killed.
	wantRow(t, openLocal(t, dir), noisyRow("p", 1, 10))

	alias := filepath.Join(t.TempDir(), "alias")
	must(t, os.Symlink(dir, alias))
	_, err = Open(alias, Options{})
	wantError(t, err, nil, "in use")
}
