package machine_test

import (
	"reflect"
	"strings"
	"testing"

	"kindling/internal/machine"
	"kindling/internal/refusal"
	"kindling/internal/testkit"
)

const proxy = "http://user:pass@proxy.example:3128"

func network(t *testing.T) machine.Network {
	return machine.Network{
		Proxy:   "https://proxy.example:3128",
		NoProxy: []string{".example", "10.0.0.0/8", "[::1]"},
		CA:      testkit.Certificate(t),
	}
}

func TestNormalizeKeepsOnlyCertificates(t *testing.T) {
	messy, want := network(t), network(t)
	messy.CA = strings.ReplaceAll("subject=CN=root\n"+want.CA+"\n", "\n", "\r\n")
	if got, err := messy.Normalize(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestNormalizeRefusals(t *testing.T) {
	ca := testkit.Certificate(t)
	for _, c := range []struct {
		says    string
		network machine.Network
	}{
		{"`proxy` must", machine.Network{Proxy: "proxy.example:3128"}},
		{"`proxy` must", machine.Network{Proxy: "socks5://proxy.example"}},
		{"`proxy` must", machine.Network{Proxy: proxy + "/path"}},
		{"`proxy` must", machine.Network{Proxy: "http://a'b@proxy.example"}},
		{"`proxy` must", machine.Network{Proxy: "http://" + strings.Repeat("a", 512)}},
		{"without `proxy`", machine.Network{NoProxy: []string{"a"}}},
		{"entry 2", machine.Network{Proxy: proxy, NoProxy: []string{"a", "b c"}}},
		{"entry 1", machine.Network{Proxy: proxy, NoProxy: []string{""}}},
		{"65 entries", machine.Network{Proxy: proxy, NoProxy: make([]string, 65)}},
		{"whole PEM", machine.Network{CA: "text"}},
		{"whole PEM", machine.Network{CA: ca + ca[:100]}},
		{"block 2", machine.Network{CA: ca + strings.ReplaceAll(ca, "CERTIFICATE", "PRIVATE KEY")}},
		{"damaged", machine.Network{CA: "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"}},
		{"the limit", machine.Network{CA: strings.Repeat(ca, 300)}},
	} {
		_, err := c.network.Normalize()
		if !refusal.Is(err) || !strings.Contains(err.Error(), c.says) || strings.Contains(err.Error(), "user:pass") {
			t.Errorf("got %v; want %q", err, c.says)
		}
	}
}

func TestNormalizeEndpoint(t *testing.T) {
	for input, want := range map[string]string{
		"https://a.example/b/": "https://a.example/b",
		"http://[::1]:80":      "http://[::1]:80",
		// These are refused.
		"a.example":            "",
		"https://u@a.example":  "",
		"https://a.example?b":  "",
		"https://a.example#b":  "",
		"https://a.example/$b": "",
	} {
		if got, err := machine.NormalizeEndpoint(input); got != want || (err != nil) != (want == "") {
			t.Errorf("%s: got %q, %v", input, got, err)
		}
	}
}
