package bolt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"

	"kindling/internal/store"
)

// The journal puts a write on disk with one small sync, where a commit of the database needs two and many pages.
// It holds the writes since the database's last commit, and is part of the database: neither is whole alone.
//
// The file has a fixed size, so that a sync has no metadata to write. Numbers are big-endian.
//
//	header   journalMagic, and the ID of the database's last transaction in 8 bytes
//	frames   from journalStart on: a length in 4 bytes, a checksum in 4, and that many bytes
//
// A frame's checksum covers the transaction's ID too. So a commit ends all the frames before it, and none is erased.
const (
	journalMagic = "kindling journal 1\n"
	journalStart = 4096
	journalSize  = 2 << 20
	frameHeader  = 8
)

var checksumTable = crc32.MakeTable(crc32.Castagnoli)

type journal struct {
	file        *os.File
	transaction uint64 // that the frames follow
	end         int64  // where the next frame goes
}

// createJournal replaces any journal with an empty one.
func createJournal(path string, transaction uint64, scratch scratchFolder) (*journal, error) {
	contents := make([]byte, journalSize)
	copy(contents, journalHeader(transaction))
	if err := scratch.writeFile(path, contents); err != nil {
		return nil, err
	}
	return openJournal(path, transaction)
}

// openJournal opens a file whose frames are all in the database by now.
func openJournal(path string, transaction uint64) (*journal, error) {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	return &journal{file: file, transaction: transaction, end: journalStart}, nil
}

func journalHeader(transaction uint64) []byte {
	return binary.BigEndian.AppendUint64([]byte(journalMagic), transaction)
}

func frameChecksum(transaction uint64, data []byte) uint32 {
	start := crc32.Checksum(binary.BigEndian.AppendUint64(nil, transaction), checksumTable)
	return crc32.Update(start, checksumTable, data)
}

func (j *journal) hasRoomFor(data []byte) bool {
	return j.end+frameHeader+int64(len(data)) <= journalSize
}

// append returns when the frame is on disk. After a failure, the next frame takes its place.
func (j *journal) append(data []byte) error {
	frame := make([]byte, frameHeader, frameHeader+len(data))
	binary.BigEndian.PutUint32(frame, uint32(len(data)))
	binary.BigEndian.PutUint32(frame[4:], frameChecksum(j.transaction, data))
	frame = append(frame, data...)
	if err := j.writeAt(frame, j.end); err != nil {
		return err
	}
	j.end += int64(len(frame))
	return nil
}

// restart follows a commit of the database.
func (j *journal) restart(transaction uint64) error {
	j.transaction, j.end = transaction, journalStart
	return j.writeAt(journalHeader(transaction), 0)
}

func (j *journal) writeAt(data []byte, offset int64) error {
	if _, err := j.file.WriteAt(data, offset); err != nil {
		return err
	}
	return syncData(j.file)
}

var errOlderThanJournal = errors.New("it is older than its journal, so it is a copy that was put back, " +
	"and would accept spent pointers and revoked keys")

// readJournal returns the frames that follow a transaction of the database.
func readJournal(path string, transaction uint64) (frames [][]byte, err error) {
	contents, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(contents) != journalSize || string(contents[:len(journalMagic)]) != journalMagic {
		return nil, fmt.Errorf("its journal, %s, is cut short or is not a journal of this release", path)
	}
	if binary.BigEndian.Uint64(contents[len(journalMagic):]) > transaction {
		return nil, errOlderThanJournal
	}
	rest := contents[journalStart:]
	for {
		frame, after, isWhole := cutFrame(rest, transaction)
		if !isWhole {
			// A crash can cut only the last frame short.
			if holdsFrame(rest, transaction) {
				return nil, fmt.Errorf("its journal, %s, is damaged", path)
			}
			return frames, nil
		}
		frames = append(frames, frame)
		rest = after
	}
}

// holdsFrame tries every offset, since the length before a frame may be what is damaged.
func holdsFrame(data []byte, transaction uint64) bool {
	for offset := range data {
		if _, _, isWhole := cutFrame(data[offset:], transaction); isWhole {
			return true
		}
	}
	return false
}

func cutFrame(data []byte, transaction uint64) (frame, after []byte, isWhole bool) {
	if len(data) < frameHeader {
		return nil, nil, false
	}
	length, checksum := int64(binary.BigEndian.Uint32(data)), binary.BigEndian.Uint32(data[4:])
	data = data[frameHeader:]
	if length == 0 || length > int64(len(data)) {
		return nil, nil, false
	}
	return data[:length], data[length:], frameChecksum(transaction, data[:length]) == checksum
}

// appendToFrame adds an item's key and its row, each after its length as a varint.
func appendToFrame(frame, key, row []byte) []byte {
	for _, field := range [][]byte{key, row} {
		frame = append(binary.AppendUvarint(frame, uint64(len(field))), field...)
	}
	return frame
}

// decodeFrame takes a frame whose checksum is right.
func decodeFrame(frame []byte) (items []store.Item, err error) {
	nextField := func() []byte {
		length, size := binary.Uvarint(frame)
		field := frame[size:][:length]
		frame = frame[size:][length:]
		return field
	}
	for len(frame) > 0 {
		key := nextField()
		item, err := decodeRow(key, nextField())
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}
