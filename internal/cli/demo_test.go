package cli_test

import (
	"strings"
	"testing"

	"kindling/api"
	. "kindling/internal/testkit"
)

func TestDemo(t *testing.T) {
	t.Parallel()
	s := &shell{t: t}
	sample := s.run(0, "demo").stdout
	Contains(t, sample, "1. create", "2. fetch", "3. check in", "4. purge", "5. replay", "replay-refused")
	own := s.run(0, "demo --config", tempFile(t, CloudInit)).stdout
	if !strings.Contains(own, "#include-once") || strings.Contains(own, Marker) {
		t.Errorf("with a config of one's own:\n%s", own)
	}
	raw := runJSON[struct{ Machine api.Machine }](s.pipe("anything"), "demo --config - --format raw")
	if raw.Machine.PurgedAt == nil {
		t.Errorf("got %+v", raw)
	}
	Contains(t, s.pipe("variant: fcos\n").run(1, "demo --config -").stderr, "Butane")
}
