package provisioner

import (
	"encoding/json"
	"fmt"
	"path"

	"kindling/internal/refusal"
)

// Seal takes the inline files that match the patterns out of the config.
func (ignition) Seal(config Config, patterns []string) (SealedConfig, error) {
	var c userConfig
	lists, err := findFileLists(config.Data)
	if err != nil || len(lists) != 1 || json.Unmarshal(config.Data, &c) != nil {
		return SealedConfig{}, refusal.New(refusal.InvalidRequest, "`seal` needs a config with one storage.files")
	}
	sealed := SealedConfig{Open: config}
	finder := unitFinder{bytesLeft: maxInlineBytes}
	isCut := make([]bool, len(c.Storage.Files))
	for _, pattern := range patterns {
		found := false
		for i, file := range c.Storage.Files {
			if matches, _ := path.Match(pattern, file.Path); matches {
				found, isCut[i] = true, true
			}
		}
		if !found {
			return SealedConfig{}, refusal.New(refusal.InvalidRequest, "`seal: %s` matches no file", pattern)
		}
	}
	for i, file := range c.Storage.Files {
		if !isCut[i] {
			sealed.Readable = append(sealed.Readable, "the file "+file.Path)
			continue
		}
		data := finder.unpack(file.Contents)
		sealed.Payload = fmt.Appendf(sealed.Payload, "%d %s\n%s", len(data), file.Path, data)
	}
	sealed.Open.Data = cutEntries(config.Data, lists[0], isCut)
	return sealed, nil
}
