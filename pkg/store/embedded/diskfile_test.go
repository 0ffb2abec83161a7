package embedded

import (
	"io"
	"io/fs"
	"path"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// diskFile is an open file or directory of a disk.
type diskFile struct {
	disk   *disk
	name   string
	node   *inode
	offset int64
}

func (f *diskFile) ReadAt(p []byte, offset int64) (int, error) {
	if before := f.disk.beforeNextRead.Swap(nil); before != nil {
		(*before)()
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if n := copy(p, f.node.data[min(offset, int64(len(f.node.data))):]); n < len(p) {
		return n, io.EOF
	}
	return len(p), nil
}

func (f *diskFile) WriteAt(p []byte, offset int64) (n int, err error) {
	if err := f.disk.step("write", f.name); err != nil {
		return 0, err
	}
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if room := int64(len(f.node.data)) + f.disk.free() - offset; room < int64(len(p)) {
		p, err = p[:max(room, 0)], &fs.PathError{Op: "write", Path: f.name, Err: syscall.ENOSPC}
	}
	if len(p) > 0 {
		f.node.data = writeAt(f.node.data, p, int(offset))
		for sector := int(offset) / sectorSize; sector*sectorSize < int(offset)+len(p); sector++ {
			f.node.dirty[sector] = true
		}
	}
	return len(p), err
}

// Sync fails as Linux does: the bytes stay readable, and no later sync writes them.
func (f *diskFile) Sync() error {
	err := f.disk.step("sync", f.name)
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	if err == nil {
		for sector := range f.node.dirty {
			f.node.durable = f.node.withSector(f.node.durable, sector)
		}
		for _, change := range f.disk.unsynced[f.name] {
			applyNames(f.disk.durable, change)
		}
		delete(f.disk.unsynced, f.name)
	}
	clear(f.node.dirty)
	return err
}

func (f *diskFile) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.offset)
	if f.offset += int64(n); n > 0 {
		return n, nil
	}
	return n, err
}

func (f *diskFile) Write(p []byte) (int, error) {
	n, err := f.WriteAt(p, f.offset)
	f.offset += int64(n)
	return n, err
}

func (f *diskFile) Stat() (vfs.FileInfo, error) {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return fileInfo{name: path.Base(f.name), size: int64(len(f.node.data)), directory: f.node.directory}, nil
}

func (f *diskFile) SyncData() error              { return f.Sync() }
func (*diskFile) SyncTo(int64) (bool, error)     { return false, nil }
func (*diskFile) Close() error                   { return nil }
func (*diskFile) Preallocate(int64, int64) error { return nil }
func (*diskFile) Prefetch(int64, int64) error    { return nil }
func (*diskFile) Fd() uintptr                    { return vfs.InvalidFd }

type fileInfo struct {
	name      string
	size      int64
	directory bool
}

func (i fileInfo) Name() string         { return i.name }
func (i fileInfo) Size() int64          { return i.size }
func (i fileInfo) IsDir() bool          { return i.directory }
func (fileInfo) Mode() fs.FileMode      { return 0o600 }
func (fileInfo) ModTime() time.Time     { return time.Time{} }
func (fileInfo) Sys() any               { return nil }
func (fileInfo) DeviceID() vfs.DeviceID { return vfs.DeviceID{} }
