//go:build e2e

package e2e

import (
	"os"
	"testing"
	"time"
)

const baseImage = "kindling-base"

// engineScript hides the computer's own /run, and with it any engine that is already there.
// Containerd and Docker would otherwise make folders in /opt and /etc.
const engineScript = `set -e
mount -t tmpfs tmpfs /run
cd "$1"
echo 'disabled_plugins = ["cri", "opt"]' >containerd.toml
echo "{\"deprecated-key-path\": \"$1/key.json\"}" >daemon.json
containerd --config containerd.toml --root "$1/containerd" --log-level warn &
trap 'kill $docker; wait $docker; kill 0' TERM
until [ -S /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.1; done
dockerd --config-file daemon.json --host "unix://$1/docker.sock" --data-root "$1/docker" \
	--containerd /run/containerd/containerd.sock \
	--storage-driver vfs --iptables=false --ip-masq=false --bip 172.30.0.1/24 --log-level warn &
docker=$!
wait $docker`

// imageScript stands in for Lambda's base image. The SAM CLI adds its emulator with sh, mv and chmod.
const imageScript = `set -e
mkdir -p "$1/bin" "$1/tmp"
cp "$2" "$1/bin/busybox"
for name in sh mv chmod; do ln -s busybox "$1/bin/$name"; done
tar -C "$1" -c . | docker import --change 'WORKDIR /var/task' - "$3"`

// startEngine starts Debian's Docker with one image, and returns the variables that select it. Its
// bridge lies inside the tests' network namespace.
func startEngine(t *testing.T) []string {
	t.Helper()
	dir, err := os.MkdirTemp("", "engine-") //nolint:usetesting // t.TempDir is too long for a socket
	check(t, err)
	t.Cleanup(func() { check(t, os.RemoveAll(dir)) })
	socket := dir + "/docker.sock"
	selected := []string{
		"DOCKER_HOST=unix://" + socket,
		"DOCKER_CONFIG=" + dir,
		"DOCKER_CONTEXT=",
		"DOCKER_TLS_VERIFY=",
		"DOCKER_CERT_PATH=",
	}
	path := "PATH=" + peer("docker/usr/bin") + ":" + peer("docker/usr/sbin") + ":/usr/sbin:/usr/bin:/sbin:/bin"
	env := append([]string{path}, selected...)

	cmd := program(env, "unshare", "--mount", "sh", "-c", engineScript, "sh", dir)
	engine, err := startServerOn("unix", socket, cmd)
	check(t, err)
	t.Cleanup(func() {
		engine.stop()
		if t.Failed() {
			t.Log("the engine's log:\n" + engine.log())
		}
	})
	importImage := program(env, "sh", "-c", imageScript, "sh", dir+"/image", peer("docker/bin/busybox"), baseImage)
	runWithin(t, 3*time.Minute, importImage).exits(t, 0)
	return selected
}
