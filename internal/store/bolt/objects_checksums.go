package bolt

import (
	"hash/crc32"
	"sync"
)

// maxChecksums bounds checksums, which is emptied when it is full.
const maxChecksums = 20_000

// checksums has one for each object that this process has stored, by its key.
type checksums struct {
	mu    sync.Mutex
	byKey map[string]checksum
}

type checksum struct {
	size int
	crc  uint32
}

func checksumOf(data []byte) checksum {
	return checksum{len(data), crc32.Checksum(data, checksumTable)}
}

func (c *checksums) remember(key string, data []byte) {
	sum := checksumOf(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byKey == nil || len(c.byKey) >= maxChecksums {
		c.byKey = map[string]checksum{}
	}
	c.byKey[key] = sum
}

func (c *checksums) forget(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byKey, key)
}

func (c *checksums) match(key string, data []byte) bool {
	sum := checksumOf(data)
	c.mu.Lock()
	defer c.mu.Unlock()
	stored, isKnown := c.byKey[key]
	return isKnown && stored == sum
}
