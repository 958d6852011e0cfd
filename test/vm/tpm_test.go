//go:build vm

package vm

import (
	"os"
	"strings"
	"testing"
)

// softwareTPM is the folder with the state of one TPM, which lasts across a guest's boots.
type softwareTPM string

// start runs swtpm until the test ends, or until QEMU lets go of it.
func (tpm softwareTPM) start(t *testing.T, args ...string) *process {
	t.Helper()
	libraries := peer("tpm/usr/lib/x86_64-linux-gnu")
	args = append([]string{"socket", "--tpm2", "--tpmstate", "dir=.", "--ctrl", "type=unixio,path=tpm.ctrl"}, args...)
	cmd := program([]string{"LD_LIBRARY_PATH=" + libraries + ":" + libraries + "/swtpm"},
		peer("tpm/usr/bin/swtpm"), args...)
	cmd.Dir = string(tpm)
	check(t, os.RemoveAll(tpm.controlSocket()))
	swtpm := startProcess(t, cmd)
	t.Cleanup(swtpm.kill)
	eventually(t, "swtpm to listen", often, func() bool {
		if swtpm.hasEnded() {
			t.Fatal("swtpm ended")
		}
		_, err := os.Stat(tpm.controlSocket())
		return err == nil
	})
	return swtpm
}

func (tpm softwareTPM) controlSocket() string { return string(tpm) + "/tpm.ctrl" }

// newTPM makes a TPM, and returns it with the hash of its endorsement key, as a maker would list it.
func newTPM(t *testing.T) (tpm softwareTPM, ekHash string) {
	t.Helper()
	dir, err := os.MkdirTemp("", "tpm") //nolint:usetesting // A test's name can make a socket's path too long.
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	tpm = softwareTPM(dir)
	swtpm := tpm.start(t, "--server", "type=unixio,path=tpm", "--flags", "not-need-init,startup-clear")
	defer swtpm.kill()

	env := []string{"LD_LIBRARY_PATH=" + peer("tpm/usr/lib/x86_64-linux-gnu"), "TPM2TOOLS_TCTI=swtpm:path=tpm"}
	const script = `"$0"/tpm2_createek -G rsa -c ek.ctx -f der -u ek.der && "$0"/tpm2_shutdown -c && sha256sum ek.der`
	cmd := program(env, "sh", "-c", script, peer("tpm/usr/bin"))
	cmd.Dir = dir
	ekHash, _, _ = strings.Cut(run(t, cmd).succeeded(t), " ")
	return tpm, ekHash
}

// attach starts the TPM for one boot, and returns QEMU's arguments for it.
func (tpm softwareTPM) attach(t *testing.T) []string {
	t.Helper()
	tpm.start(t, "--terminate")
	return []string{
		"-chardev", "socket,id=swtpm,path=" + tpm.controlSocket(),
		"-tpmdev", "emulator,id=tpm,chardev=swtpm",
		"-device", "tpm-tis,tpmdev=tpm",
	}
}
