//go:build mutants

package simulation

import (
	"fmt"
	"os/exec"
	"regexp"
	"testing"
)

// mutantSchedules is how long a mutant may survive. A run ends at its first failure.
const mutantSchedules = 50_000

var brokenInvariant = regexp.MustCompile(`seed \d+: invariant broken: .*`)

func TestMutants(t *testing.T) {
	anchors := findAnchors(t)
	for _, m := range mutants {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			overlay, _ := writeOverlay(t, anchors, m)
			run := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-vet=off", "-count=1",
				"-timeout=30m", ".", "-run=^TestSchedules$", fmt.Sprint("-schedules=", mutantSchedules))
			out, err := run.CombinedOutput()
			verdict := brokenInvariant.Find(out)
			switch {
			case err == nil:
				t.Errorf("the mutant survived %d schedules", mutantSchedules)
			case verdict == nil:
				t.Errorf("the mutant failed, but on no invariant: %v\n%s", err, out)
			default:
				t.Logf("%s", verdict)
			}
		})
	}
}
