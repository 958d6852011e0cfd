package provisioner

import (
	"bytes"
	"encoding/json"
	"strings"
)

// This file takes entries out of an Ignition config's storage.files, and leaves every other byte as it is.

// span is the bytes of a config from start up to end.
type span struct{ start, end int }

// findFileLists returns the entries of each storage.files. There are several only if a key is repeated.
func findFileLists(config []byte) ([][]span, error) {
	var lists [][]span
	decoder := json.NewDecoder(bytes.NewReader(config))
	err := readMembers(decoder, "storage", func() error {
		return readMembers(decoder, "files", func() error {
			entries, err := readElements(decoder)
			lists = append(lists, entries)
			return err
		})
	})
	return lists, err
}

// readMembers reads an object or null, and has readValue read each member with the name. Like Ignition, it ignores
// the case of names.
func readMembers(decoder *json.Decoder, name string, readValue func() error) error {
	opening, err := decoder.Token()
	if err != nil || opening == nil {
		return err
	}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		if key, _ := token.(string); strings.EqualFold(key, name) {
			err = readValue()
		} else {
			err = decoder.Decode(new(valueLength))
		}
		if err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}

// readElements reads an array or null.
func readElements(decoder *json.Decoder) ([]span, error) {
	opening, err := decoder.Token()
	if err != nil || opening == nil {
		return nil, err
	}
	var elements []span
	for decoder.More() {
		var length valueLength
		err = decoder.Decode(&length)
		if err != nil {
			return nil, err
		}
		end := int(decoder.InputOffset())
		elements = append(elements, span{end - int(length), end})
	}
	_, err = decoder.Token()
	return elements, err
}

// valueLength decodes any JSON value to its length in bytes.
type valueLength int

func (l *valueLength) UnmarshalJSON(value []byte) error {
	*l = valueLength(len(value))
	return nil
}

// cutEntries returns the config without the entries at the indexes for which isCut holds, each with one comma.
func cutEntries(config []byte, entries []span, isCut []bool) []byte {
	parts := [][]byte{config[:entries[0].start]}
	for i, entry := range entries {
		if isCut[i] {
			continue
		}
		if len(parts) > 1 {
			entry.start = entries[i-1].end // with the comma before it
		}
		parts = append(parts, config[entry.start:entry.end])
	}
	parts = append(parts, config[entries[len(entries)-1].end:])
	return bytes.Join(parts, nil)
}
