//go:build vm

package vm

import (
	"fmt"
	"os/exec"
	"strings"
)

// system is an image, and the provisioner with which it boots.
type system struct {
	name     string
	image    string // a folder that scripts/vm-peers.sh built
	ignition bool
}

var (
	cloudInit12 = system{name: "cloud-init-debian-12", image: "debian-12"}
	cloudInit13 = system{name: "cloud-init-debian-13", image: "debian-13"}
	ignition    = system{name: "ignition", image: "debian-12", ignition: true}
)

var systems = []system{cloudInit12, cloudInit13, ignition}

func (s system) file(name string) string { return peer("vm/" + s.image + "/" + name) }

// hostAddress is where a guest finds the loopback interface of the tests' network namespace.
const hostAddress = "10.0.2.2"

// qemuPeerProgram runs a program that `scripts/peers.sh qemu` unpacked, with the libraries that came with it.
func qemuPeerProgram(name string, args ...string) *exec.Cmd {
	libraries := peer("qemu/usr/lib/x86_64-linux-gnu")
	env := []string{"LD_LIBRARY_PATH=" + libraries, "QEMU_MODULE_DIR=" + libraries + "/qemu"}
	return program(env, peer("qemu/usr/"+name), args...)
}

// qemuCommand makes the command for the guest's next boot. QEMU exits when the guest reboots or powers off.
func (g *guest) qemuCommand(consolePath string) *exec.Cmd {
	g.t.Helper()
	args := []string{
		"-L", peer("qemu/usr/share/qemu"), "-L", peer("qemu/usr/share/seabios"),
		"-accel", "tcg", "-m", "768", "-nodefaults", "-display", "none", "-no-reboot",
		"-uuid", g.uuid,
		"-kernel", g.system.file("kernel"),
		"-append", strings.Join(g.kernelCommandLine(), " "),
		// The first serial port is the console, and the second is the image's test shell.
		"-serial", "file:" + consolePath,
		"-serial", "stdio",
		"-device", "virtio-rng-pci",
		"-netdev", "user,id=net,ipv6=off",
		"-device", "virtio-net-pci,netdev=net,romfile=",
		// The host's cache stands for the disk. Killing QEMU still loses what is only in the guest's cache.
		"-drive", "if=virtio,format=raw,cache=unsafe,file=" + g.disk.path,
	}
	if g.system.ignition {
		args = append(args, "-initrd", g.system.file("initramfs-ignition"),
			"-fw_cfg", "name=opt/com.coreos/config,file="+tempFile(g.t, g.userData))
	} else {
		args = append(args, "-initrd", g.system.file("initramfs-busybox"),
			"-drive", "if=virtio,driver=vvfat,label=CIDATA,readonly=on,dir="+g.writeSeed())
	}
	if g.tpm != "" {
		args = append(args, g.tpm.attach(g.t)...)
	}
	return qemuPeerProgram("bin/qemu-system-x86_64", args...)
}

func (g *guest) kernelCommandLine() []string {
	line := []string{
		"root=/dev/vda", "rw", "console=ttyS0", "quiet", "systemd.show_status=error", "panic=-1",
		// Without this, a kernel that is starved of processor time may panic as it starts.
		"no_timer_check",
		// With random addresses, QEMU would translate the same libraries again for every process.
		"norandmaps",
		"mitigations=off", "cryptomgr.notests", "init_on_alloc=0", "audit=0", "tsc=reliable",
	}
	if g.system.ignition {
		line = append(line, "ignition.platform.id=qemu", "cloud-init=disabled")
		if !g.everPrinted(ignitionIsDone) {
			line = append(line, "ignition.firstboot", "rd.neednet=1", "ip=dhcp")
		}
	}
	return append(line, g.kernelArguments...)
}

// writeSeed makes the folder from which cloud-init's NoCloud datasource reads at every boot.
func (g *guest) writeSeed() string {
	g.t.Helper()
	dir := g.t.TempDir()
	metadata := fmt.Sprintf("instance-id: %s\nlocal-hostname: guest\n", g.instanceID)
	if g.sshKey != "" {
		metadata += fmt.Sprintf("public-keys: [%q]\n", g.sshKey)
	}
	writeFile(g.t, dir+"/meta-data", metadata)
	writeFile(g.t, dir+"/user-data", g.userData)
	return dir
}
