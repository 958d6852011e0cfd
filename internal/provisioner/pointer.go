package provisioner

import (
	"encoding/json"
	"errors"
	"net/url"
	"strings"

	"kindling/internal/refusal"
)

// MaxPointer is EC2's limit on user data.
const MaxPointer = 16384

// BootPath is the route that every pointer names.
const BootPath = "/v1/boot"

const includeOnce = "#include-once"

// Pointer is what goes into user data.
type Pointer struct {
	Kind     Kind
	Endpoint string
	Token    string
	Hash     string // of the bundle, where the format can pin one
	Network  Network
}

// CarriesNetwork reports whether a pointer for this kind of config can name a proxy and a CA.
func (k Kind) CarriesNetwork() bool { return k.Format == Ignition && wrapperSpec(k.Spec) == headerSpec }

// URL is the address to fetch, for a client that cannot send a header.
func (p Pointer) URL() string { return p.Endpoint + BootPath + "?token=" + p.Token }

// Render writes the pointer. Its output for a given input is frozen: a repeated create must give
// the same bytes after an upgrade, or it would replace every instance whose user data it is.
func (p Pointer) Render() (string, error) {
	text := p.URL() + "\n"
	switch p.Kind.Format {
	case Ignition:
		text = string(p.ignition().encode())
	case CloudInit:
		// Several clouds hand over user data at every boot, when the token is long spent.
		text = includeOnce + "\n" + text
	}
	if len(text) > MaxPointer {
		return "", refusal.New(refusal.TooLarge, "the pointer would be %d bytes and user data holds %d: "+
			"give --ca-file only the certificates that this service and its bucket need", len(text), MaxPointer)
	}
	return text, nil
}

func (p Pointer) ignition() ignitionConfig {
	child := resource{Source: p.URL()}
	child.Verification.Hash = p.Hash
	if !p.Kind.CarriesNetwork() {
		return wrap(wrapperSpec(p.Kind.Spec), child)
	}
	// Ignition logs URLs but not headers.
	child.Source, child.Headers = p.Endpoint+BootPath, []header{{"Authorization", "Bearer " + p.Token}}
	c := wrap(headerSpec, child)
	c.useProxy(p.Network)
	if p.Network.CA != "" {
		c.Ignition.Security.TLS.CAs = []resource{inline([]byte(p.Network.CA))}
	}
	return c
}

// ErrNotPointer is the error of ParsePointer.
var ErrNotPointer = errors.New("not a Kindling pointer")

// ParsePointer is the inverse of Render. It allows for other white space.
func ParsePointer(text []byte) (Pointer, error) {
	if len(text) > 2*MaxPointer {
		return Pointer{}, ErrNotPointer
	}
	var c ignitionConfig
	words := strings.Fields(string(text))
	switch {
	case json.Unmarshal(text, &c) == nil:
		return c.pointer()
	case len(words) == 2 && words[0] == includeOnce:
		return Pointer{Kind: Kind{Format: CloudInit}}.at(words[1])
	case len(words) == 1:
		return Pointer{Kind: Kind{Format: Raw}}.at(words[0])
	default:
		return Pointer{}, ErrNotPointer
	}
}

func (c ignitionConfig) pointer() (Pointer, error) {
	if len(c.children()) != 1 {
		return Pointer{}, ErrNotPointer
	}
	child := c.children()[0]
	p := Pointer{
		Kind:    Kind{Format: Ignition, Spec: c.Ignition.Version},
		Hash:    child.Verification.Hash,
		Network: Network{Proxy: c.Ignition.Proxy.HTTPS, NoProxy: c.Ignition.Proxy.NoProxy},
	}
	for _, h := range child.Headers {
		if h.Name == "Authorization" {
			p.Token = strings.TrimPrefix(h.Value, "Bearer ")
		}
	}
	for _, ca := range c.Ignition.Security.TLS.CAs {
		data, err := ca.data()
		if err != nil {
			return Pointer{}, ErrNotPointer
		}
		p.Network.CA += string(data)
	}
	return p.at(child.Source)
}

// at takes the endpoint, and the token if it is there, from a boot URL.
func (p Pointer) at(address string) (Pointer, error) {
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || !strings.HasSuffix(u.Path, BootPath) {
		return Pointer{}, ErrNotPointer
	}
	p.Endpoint = u.Scheme + "://" + u.Host + strings.TrimSuffix(u.EscapedPath(), BootPath)
	if p.Token == "" {
		p.Token = u.Query().Get("token")
	}
	if p.Token == "" {
		return Pointer{}, ErrNotPointer
	}
	return p, nil
}
