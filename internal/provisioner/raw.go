package provisioner

import (
	"strings"

	"kindling/internal/agent"
	"kindling/internal/machine"
)

// raw is for a client that Kindling knows nothing of. Its pointer is a URL, and its bundle is the
// config alone.
type raw struct{}

func (raw) RenderPointer(p Pointer) string { return p.URL() + "\n" }

func (raw) ParsePointer(text []byte) (Pointer, bool) {
	words := strings.Fields(string(text))
	if len(words) != 1 {
		return Pointer{}, false
	}
	p, ok := parseBootURL(words[0])
	return p, ok && p.Token != ""
}

func (raw) PointerCarriesNetwork(machine.ConfigKind) bool { return false }

func (raw) RenderBundle(config Config, _ agent.Settings) []byte { return config.Data }

func (raw) OpenBundle(bundle []byte) (Contents, error) { return Contents{Config: bundle}, nil }

func (raw) Copies() []Copy {
	return []Copy{{"wherever the client keeps it", "the whole config"}}
}
