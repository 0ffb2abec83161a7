package embedded

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
)

const (
	sectorSize = 512
	// A disk of this size gets a headroom of 1 MB and packs of 128 KB.
	smallDisk = 16 << 20
)

// disk is a file system in memory that fills up, fails and loses power. Only
// syncs make anything durable: of a file for its bytes, of a directory for its names.
type disk struct {
	vfs.FS // For the methods that only handle paths.

	mu             sync.Mutex
	names, durable map[string]*inode
	// unsynced has each directory's changes in order. A nil inode removes a name.
	unsynced map[string][]map[string]*inode
	// foreign is the space that other programs have taken.
	capacity, foreign int64
	// hidesUsage makes it claim to be empty, as under a quota.
	hidesUsage bool

	// before is called ahead of each step that changes the disk, and can fail it.
	before atomic.Pointer[func(step, name string) error]
	// beforeNextRead is called once, if it is set.
	beforeNextRead atomic.Pointer[func()]
}

type inode struct {
	directory     bool
	data, durable []byte
	dirty         map[int]bool
}

func newDisk(capacity int64) *disk {
	root := map[string]*inode{"/": {directory: true}}
	return &disk{FS: vfs.NewMem(), names: root, durable: maps.Clone(root), unsynced: map[string][]map[string]*inode{}, capacity: capacity}
}

func (d *disk) hook(before func(step, name string) error) { d.before.Store(&before) }

func (d *disk) step(step, name string) error {
	if before := d.before.Load(); before != nil && *before != nil {
		return (*before)(step, name)
	}
	return nil
}

// afterPowerLoss returns the disk as it might come back. Each unsynced sector
// survives with the given chance, and so does a first part of each directory's changes.
func (d *disk) afterPowerLoss(random *rand.Rand, chance float64) *disk {
	d.mu.Lock()
	defer d.mu.Unlock()
	names := maps.Clone(d.durable)
	for _, dir := range slices.Sorted(maps.Keys(d.unsynced)) {
		for _, change := range d.unsynced[dir] {
			if random.Float64() >= chance {
				break
			}
			applyNames(names, change)
		}
	}
	after, copies := newDisk(d.capacity), map[*inode]*inode{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		node := names[name]
		if after.names[path.Dir(name)] == nil {
			continue
		}
		if copies[node] == nil {
			data := slices.Clone(node.durable)
			for _, sector := range slices.Sorted(maps.Keys(node.dirty)) {
				if random.Float64() < chance {
					data = node.withSector(data, sector)
				}
			}
			copies[node] = &inode{directory: node.directory, data: data, durable: slices.Clone(data), dirty: map[int]bool{}}
		}
		after.names[name] = copies[node]
	}
	after.durable, after.foreign = maps.Clone(after.names), d.foreign
	return after
}

func (n *inode) withSector(data []byte, sector int) []byte {
	start := sector * sectorSize
	return writeAt(data, n.data[start:min(start+sectorSize, len(n.data))], start)
}

func writeAt(data, p []byte, offset int) []byte {
	data = append(data, make([]byte, max(0, offset+len(p)-len(data)))...)
	copy(data[offset:], p)
	return data
}

func applyNames(names, change map[string]*inode) {
	for name, node := range change {
		if names[name] = node; node == nil {
			delete(names, name)
		}
	}
}

func (d *disk) changeNames(dir string, change map[string]*inode) {
	applyNames(d.names, change)
	d.unsynced[dir] = append(d.unsynced[dir], change)
}

func (d *disk) used() (total int64) {
	seen := map[*inode]bool{}
	for _, node := range d.names {
		if !seen[node] {
			total, seen[node] = total+int64(len(node.data)), true
		}
	}
	return total
}

func (d *disk) free() int64 { return max(0, d.capacity-d.foreign-d.used()) }

// leaveFree has another program take all the space but this much.
func (d *disk) leaveFree(free int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.foreign = max(0, d.capacity-d.used()-free)
}

// files returns the size of each file whose name has the suffix.
func (d *disk) files(suffix string) map[string]int {
	d.mu.Lock()
	defer d.mu.Unlock()
	sizes := map[string]int{}
	for name, node := range d.names {
		if !node.directory && strings.HasSuffix(name, suffix) {
			sizes[name] = len(node.data)
		}
	}
	return sizes
}

func (d *disk) flipBit(name string, offset int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	node := d.names[name]
	node.data[offset] ^= 1 << (offset % 8)
	node.durable = slices.Clone(node.data)
}

// existing runs a step on a name that must be there.
func (d *disk) existing(name string, do func(*inode)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	node := d.names[name]
	if node == nil {
		return &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	do(node)
	return nil
}

func (d *disk) Create(name string, _ vfs.DiskWriteCategory) (vfs.File, error) {
	if err := d.step("create", name); err != nil {
		return nil, err
	}
	node := &inode{dirty: map[int]bool{}}
	err := d.existing(path.Dir(name), func(*inode) { d.changeNames(path.Dir(name), map[string]*inode{name: node}) })
	return &diskFile{disk: d, name: name, node: node}, err
}

func (d *disk) Open(name string, _ ...vfs.OpenOption) (file vfs.File, err error) {
	err = d.existing(name, func(node *inode) { file = &diskFile{disk: d, name: name, node: node} })
	return file, err
}

func (d *disk) OpenDir(name string) (vfs.File, error) { return d.Open(name) }

func (d *disk) OpenReadWrite(name string, category vfs.DiskWriteCategory, _ ...vfs.OpenOption) (vfs.File, error) {
	if file, err := d.Open(name); err == nil {
		return file, nil
	}
	return d.Create(name, category)
}

func (d *disk) Link(from, to string) error {
	if err := d.step("link", to); err != nil {
		return err
	}
	return d.existing(from, func(node *inode) { d.changeNames(path.Dir(to), map[string]*inode{to: node}) })
}

func (d *disk) Rename(from, to string) error {
	if err := d.step("rename", to); err != nil {
		return err
	}
	return d.existing(from, func(node *inode) { d.changeNames(path.Dir(to), map[string]*inode{from: nil, to: node}) })
}

func (d *disk) Remove(name string) error {
	if err := d.step("remove", name); err != nil {
		return err
	}
	return d.existing(name, func(*inode) { d.changeNames(path.Dir(name), map[string]*inode{name: nil}) })
}

func (d *disk) RemoveAll(name string) error {
	children, _ := d.List(name)
	for _, child := range children {
		if err := d.RemoveAll(path.Join(name, child)); err != nil {
			return err
		}
	}
	if err := d.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (d *disk) MkdirAll(name string, _ fs.FileMode) error {
	return d.existing(path.Dir(name), func(*inode) {
		if d.names[name] == nil {
			d.changeNames(path.Dir(name), map[string]*inode{name: {directory: true}})
		}
	})
}

func (d *disk) Lock(string) (io.Closer, error) { return io.NopCloser(nil), nil }

func (d *disk) List(dir string) (names []string, err error) {
	err = d.existing(dir, func(*inode) {
		for name := range d.names {
			if name != dir && path.Dir(name) == dir {
				names = append(names, path.Base(name))
			}
		}
	})
	return names, err
}

func (d *disk) Stat(name string) (vfs.FileInfo, error) {
	file, err := d.Open(name)
	if err != nil {
		return nil, err
	}
	return file.Stat()
}

func (d *disk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	usage := vfs.DiskUsage{TotalBytes: uint64(d.capacity), AvailBytes: uint64(d.free()), UsedBytes: uint64(d.used())}
	if d.hidesUsage {
		usage.AvailBytes = usage.TotalBytes
	}
	return usage, nil
}
