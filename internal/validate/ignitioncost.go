package validate

import (
	"encoding/json"
	"slices"
	"strings"
)

const (
	// maxPartitions is the limit for one disk. A usual GPT has room for 128.
	maxPartitions = 256
	// maxLinkWork limits the bytes of links' paths that Ignition's validator may copy and compare.
	maxLinkWork = 200 << 20
	// comparisonOverhead is the work of one comparison apart from the path, counted in bytes.
	comparisonOverhead = 16
	// maxPathConflicts limits the conflicts that are left to the validator, which makes an error for each.
	maxPathConflicts = 100
)

// storageEntry is a file, a directory or a link.
type storageEntry struct{ Path string }

// checkValidatorCost reports whether Ignition's validator can run on a config at a bearable cost. If
// not, it adds an error or a warning that says why.
//
// The validator compares every pair of partitions and, in spec 3, every link with every path. Its time
// and the number of its errors therefore grow with the square of the input.
func checkValidatorCost(data []byte, specMajor int64, r *report) (affordable bool) {
	var config struct {
		Storage struct {
			Disks                     []struct{ Partitions []struct{} }
			Files, Directories, Links []storageEntry
		}
	}
	_ = json.Unmarshal(data, &config) // The validator reports a field of the wrong type.
	storage := config.Storage
	for i, disk := range storage.Disks {
		if len(disk.Partitions) > maxPartitions {
			r.fail("storage.disks[%d]: the disk is over the limit of %d partitions", i, maxPartitions)
			return false
		}
	}
	if specMajor == 2 || len(storage.Links) == 0 {
		return true
	}
	entries := slices.Concat(storage.Files, storage.Directories, storage.Links)
	if hasTooMuchLinkWork(entries, storage.Links) {
		r.warn("%d links among %d paths are too many to validate: the config is served unchanged and unchecked",
			len(storage.Links), len(entries))
		return false
	}
	if countPathConflicts(entries, storage.Links) > maxPathConflicts {
		r.fail("storage: more than %d paths are repeated or lead through one of the config's links, "+
			"and Ignition allows neither", maxPathConflicts)
		return false
	}
	return true
}

func hasTooMuchLinkWork(entries, links []storageEntry) bool {
	work := 0
	for _, link := range links {
		work += (len(link.Path) + comparisonOverhead) * len(entries)
		if work > maxLinkWork {
			return true
		}
	}
	return false
}

// countPathConflicts counts the paths that are repeated, and those that lead through a link.
func countPathConflicts(entries, links []storageEntry) int {
	conflicts := 0
	seen := map[string]bool{}
	for _, entry := range entries {
		if seen[entry.Path] {
			conflicts++
		}
		seen[entry.Path] = true
		for _, link := range links {
			rest, ok := strings.CutPrefix(entry.Path, link.Path)
			if ok && strings.HasPrefix(rest, "/") {
				conflicts++
			}
		}
	}
	return conflicts
}
