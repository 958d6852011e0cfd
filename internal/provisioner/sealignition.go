package provisioner

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"

	"kindling/internal/refusal"
)

const (
	// maxSealedFiles bounds the agent's work, which is several programs for each file.
	maxSealedFiles = 1000
	// maxSealedBytes bounds the sealed files once they are unpacked. The agent keeps them in memory.
	maxSealedBytes = 4 * MaxConfig
)

// Seal takes the inline files that match the patterns out of the config.
func (ignition) Seal(config Config, patterns []string) (SealedConfig, error) {
	if err := checkPatterns(patterns); err != nil {
		return SealedConfig{}, err
	}
	view, entries, err := readForSealing(config.Data)
	if err != nil {
		return SealedConfig{}, err
	}
	descendants := view.inlineDescendants()
	for _, pattern := range patterns {
		if err := checkMatches(pattern, view, descendants); err != nil {
			return SealedConfig{}, err
		}
	}
	units := findUnits(config.Data)
	needs := findEarlyNeeds(append(descendants, view), units)
	files, isSealed, err := sealMatchingFiles(view, patterns, needs)
	if err != nil {
		return SealedConfig{}, err
	}
	open := Config{
		Kind:     config.Kind,
		Data:     cutEntries(config.Data, entries, isSealed),
		Warnings: slices.Concat(config.Warnings, warnOfEarlyReaders(files, units)),
	}
	return SealedConfig{Open: open, Payload: encodePayload(files), Readable: listReadable(view, isSealed)}, nil
}

// readForSealing returns the config's fields, and where each entry of storage.files is in its text.
func readForSealing(config []byte) (*sealingView, []span, error) {
	errUnreadable := refusal.New(refusal.InvalidConfig,
		"`seal` needs a config that fits Ignition's spec: apply it with the checks on, to see what is wrong")
	view := new(sealingView)
	if err := json.Unmarshal(config, view); err != nil {
		return nil, nil, errUnreadable
	}
	lists, err := findFileLists(config)
	switch {
	case err != nil:
		return nil, nil, errUnreadable
	case len(lists) > 1:
		return nil, nil, refusal.New(refusal.InvalidConfig,
			"`seal` cannot tell which files count, because the config has storage.files twice: join the lists")
	case view.Ignition.Config.Replace.source() != "":
		return nil, nil, refusal.New(refusal.InvalidRequest, "`seal` has no files to take, because "+
			"ignition.config.replace puts another config in this one's place: apply that config instead")
	}
	return view, slices.Concat(lists...), nil
}

// sealMatchingFiles returns the sealed files, and for each entry of storage.files whether it is one of them.
func sealMatchingFiles(view *sealingView, patterns []string, needs earlyNeeds) ([]sealedFile, []bool, error) {
	var files []sealedFile
	isSealed := make([]bool, len(view.Storage.Files))
	bytesLeft := maxSealedBytes
	for i, entry := range view.Storage.Files {
		matching := slices.IndexFunc(patterns, func(p string) bool { return matches(p, entry.cleanPath()) })
		if matching < 0 || entry.onlyTouches(view.Ignition.Version) {
			continue
		}
		if len(files) == maxSealedFiles {
			return nil, nil, refusal.New(refusal.TooLarge,
				"`seal` matches more than the limit of %d files: seal only those that hold secrets", maxSealedFiles)
		}
		file, err := entry.seal(view.Ignition.Version, bytesLeft)
		if err == nil {
			err = needs.check(file.path)
		}
		if err != nil {
			return nil, nil, refuseMatch(patterns[matching], fmt.Sprintf("storage.files[%d]", i), err.Error())
		}
		files = append(files, file)
		isSealed[i] = true
		bytesLeft -= len(file.contents)
	}
	return files, isSealed, nil
}

func refuseMatch(pattern, position, causeAndFix string) error {
	return refusal.New(refusal.InvalidRequest, "`seal: %s` matches %s, which %s", pattern, position, causeAndFix)
}

// everythingBelow ends a pattern that matches the files of a folder at any depth.
const everythingBelow = "/**"

