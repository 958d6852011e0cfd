//go:build bench

package bench

import (
	"encoding/json"
	"math"
	"strings"

	. "kindling/internal/testkit"
)

// DynamoDB charges one capacity unit for so many bytes of an item, or part of them.
const (
	bytesPerReadUnit  = 4096
	bytesPerWriteUnit = 1024
)

// item is a DynamoDB item. Kindling's attributes are all strings and numbers.
type item map[string]struct{ S, N string }

func (i item) id() string { return i["pk"].S + "/" + i["sk"].S }

// size follows DynamoDB's rules: names and strings count by their bytes, and a number takes a byte for
// every two digits, and one more.
func (i item) size() (n float64) {
	for name, value := range i {
		n += float64(len(name) + len(value.S))
		if value.N != "" {
			n += float64((len(value.N)+1)/2 + 1)
		}
	}
	return n
}

func capacityUnits(size, bytesPerUnit float64) float64 { return max(math.Ceil(size/bytesPerUnit), 1) }

// countTableCall counts the capacity units of one DynamoDB request.
func (m *meter) countTableCall(operation string, body []byte) {
	var req struct {
		Key, Item      item
		ConsistentRead bool
	}
	Check(m.t, json.Unmarshal(body, &req))
	key := req.Key
	if req.Item != nil {
		key = req.Item
	}
	old := m.items[key.id()]

	if operation == "GetItem" || operation == "Query" { // the only queries here find nothing
		units := capacityUnits(old.size(), bytesPerReadUnit)
		if !req.ConsistentRead {
			units /= 2
		}
		m.addUnits(readUnits, key, units)
		return
	}
	m.addUnits(writeUnits, key, capacityUnits(max(old.size(), req.Item.size()), bytesPerWriteUnit))
	if operation == "PutItem" {
		m.used[indexUnits] += indexWrites(old, req.Item)
		m.used[largestItem] = max(m.used[largestItem], req.Item.size())
		m.items[key.id()] = req.Item
	}
}

// addUnits counts units in all, and again for the kind of item, because a partition key has quotas of its own.
func (m *meter) addUnits(what string, key item, units float64) {
	kind, _, _ := strings.Cut(key["pk"].S, "#")
	m.used[what] += units
	m.used[kind+" "+what] += units
}

// indexWrites returns what a put costs in the indexes. They hold keys only, so only a change of a key
// costs anything: one write to delete the old entry, and one to add the new.
func indexWrites(before, after item) (writes float64) {
	for _, attribute := range []string{"dueAt", "grp"} {
		if before[attribute] == after[attribute] {
			continue
		}
		for _, version := range []item{before, after} {
			if _, indexed := version[attribute]; indexed {
				writes++
			}
		}
	}
	return writes
}
