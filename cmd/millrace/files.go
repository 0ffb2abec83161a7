package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/millrace/millrace/pkg/wire"
)

var errInterrupted = errors.New("interrupted")

// open opens a file, or standard input if its name is "-".
func (c *console) open(name string) (io.ReadCloser, error) {
	if name == "-" {
		return io.NopCloser(c.in), nil
	}
	return os.Open(name)
}

// readWhole reads a file that must fit one request.
func (c *console) readWhole(ctx context.Context, name string) ([]byte, error) {
	file, err := c.open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	content, err := io.ReadAll(io.LimitReader(interruptible(ctx, file), wire.MaxRequestBytes+1))
	if len(content) > wire.MaxRequestBytes {
		return nil, fmt.Errorf("%s is over the limit of %d bytes for one request: split it, or put it with --lines", name, wire.MaxRequestBytes)
	}
	return content, err
}

// interruptible makes reads of in fail once ctx ends, even one that is blocked.
func interruptible(ctx context.Context, in io.Reader) io.Reader {
	reader, writer := io.Pipe()
	stop := context.AfterFunc(ctx, func() { writer.CloseWithError(errInterrupted) })
	go func() {
		defer stop()
		_, err := io.Copy(writer, in)
		writer.CloseWithError(err)
	}()
	return reader
}

// withoutMark drops a leading byte-order mark. What follows a UTF-16 one becomes
// UTF-8, and all other bytes pass as they are.
func withoutMark(in io.Reader) io.Reader {
	const lowestMarkByte = 0xEF
	buffered := bufio.NewReader(in)
	// The transform waits for three bytes, which would hold up a short first line.
	if first, err := buffered.Peek(1); err == nil && first[0] < lowestMarkByte {
		return buffered
	}
	return transform.NewReader(buffered, unicode.BOMOverride(transform.Nop))
}

// writeWhole makes path a durable file that only its owner can read. If fill
// fails, or the process dies, path is left as it was.
func writeWhole(path string, fill func(*os.File) error) error {
	// Renaming over a device or a pipe would replace it.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file: name one", path)
	}
	file, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*.partial")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(file.Name())
	defer file.Close()
	if err := fill(file); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	return dir.Sync()
}
