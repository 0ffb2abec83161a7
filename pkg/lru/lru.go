// Package lru is a cache bounded by bytes. It evicts only while adding, so its
// contents depend on nothing but the order of calls, as a replayed run needs.
package lru

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// overheadBytes is about what the cache itself spends on an item.
const overheadBytes = 160

// Cache is safe for concurrent use.
type Cache[K comparable, V any] struct {
	mu    sync.Mutex
	items *simplelru.LRU[K, item[V]]
	room  int
}

type item[V any] struct {
	value V
	bytes int
}

// New makes a cache that holds about so many bytes.
func New[K comparable, V any](bytes int) *Cache[K, V] {
	c := &Cache[K, V]{room: bytes}
	// NewLRU fails only for a size below one.
	c.items, _ = simplelru.NewLRU(math.MaxInt, func(_ K, evicted item[V]) { c.room += evicted.bytes })
	return c
}

// Get returns the value under key, if it is still there.
func (c *Cache[K, V]) Get(key K) (V, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, ok := c.items.Get(key)
	return found.value, ok
}

// Add stores a value that takes so many bytes.
func (c *Cache[K, V]) Add(key K, value V, bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items.Remove(key)
	c.items.Add(key, item[V]{value, bytes + overheadBytes})
	for c.room -= bytes + overheadBytes; c.room < 0; {
		c.items.RemoveOldest()
	}
}

// Remove forgets key.
func (c *Cache[K, V]) Remove(key K) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.items.Remove(key)
}
