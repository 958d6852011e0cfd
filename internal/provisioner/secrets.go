package provisioner

import (
	"bytes"
	"encoding/json"
	"fmt"
)

// FindSecrets says where a config seems to hold a private key. It quotes nothing.
func FindSecrets(config Config) []string {
	marker := []byte("PRIVATE KEY-----")
	var c userConfig
	if json.Unmarshal(config.Data, &c) != nil && bytes.Contains(config.Data, marker) {
		return []string{"a private key in the config"}
	}
	var found []string
	finder := unitFinder{bytesLeft: maxInlineBytes}
	for i, file := range c.Storage.Files {
		if bytes.Contains(finder.unpack(file.Contents), marker) {
			found = append(found, fmt.Sprintf("a private key in storage.files[%d]", i))
		}
	}
	return found
}
