//go:build bench

package bench

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"kindling/api"
	"kindling/internal/agent"
	"kindling/internal/machine"
	"kindling/internal/provisioner"
	. "kindling/internal/testkit"
)

const smallConfigSize, bundleSizeTarget = 4000, 16_000

// measureBundleSize has a floor for each kind of bundle: its contents in base64, with no JSON, MIME or installer
// around them. Where the machine can unpack them, all but the config are in one gzip stream.
func measureBundleSize(t *testing.T) {
	ignition := ignitionOfSize(smallConfigSize)
	size, files := storeBundle(t, machine.Ignition, ignition)
	checkBundleSize(t, "Ignition 3.3", size, agent.Gzip(files))

	size, files = storeBundle(t, machine.CloudInit, cloudConfigOfSize(smallConfigSize))
	handler := Must(os.ReadFile(Path("internal/provisioner/handler.py")))(t)
	checkBundleSize(t, "cloud-init", size, agent.Gzip(append(files, handler...)))

	size, files = storeBundle(t, machine.Ignition, bytes.Replace(ignition, []byte("3.3.0"), []byte("3.0.0"), 1))
	checkBundleSize(t, "Ignition 3.0", size, files)
}

// storeBundle returns the size of the config's bundle, and the text of the agent's files and units in it.
func storeBundle(t *testing.T, format string, config []byte) (size int, files []byte) {
	w := New(t)
	w.Create("web-1", api.CreateMachineRequest{Config: config})
	bundle := Must(w.Folder.Objects.Get(t.Context(), w.Objects("machines/")[0]))(t)
	contents := Must(provisioner.For(format).OpenBundle(bundle))(t)
	for _, path := range slices.Sorted(maps.Keys(contents.Files)) {
		files = append(files, contents.Files[path]...)
	}
	return len(bundle), files
}

func checkBundleSize(t *testing.T, kind string, size int, packed []byte) {
	floor := base64.StdEncoding.EncodedLen(smallConfigSize) + base64.StdEncoding.EncodedLen(len(packed))
	checkTarget(t, "bundle of a 4,000-byte config, "+kind,
		fmt.Sprint(size, " bytes"), fmt.Sprint(bundleSizeTarget, " bytes"), size <= bundleSizeTarget)
	addRow("  its floor", "%d bytes", floor)
}
