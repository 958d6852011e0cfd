package provisioner

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"kindling/internal/agent"
	"kindling/internal/machine"
	"kindling/internal/naming"
)

// ignition's pointer is a config that merges the boot URL. Its bundle is a config with two inline
// children: the user's config, and one with the units that every machine has. The agent's files stand in the bundle
// itself, which spares them a round of base64. But a child wins over its parent, so if the user's config may have
// one of those files too, they go into the last child.
type ignition struct{}

func (i ignition) RenderPointer(p Pointer) string {
	child := resource{Source: p.URL()}
	child.Verification.Hash = p.Hash
	if !i.PointerCarriesNetwork(p.Kind) {
		return string(newIgnitionConfig(wrapperSpec(p.Kind.Spec), child).encode())
	}
	// The token goes into a header where the spec allows it, because Ignition logs URLs.
	child.Source = p.Endpoint + BootPath
	child.Headers = []header{{"Authorization", "Bearer " + p.Token}}
	pointer := newIgnitionConfig(firstSpecWithHeaders, child)
	pointer.setProxy(p.Network.Proxy, p.Network.NoProxy)
	if p.Network.CA != "" {
		pointer.Ignition.Security.TLS.CAs = []resource{inlineResource([]byte(p.Network.CA))}
	}
	return string(pointer.encode())
}

func (ignition) ParsePointer(text []byte) (Pointer, bool) {
	var c ignitionConfig
	err := json.Unmarshal(text, &c)
	if err != nil || len(c.children()) != 1 {
		return Pointer{}, false
	}
	child := c.children()[0]
	p, ok := parseBootURL(child.Source)
	if !ok {
		return Pointer{}, false
	}
	p.Kind.Spec = c.Ignition.Version
	p.Hash = child.Verification.Hash
	p.Network = machine.Network{Proxy: c.Ignition.Proxy.HTTPS, NoProxy: c.Ignition.Proxy.NoProxy}
	for _, h := range child.Headers {
		if h.Name == "Authorization" {
			p.Token = cmp.Or(strings.TrimPrefix(h.Value, "Bearer "), p.Token)
		}
	}
	for _, ca := range c.Ignition.Security.TLS.CAs {
		data, ok := ca.inlineData()
		if !ok {
			return Pointer{}, false
		}
		p.Network.CA += string(data)
	}
	return p, p.Token != ""
}

func (ignition) PointerCarriesNetwork(kind machine.ConfigKind) bool {
	return wrapperSpec(kind.Spec) == firstSpecWithHeaders
}

func (ignition) RenderBundle(config Config, settings agent.Settings) []byte {
	spec := wrapperSpec(config.Kind.Spec)
	hold := holdFor(config.Data, settings.Sealed)
	settings.ConfigUnits = hold.unitNames
	emptyChild := inlineResource(nil)
	files := append(settings.Files(machine.Ignition), hold.files...)
	var outer ignitionConfig
	// The doctor of an earlier CLI looks for the check-in secret in the last child, and cannot unpack that.
	if hold.overlapsAgent || strings.HasPrefix(settings.Name, naming.TrialPrefix) {
		child := newIgnitionConfig(spec)
		child.addFiles(files)
		child.addUnits(settings.Units())
		child.addLinks(settings.Units())
		outer = newIgnitionConfig(spec, emptyChild, inlineResource(child.encode()))
	} else {
		outer = newIgnitionConfig(spec, emptyChild, sharedChildFor(spec, settings.OwnUnits()))
		outer.addFiles(files)
		outer.addUnits(settings.OwnUnits())
	}
	if spec == firstSpecWithHeaders {
		// Ignition forgets the pointer's proxy before it fetches what the user's config merges.
		outer.setProxy(settings.Proxy, settings.NoProxy)
	}
	// The user's config is encoded straight into the empty child, which spares three copies of it.
	frame := outer.encode()
	gap := bytes.Index(frame, []byte(dataURLPrefix)) + len(dataURLPrefix)
	out := make([]byte, 0, len(frame)+base64.StdEncoding.EncodedLen(len(config.Data)))
	out = append(out, frame[:gap]...)
	out = base64.StdEncoding.AppendEncode(out, config.Data)
	return append(out, frame[gap:]...)
}

