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
	Contains(t, sample, "6. trust", "7. seal", "8. node", "9. pod", "10. refuse")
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

func TestTheDemosNodeGetsTheSealedConfigAndItsPodDoesNot(t *testing.T) {
	t.Parallel()
	got := runJSON[struct {
		SealedFleet struct{ Node, Pod api.Machine }
	}](&shell{t: t}, "demo").SealedFleet
	if got.Node.Sealed.State != api.FilesDelivered || !strings.HasSuffix(got.Node.InstanceID, ":node-1") {
		t.Errorf("the node is %+v", got.Node)
	}
	refusal := got.Pod.Timeline[len(got.Pod.Timeline)-1]
	if got.Pod.Sealed.State != api.FilesOwed || got.Pod.State != api.StateBooting || refusal.Type != api.EventConflict {
		t.Errorf("the pod is %+v", got.Pod)
	}
	Contains(t, refusal.Detail, got.Node.InstanceID, got.Node.Name)
}
