//go:build e2e

package e2e

import (
	"flag"
	"fmt"
	"sync/atomic"
	"testing"
)

var (
	mimeSeeds     = flag.Uint64("mime-seeds", 12, "how many random MIME documents to boot")
	firstMIMESeed = flag.Uint64("first-mime-seed", 1, "the seed of the first random MIME document")
	sealMIME      = flag.Bool("seal-mime", false, "whether to seal the random MIME documents")
)

func TestDifferentialRandomMIME(t *testing.T) {
	t.Parallel()
	var booted, refused, traced atomic.Int64
	t.Cleanup(func() {
		t.Logf("of %d comparisons, %d ran some code and %d needed --no-check", booted.Load(), traced.Load(),
			refused.Load())
		// A document can run nothing, if its launch indexes leave no part. Most must run something.
		if booted.Load() >= 10 && traced.Load() < booted.Load()*3/4 {
			t.Error("too few of the documents ran any code")
		}
	})
	for i := range *mimeSeeds {
		seed := *firstMIMESeed + i
		for _, provisioner := range cloudInitPeers {
			t.Run(fmt.Sprintf("seed %d/%s", seed, provisioner), func(t *testing.T) {
				t.Parallel()
				tr := randomTrial(seed)
				tr.provisioner = provisioner
				t.Cleanup(func() { explainFailure(t, seed, tr) })
				s := startServe(t, t.TempDir())

				// A document that Kindling refuses is compared all the same.
				var flags []string
				if refusal := s.refusalOf(tr.config); refusal != "" {
					t.Log("refused:", refusal)
					refused.Add(1)
					flags = []string{"--no-check"}
				}
				if *sealMIME {
					flags = append(flags, "--seal", "all", "--approve")
					s.approveEveryMachine()
				}
				pointer := s.pointerTo(tr.config, *sealMIME || seed%4 == 0, flags...)
				direct := tr.expectSameBoots(t, pointer)
				booted.Add(1)
				if direct[0][traceFile] != "" {
					traced.Add(1)
				}
				s.expectAllRegistered()
			})
		}
	}
}

func explainFailure(t *testing.T, seed uint64, tr trial) {
	if t.Failed() {
		t.Logf("the metadata:\n%s\nthe document:\n%s", tr.metaData, tr.config)
		t.Logf("seed %d failed; to repeat it: scripts/e2e.sh -run TestDifferentialRandomMIME "+
			"-first-mime-seed %d -mime-seeds 1", seed, seed)
	}
}

// refusalOf returns why Kindling refuses the config, or nothing if it accepts it.
func (o operator) refusalOf(config string) string {
	o.t.Helper()
	r := o.kindling("check", tempFile(o.t, config))
	if r.code == 0 {
		return ""
	}
	return r.output()
}

// A check needs no boot, so this test can afford enough documents to measure a rate.
func TestDifferentialDocumentsAreRarelyRefused(t *testing.T) {
	t.Parallel()
	const documents = 200
	refused := 0
	for seed := range uint64(documents) {
		refusal := operator{t: t}.refusalOf(randomTrial(seed).config)
		if refusal != "" {
			t.Logf("seed %d: %s", seed, refusal)
			refused++
		}
	}
	t.Logf("Kindling refuses %d of %d documents", refused, documents)
	if refused > documents/20 {
		t.Error("that is more than one in twenty")
	}
}