func checkPatterns(patterns []string) error {
	if len(patterns) == 0 || slices.Contains(patterns, sealAll) {
		return refusal.New(refusal.InvalidRequest, "an Ignition config cannot be sealed whole, because Ignition "+
			"applies it before the machine can prove anything: name its secret files, as in `seal: /etc/app/*.key`")
	}
	for _, pattern := range patterns {
		_, err := path.Match(pattern, "")
		switch {
		case !path.IsAbs(pattern):
			return refusal.New(refusal.InvalidRequest, "`seal: %s` is not an absolute path: begin it with /", pattern)
		case err != nil:
			return refusal.New(refusal.InvalidRequest,
				"`seal: %s` is not a valid glob: put a backslash before a [ or a backslash that is part of a name",
				pattern)
		case strings.Contains(strings.TrimSuffix(pattern, everythingBelow), "**"):
			return refusal.New(refusal.InvalidRequest,
				"`seal: %s` has ** before its end: use * for one name, or end it with /** for a whole folder", pattern)
		}
	}
	return nil
}

// matches reports whether a checked pattern is the path, or is a glob for it.
func matches(pattern, filePath string) bool {
	if pattern == filePath {
		return true
	}
	if strings.HasSuffix(pattern, everythingBelow) {
		// Only as many names of the path count as the pattern has.
		depth := strings.Count(pattern, "/")
		names := strings.SplitN(filePath, "/", depth+2)
		filePath = strings.Join(names[:min(len(names), depth+1)], "/")
	}
	isMatch, _ := path.Match(pattern, filePath)
	return isMatch
}

// PatternsThatMatch returns the patterns that match a file with contents in an Ignition config.
func PatternsThatMatch(config Config, patterns []string) []string {
	var view sealingView
	if json.Unmarshal(config.Data, &view) != nil {
		return nil // it is no Ignition config
	}
	var matching []string
	for _, pattern := range patterns {
		isMatch := func(entry fileEntry) bool {
			return matches(pattern, entry.cleanPath()) && !entry.onlyTouches(view.Ignition.Version)
		}
		if slices.ContainsFunc(view.Storage.Files, isMatch) {
			matching = append(matching, pattern)
		}
	}
	return matching
}

// checkMatches refuses a pattern that would seal nothing, or less than it seems to.
func checkMatches(pattern string, view *sealingView, descendants []*sealingView) error {
	isMatch := func(entry fileEntry) bool { return matches(pattern, entry.cleanPath()) }
	for _, child := range descendants {
		if slices.ContainsFunc(child.Storage.Files, isMatch) {
			return refuseMatch(pattern, "a file of a merged config",
				"cannot be taken out of it: move the file into the storage.files of the outermost config")
		}
	}
	isSealable := func(entry fileEntry) bool { return isMatch(entry) && !entry.onlyTouches(view.Ignition.Version) }
	if slices.ContainsFunc(view.Storage.Files, isSealable) {
		return nil
	}
	for _, other := range view.otherPaths() {
		if matches(pattern, other.path) {
			return refuseMatch(pattern, other.position, other.causeAndFix)
		}
	}
	return refusal.New(refusal.InvalidRequest, "`seal: %s` matches no path in storage.files: check its spelling; "+
		"* stops at a slash, and /** at the end takes a whole folder", pattern)
}

// otherPath is a path that the config writes by other means than a file with contents.
type otherPath struct{ path, position, causeAndFix string }

func (c *sealingView) otherPaths() []otherPath {
	var paths []otherPath
	add := func(filePath, list string, index int, causeAndFix string) {
		paths = append(paths, otherPath{filePath, fmt.Sprintf("%s[%d]", list, index), causeAndFix})
	}
	addUnits := func(folder, list string, units []unitEntry, causeAndFix string) {
		for i, unit := range units {
			add(folder+unit.Name, list, i, causeAndFix)
			for _, dropIn := range unit.Dropins {
				add(folder+unit.Name+".d/"+dropIn.Name, list, i, causeAndFix)
			}
		}
	}
	for i, file := range c.Storage.Files {
		add(file.cleanPath(), "storage.files", i, "has no contents to seal: leave the pattern out")
	}
	for i, link := range c.Storage.Links {
		add(link.Path, "storage.links", i, "is a link: seal the file that it points to")
	}
	for i, volume := range c.Storage.Luks {
		add("/etc/luks/"+volume.Name, "storage.luks", i, neededForDisks)
	}
	addUnits("/etc/systemd/system/", "systemd.units", c.Systemd.Units, neededAsUnit)
	addUnits("/etc/systemd/network/", "networkd.units", c.Networkd.Units, neededForNetwork)
	if len(c.Passwd.Users)+len(c.Passwd.Groups) > 0 {
		for _, file := range strings.Fields(accountFiles) {
			paths = append(paths, otherPath{file, "passwd", neededForAccounts})
		}
	}
	return paths
}