type sharedChildKey struct {
	spec     string
	hasTimer bool
}

// sharedChildren has each shared child that has been made.
var sharedChildren sync.Map

// sharedChildFor also enables the units that differ between machines, since their names do not.
func sharedChildFor(spec string, ownUnits []agent.Unit) resource {
	key := sharedChildKey{spec, len(ownUnits) > 0}
	if known, isKnown := sharedChildren.Load(key); isKnown {
		return known.(resource)
	}
	child := newIgnitionConfig(spec)
	child.addUnits(agent.SharedUnits())
	child.addLinks(slices.Concat(agent.SharedUnits(), ownUnits))
	encoded := child.encode()
	made := inlineResource(encoded)
	if spec == firstSpecWithHeaders {
		made = gzippedResource(agent.Gzip(encoded))
	}
	sharedChildren.Store(key, made)
	return made
}

func (c *ignitionConfig) addFiles(files []agent.File) {
	spec := c.Ignition.Version
	for _, f := range files {
		file := ignitionFile{ignitionNode: newNode(spec, f.Path), Mode: f.Mode}
		if f.Gzipped != nil && spec == firstSpecWithHeaders {
			file.Contents = gzippedResource(f.Gzipped)
		} else {
			file.Contents = inlineResource([]byte(f.Text))
		}
		c.Storage.Files = append(c.Storage.Files, file)
	}
}

func (c *ignitionConfig) addUnits(units []agent.Unit) {
	spec := c.Ignition.Version
	for _, u := range units {
		unit := ignitionUnit{Name: u.Name, Contents: u.Text}
		if spec == oldestSpec {
			unit.Enable = u.WantedBy != ""
		} else {
			unit.Enabled = u.WantedBy != ""
		}
		c.Systemd.Units = append(c.Systemd.Units, unit)
	}
}

// addLinks enables units. Ignition does that by a preset, which systemd ignores if /etc/machine-id exists. Spec 2.0
// has no links.
func (c *ignitionConfig) addLinks(units []agent.Unit) {
	spec := c.Ignition.Version
	for _, u := range units {
		if u.WantedBy != "" && spec != oldestSpec {
			node := newNode(spec, agent.UnitDir+u.WantedBy+".wants/"+u.Name)
			c.Storage.Links = append(c.Storage.Links, ignitionLink{node, agent.UnitDir + u.Name})
		}
	}
}

func (ignition) OpenBundle(bundle []byte) (Contents, error) {
	var outer, installer ignitionConfig
	err := json.Unmarshal(bundle, &outer)
	if err != nil || len(outer.children()) != 2 {
		return Contents{}, errNotBundle
	}
	config, hasConfig := outer.children()[0].inlineData()
	installerJSON, hasInstaller := outer.children()[1].inlineData()
	err = json.Unmarshal(installerJSON, &installer)
	if err != nil || !hasConfig || !hasInstaller {
		return Contents{}, errNotBundle
	}
	files := agent.Installed{}
	for _, f := range append(outer.Storage.Files, installer.Storage.Files...) {
		data, ok := f.Contents.inlineData()
		if !ok {
			return Contents{}, errNotBundle
		}
		files[f.Path] = data
	}
	for _, u := range append(outer.Systemd.Units, installer.Systemd.Units...) {
		files[agent.UnitDir+u.Name] = []byte(u.Contents)
	}
	return Contents{Config: config, Files: files}, nil
}

func (ignition) Copies() []Copy {
	return []Copy{{"/run/ignition.json", "the whole config, until the first reboot"}}
}
