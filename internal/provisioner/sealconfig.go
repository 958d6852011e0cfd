package provisioner

import (
	"encoding/json"
	"slices"
)

// sealingView has the fields of an Ignition config that decide what can be sealed and what stays readable.
type sealingView struct {
	Ignition struct {
		Version string
		Config  struct {
			Append, Merge []entryResource
			Replace       entryResource
		}
		Proxy    struct{ HTTPProxy, HTTPSProxy string }
		Security struct {
			TLS struct{ CertificateAuthorities []entryResource }
		}
	}
	Storage struct {
		Files []fileEntry
		Links []struct {
			Path, Target string
			Hard         bool
		}
		Filesystems []struct{ Path string }
		Luks        []struct {
			Name    string
			KeyFile entryResource
		}
	}
	Systemd, Networkd struct{ Units []unitEntry }
	Passwd            struct{ Users, Groups []accountEntry }
	KernelArguments   struct{ ShouldExist []string }
}

type unitEntry struct {
	Name, Contents string
	Dropins        []struct{ Name, Contents string }
}

type accountEntry struct{ Name, PasswordHash string }

// maxChildDepth bounds how deep inline children are followed.
const maxChildDepth = 10

func (c *sealingView) children() []entryResource {
	return slices.Concat(c.Ignition.Config.Append, c.Ignition.Config.Merge)
}

// inlineDescendants returns the configs that this one merges from data URLs, at any depth. It passes over what it
// cannot read, and stops at maxInlineBytes.
func (c *sealingView) inlineDescendants() []*sealingView {
	var found []*sealingView
	finder := unitFinder{bytesLeft: maxInlineBytes}
	parents := []*sealingView{c}
	for range maxChildDepth {
		known := len(found)
		for _, parent := range parents {
			for _, resource := range parent.children() {
				child := new(sealingView)
				err := json.Unmarshal(finder.unpack(userResource{resource.source(), resource.Compression}), child)
				if err == nil {
					found = append(found, child)
				}
			}
		}
		parents = found[known:]
	}
	return found
}
