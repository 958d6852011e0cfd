package provisioner_test

import (
	"strings"
	"testing"
	"time"

	"kindling/internal/agent"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	"kindling/internal/token"
)

func plainFleetMachine() agent.Settings {
	s := agent.Settings{
		Name: "workers-q7c2xk4mzt6bw3ha", ID: "9f3c1e7ab24d58600c7e91d3f5a8b642",
		Endpoint: "https://a1b2c3d4e5.execute-api.eu-central-1.amazonaws.com", StatusInterval: 15 * time.Minute,
	}
	key := token.Key{ID: "6b35f0a1c9d2", Secret: strings.Repeat("k", 64)}
	s.Secret = key.Sign(token.Claims{Kind: token.Checkin, Machine: s.Name, ID: s.ID})
	return s
}

// The config is never packed, so its contents do not matter.
func TestTheBundleOfASmallConfigStaysSmall(t *testing.T) {
	for kind, limit := range map[machine.ConfigKind]int{
		{Format: machine.Ignition, Spec: "3.1.0"}: 16_000,
		{Format: machine.Ignition, Spec: "3.0.0"}: 36_000,
		{Format: machine.CloudInit}:               23_000,
	} {
		config := provisioner.Config{Kind: kind, Data: make([]byte, 4000)}
		size := len(provisioner.For(kind.Format).RenderBundle(config, plainFleetMachine()))
		t.Log(kind, size)
		if size > limit {
			t.Errorf("the bundle for %v has %d bytes, and the limit is %d", kind, size, limit)
		}
	}
}

func BenchmarkRenderIgnitionBundle(b *testing.B) {
	config := provisioner.Config{Kind: machine.ConfigKind{Format: machine.Ignition, Spec: "3.1.0"}}
	settings := plainFleetMachine()
	for b.Loop() {
		provisioner.For(machine.Ignition).RenderBundle(config, settings)
	}
}
