package provisioner

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"kindling/internal/agent"
)

// These types cover what Kindling itself writes, in specs 2.0 to 3.1. Ignition's own types would
// link its validator into the register function, and they write empty fields.
type (
	ignitionConfig struct {
		Ignition struct {
			Version string `json:"version"`
			Config  struct {
				Append []resource `json:"append,omitempty"`
				Merge  []resource `json:"merge,omitempty"`
			} `json:"config,omitzero"`
			Proxy struct {
				HTTP    string   `json:"httpProxy,omitempty"`
				HTTPS   string   `json:"httpsProxy,omitempty"`
				NoProxy []string `json:"noProxy,omitempty"`
			} `json:"proxy,omitzero"`
			Security struct {
				TLS struct {
					CAs []resource `json:"certificateAuthorities"`
				} `json:"tls"`
			} `json:"security,omitzero"`
		} `json:"ignition"`
		Storage struct {
			Files []ignitionFile `json:"files,omitempty"`
			Links []ignitionLink `json:"links,omitempty"`
		} `json:"storage,omitzero"`
		Systemd struct {
			Units []ignitionUnit `json:"units"`
		} `json:"systemd,omitzero"`
	}
	resource struct {
		Source       string   `json:"source"`
		Compression  string   `json:"compression,omitempty"`
		Headers      []header `json:"httpHeaders,omitempty"`
		Verification struct {
			Hash string `json:"hash"`
		} `json:"verification,omitzero"`
	}
	header struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	ignitionNode struct {
		Filesystem string `json:"filesystem,omitempty"`
		Path       string `json:"path"`
		Overwrite  bool   `json:"overwrite,omitempty"`
	}
	ignitionFile struct {
		ignitionNode
		Mode     int      `json:"mode"`
		Contents resource `json:"contents"`
	}
	ignitionLink struct {
		ignitionNode
		Target string `json:"target"`
	}
	ignitionUnit struct {
		Name     string `json:"name"`
		Enable   bool   `json:"enable,omitempty"` // spec 2.0's spelling
		Enabled  bool   `json:"enabled,omitempty"`
		Contents string `json:"contents"`
	}
)

const (
	dataURLPrefix = "data:;base64,"
	// firstSpecWithHeaders is also the first with proxies, and whose every client unpacks a data URL.
	firstSpecWithHeaders = "3.1.0"
	oldestSpec           = "2.0.0"
)

// IsSpecNewer reports whether the Ignition spec a is newer than b, by major and minor version.
// It reports false if either is no version.
func IsSpecNewer(a, b string) bool {
	var majorA, minorA, majorB, minorB int
	_, errA := fmt.Sscanf(a, "%d.%d", &majorA, &minorA)
	_, errB := fmt.Sscanf(b, "%d.%d", &majorB, &minorB)
	if errA != nil || errB != nil {
		return false
	}
	return majorA > majorB || majorA == majorB && minorA > minorB
}

// wrapperSpec returns the spec of the pointer and the bundle around a config. It is never newer than
// the config's, so a client that can read the config can read them too.
func wrapperSpec(configSpec string) string {
	for _, spec := range []string{firstSpecWithHeaders, "3.0.0", "2.2.0", "2.1.0"} {
		if !IsSpecNewer(spec, configSpec) {
			return spec
		}
	}
	return oldestSpec
}

func isSpec2(spec string) bool { return strings.HasPrefix(spec, "2.") }

// newIgnitionConfig makes a config that includes its children. Where they disagree, the last one wins.
func newIgnitionConfig(spec string, children ...resource) ignitionConfig {
	var c ignitionConfig
	c.Ignition.Version = spec
	if isSpec2(spec) {
		c.Ignition.Config.Append = children
	} else {
		c.Ignition.Config.Merge = children
	}
	return c
}

// newNode names a place on the root file system, whatever is there already. Before spec 2.2, files always overwrite.
func newNode(spec, path string) ignitionNode {
	node := ignitionNode{Path: path, Overwrite: !IsSpecNewer("2.2.0", spec)}
	if isSpec2(spec) {
		node.Filesystem = "root"
	}
	return node
}

func (c *ignitionConfig) setProxy(proxy string, noProxy []string) {
	c.Ignition.Proxy.HTTP = proxy
	c.Ignition.Proxy.HTTPS = proxy
	c.Ignition.Proxy.NoProxy = noProxy
}

func (c ignitionConfig) children() []resource {
	return append(c.Ignition.Config.Append, c.Ignition.Config.Merge...)
}

func (c ignitionConfig) encode() []byte {
	data, _ := json.Marshal(c) // strings and numbers always encode
	return append(data, '\n')
}

func inlineResource(data []byte) resource {
	return resource{Source: dataURLPrefix + base64.StdEncoding.EncodeToString(data)}
}

func gzippedResource(gzipped []byte) resource {
	r := inlineResource(gzipped)
	r.Compression = "gzip"
	return r
}

// inlineData is the inverse of inlineResource and of gzippedResource.
func (r resource) inlineData() ([]byte, bool) {
	encoded, isInline := strings.CutPrefix(r.Source, dataURLPrefix)
	data, err := base64.StdEncoding.DecodeString(encoded)
	if err == nil && r.Compression == "gzip" {
		data, err = agent.Gunzip(bytes.NewReader(data))
	}
	return data, isInline && err == nil
}
