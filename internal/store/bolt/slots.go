package bolt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"strings"
	"sync"
)

// slots holds small objects that are soon deleted again, all in one file. A file and a folder for each would cost more
// than all the rest of a boot, and here the writes of many share one sync.
//
// A slot is all zeros, or has a checksum of the rest in 4 bytes, the key's length in 4, the data's in 4, the key and
// the data. Numbers are big-endian. The file is empty while no slot is in use.
//
// Calls for one key must not run at the same time.
type slots struct {
	file  *os.File
	syncs sharedSync

	mu    sync.Mutex
	byKey map[string]slot
	free  []int64 // offsets before end
	end   int64
}

const (
	slotSize   = 64 << 10
	slotHeader = 12
	maxSlots   = 16_384
)

type slot struct {
	offset int64
	used   int // bytes
	// written is less than used after a put that found the disk full. There is no room to wipe more than that.
	written int
	// isSpoiled is true after a delete that failed, which may have wiped some of it.
	isSpoiled bool
}

var zeros [slotSize]byte

// openSlots wipes what a crash has left half written or half wiped.
func openSlots(path string) (*slots, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	s := &slots{file: file, byKey: map[string]slot{}}
	s.syncs.sync = func() error { return syncData(file) }
	buffer := make([]byte, slotSize)
	for ; ; s.end += slotSize {
		n, err := file.ReadAt(buffer, s.end)
		if errors.Is(err, io.EOF) && n == 0 {
			return s, nil
		}
		if err == nil || errors.Is(err, io.EOF) {
			err = s.recall(s.end, buffer[:n])
		}
		if err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
}

func (s *slots) recall(offset int64, contents []byte) error {
	key, used, isWhole := decodeSlot(contents)
	if isWhole {
		s.byKey[key] = slot{offset: offset, used: used, written: used}
	} else {
		s.free = append(s.free, offset)
	}
	if leftover := bytes.TrimRight(contents[used:], "\x00"); len(leftover) > 0 {
		return s.wipe(offset+int64(used), len(leftover))
	}
	return nil
}

func encodeSlot(key string, data []byte) []byte {
	contents := make([]byte, slotHeader, slotHeader+len(key)+len(data))
	binary.BigEndian.PutUint32(contents[4:], uint32(len(key)))
	binary.BigEndian.PutUint32(contents[8:], uint32(len(data)))
	contents = append(append(contents, key...), data...)
	binary.BigEndian.PutUint32(contents, crc32.Checksum(contents[4:], checksumTable))
	return contents
}

func decodeSlot(contents []byte) (key string, used int, isWhole bool) {
	if len(contents) < slotHeader {
		return "", 0, false
	}
	keyEnd := slotHeader + int64(binary.BigEndian.Uint32(contents[4:]))
	end := keyEnd + int64(binary.BigEndian.Uint32(contents[8:]))
	checksum := binary.BigEndian.Uint32(contents)
	if end > int64(len(contents)) || crc32.Checksum(contents[4:end], checksumTable) != checksum {
		return "", 0, false
	}
	return string(contents[slotHeader:keyEnd]), int(end), true
}

func (s *slots) find(key string) (slot, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	found, isFound := s.byKey[key]
	return found, isFound
}

// put takes a key that has no slot. It reports false if the object is too large, or no slot is free.
func (s *slots) put(key string, data []byte) (hasRoom bool, err error) {
	taken, hasRoom := s.take(key, slotHeader+len(key)+len(data))
	if !hasRoom {
		return false, nil
	}
	err = s.syncs.after(func() error {
		_, err := s.file.WriteAt(encodeSlot(key, data), taken.offset)
		if err != nil {
			taken.written = s.measureWritten(taken)
			s.update(key, taken)
		}
		return err
	})
	if err != nil {
		return true, errors.Join(err, s.delete(key))
	}
	return true, nil
}

// measureWritten reads the slot back, because WriteAt does not count the bytes of a write that ends in an error.
func (s *slots) measureWritten(target slot) int {
	contents := make([]byte, target.used)
	if _, err := s.file.ReadAt(contents, target.offset); err != nil && !errors.Is(err, io.EOF) {
		return target.used
	}
	return len(bytes.TrimRight(contents, "\x00"))
}

func (s *slots) update(key string, changed slot) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byKey[key] = changed
}

func (s *slots) take(key string, size int) (taken slot, hasRoom bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if size > slotSize || len(s.byKey) >= maxSlots {
		return slot{}, false
	}
	taken = slot{used: size, written: size}
	if last := len(s.free) - 1; last >= 0 {
		taken.offset, s.free = s.free[last], s.free[:last]
	} else {
		taken.offset, s.end = s.end, s.end+slotSize
	}
	s.byKey[key] = taken
	return taken, true
}

// read returns what the disk holds, which may be damaged.
func (s *slots) read(key string) (data []byte, isFound bool, err error) {
	found, isFound := s.find(key)
	if !isFound {
		return nil, false, nil
	}
	start := slotHeader + len(key)
	data = make([]byte, found.used-start)
	n, err := s.file.ReadAt(data, found.offset+int64(start))
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return data[:n], true, err
}

// delete frees a slot only once its zeros are on disk.
func (s *slots) delete(key string) error {
	found, isFound := s.find(key)
	if !isFound {
		return nil
	}
	if err := s.wipe(found.offset, found.written); err != nil {
		found.isSpoiled = true
		s.update(key, found)
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byKey, key)
	s.free = append(s.free, found.offset)
	if len(s.byKey) == 0 && s.file.Truncate(0) == nil { // a failure only keeps the space
		s.free, s.end = nil, 0
	}
	return nil
}

func (s *slots) wipe(offset int64, length int) error {
	return s.syncs.after(func() error {
		_, err := s.file.WriteAt(zeros[:length], offset)
		return err
	})
}

// keysAfter returns those that have the prefix and sort after the cursor, in no order.
func (s *slots) keysAfter(prefix, cursor string) (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key := range s.byKey {
		if strings.HasPrefix(key, prefix) && key > cursor {
			keys = append(keys, key)
		}
	}
	return keys
}
