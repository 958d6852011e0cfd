package validate

import (
	"encoding/json"
	"slices"
	"strings"
)

const (
	maxPartitions = 256 // on one disk; a usual GPT has room for 128
	// maxLinkWork bounds the bytes of links' paths that the validator may copy and compare.
	maxLinkWork = 200 << 20
	maxClashes  = 100
)

// affordable guards the rules that Ignition's validator applies to every pair of partitions, and
// of a link and a path. Their time, and the number of their errors, grow with the square of the input.
func affordable(data []byte, checksLinks bool, r *report) bool {
	type node struct{ Path string }
	var c struct {
		Storage struct {
			Disks                     []struct{ Partitions []struct{} }
			Files, Directories, Links []node
		}
	}
	_ = json.Unmarshal(data, &c) // the validator reports a field of the wrong type
	s := c.Storage
	for i, disk := range s.Disks {
		if len(disk.Partitions) > maxPartitions {
			r.fail("storage.disks[%d]: the disk is over the limit of %d partitions", i, maxPartitions)
			return false
		}
	}
	if !checksLinks || len(s.Links) == 0 {
		return true
	}
	nodes, work := slices.Concat(s.Files, s.Directories, s.Links), 0
	for _, link := range s.Links {
		if work += (len(link.Path) + 16) * len(nodes); work > maxLinkWork {
			r.warn("%d links among %d paths are too many to validate: the config is served unchanged and unchecked", len(s.Links), len(nodes))
			return false
		}
	}
	clashes, seen := 0, map[node]bool{}
	for _, n := range nodes {
		if seen[n] {
			clashes++
		}
		seen[n] = true
		for _, link := range s.Links {
			if rest, ok := strings.CutPrefix(n.Path, link.Path); ok && strings.HasPrefix(rest, "/") {
				clashes++
			}
		}
	}
	if clashes > maxClashes {
		r.fail("storage: more than %d paths are repeated or lead through one of the config's links, and Ignition allows neither", maxClashes)
	}
	return clashes <= maxClashes
}
