package provisioner

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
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
			Files []ignitionFile `json:"files"`
		} `json:"storage,omitzero"`
		Systemd struct {
			Units []ignitionUnit `json:"units"`
		} `json:"systemd,omitzero"`
	}
	resource struct {
		Source       string   `json:"source"`
		Headers      []header `json:"httpHeaders,omitempty"`
		Verification struct {
			Hash string `json:"hash"`
		} `json:"verification,omitzero"`
	}
	header struct {
		Name  string `json:"name"`
		Value string `json:"value"`
	}
	ignitionFile struct {
		Filesystem string   `json:"filesystem,omitempty"`
		Path       string   `json:"path"`
		Mode       int      `json:"mode"`
		Overwrite  bool     `json:"overwrite,omitempty"`
		Contents   resource `json:"contents"`
	}
	ignitionUnit struct {
		Name     string `json:"name"`
		Enable   bool   `json:"enable,omitempty"` // spec 2.0's spelling
		Enabled  bool   `json:"enabled,omitempty"`
		Contents string `json:"contents"`
	}
)

const (
	dataPrefix = "data:;base64,"
	// headerSpec is the first spec with request headers and proxies.
	headerSpec = "3.1.0"
)

// wrapperSpec is the spec of the pointer and the bundle around a config. It is never newer than
// the config's, so a client that can read the config can read them.
func wrapperSpec(configSpec string) string {
	for _, spec := range []string{headerSpec, "3.0.0", "2.2.0", "2.1.0"} {
		if !SpecNewer(spec, configSpec) {
			return spec
		}
	}
	return "2.0.0"
}

func isSpec2(spec string) bool { return strings.HasPrefix(spec, "2.") }

// wrap makes a config that includes others. The last one wins.
func wrap(spec string, children ...resource) ignitionConfig {
	var c ignitionConfig
	c.Ignition.Version = spec
	if isSpec2(spec) {
		c.Ignition.Config.Append = children
	} else {
		c.Ignition.Config.Merge = children
	}
	return c
}

func (c *ignitionConfig) useProxy(n Network) {
	c.Ignition.Proxy.HTTP, c.Ignition.Proxy.HTTPS, c.Ignition.Proxy.NoProxy = n.Proxy, n.Proxy, n.NoProxy
}

func (c ignitionConfig) children() []resource {
	return append(c.Ignition.Config.Append, c.Ignition.Config.Merge...)
}

func (c ignitionConfig) encode() []byte {
	data, _ := json.Marshal(c) // strings and numbers always encode
	return append(data, '\n')
}

func inline(data []byte) resource {
	return resource{Source: dataPrefix + base64.StdEncoding.EncodeToString(data)}
}

func (r resource) data() ([]byte, error) {
	encoded, ok := strings.CutPrefix(r.Source, dataPrefix)
	data, err := base64.StdEncoding.DecodeString(encoded)
	if !ok || err != nil {
		return nil, errNotBundle
	}
	return data, nil
}

func renderIgnition(configSpec string, config []byte, settings agent.Settings) []byte {
	spec := wrapperSpec(configSpec)
	own := wrap(spec)
	for _, f := range settings.Files(Ignition) {
		file := ignitionFile{Path: f.Path, Mode: f.Mode, Overwrite: true, Contents: inline([]byte(f.Text))}
		if isSpec2(spec) {
			file.Filesystem, file.Overwrite = "root", false // spec 2 always overwrites
		}
		own.Storage.Files = append(own.Storage.Files, file)
	}
	for _, u := range agent.Units() {
		enable := u.WantedBy != ""
		own.Systemd.Units = append(own.Systemd.Units, ignitionUnit{
			Name: u.Name, Contents: u.Text, Enable: enable && spec == "2.0.0", Enabled: enable && spec != "2.0.0",
		})
	}

	outer := wrap(spec, inline(nil), inline(own.encode()))
	if spec == headerSpec {
		// Ignition forgets the pointer's proxy before it fetches what the user's config merges.
		outer.useProxy(Network{Proxy: settings.Proxy, NoProxy: settings.NoProxy})
	}
	// The config is encoded straight into the result, which spares three copies of it.
	frame := outer.encode()
	split := bytes.Index(frame, []byte(dataPrefix)) + len(dataPrefix)
	out := make([]byte, 0, len(frame)+base64.StdEncoding.EncodedLen(len(config)))
	out = base64.StdEncoding.AppendEncode(append(out, frame[:split]...), config)
	return append(out, frame[split:]...)
}

func openIgnition(bundle []byte) (Contents, error) {
	var outer, own ignitionConfig
	if json.Unmarshal(bundle, &outer) != nil || len(outer.children()) != 2 {
		return Contents{}, errNotBundle
	}
	config, err := outer.children()[0].data()
	if err != nil {
		return Contents{}, err
	}
	if data, err := outer.children()[1].data(); err != nil || json.Unmarshal(data, &own) != nil {
		return Contents{}, errNotBundle
	}
	contents := Contents{Config: config, Files: map[string][]byte{}}
	for _, f := range own.Storage.Files {
		if contents.Files[f.Path], err = f.Contents.data(); err != nil {
			return Contents{}, err
		}
	}
	for _, u := range own.Systemd.Units {
		contents.Files[agent.UnitDir+u.Name] = []byte(u.Contents)
	}
	return contents, nil
}
