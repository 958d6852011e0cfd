#!/usr/bin/env bash
# Runs the tests on virtual machines, in a network namespace that has only loopback. It needs root.
# Usage: scripts/vm.sh [GO TEST FLAGS...]
set -euo pipefail

cd "$(dirname "$0")/.."
scripts/vm-peers.sh images
# This fetches the modules that the tests need, while there is still a network.
go list -deps -test -tags vm ./cmd/... ./test/vm/... >/dev/null
# A toolchain that Go downloaded for this module cannot be verified again offline.
PATH=$(go env GOROOT)/bin:$PATH:/usr/sbin:/sbin
export GOPROXY=off

# The PID namespace ends every guest with the tests, even if they crash. Bash stays as process 1, which reaps orphans.
exec unshare --net --mount --pid --fork --kill-child --mount-proc bash -c \
	'ip link set lo up && go test -C test/vm -tags vm -count=1 -parallel 2 -timeout 40m -v "$@"; exit' vm "$@"
