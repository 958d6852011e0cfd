#!/usr/bin/env bash
# Runs the end-to-end tests in a network namespace that has only loopback.
# Usage: scripts/e2e.sh [GO TEST FLAGS...]
# KINDLING_SAMPLES may name a folder of Ignition configs to use instead of test/e2e/testdata.
set -euo pipefail

cd "$(dirname "$0")/.."
scripts/peers.sh ignition cloud-init cloud-init-25 systemd moto versitygw rie tofu sam docker tpm
# A host mounts the peers read-only, so without this every stage of every boot would compile cloud-init again.
/usr/bin/python3 -m compileall -q .peers/{cloud-init,cloud-init-25}/usr/lib/python3
# This fetches the modules that the tests need, while there is still a network.
go list -deps -test -tags e2e,lambda.norpc ./cmd/... ./functions/... ./test/e2e/... >/dev/null
# A toolchain that Go downloaded for this module cannot be verified again offline.
PATH=$(go env GOROOT)/bin:$PATH:/usr/sbin:/sbin

for name in $(compgen -e); do
	case ${name^^} in
	KINDLING_SAMPLES) ;;
	AWS_* | KINDLING_* | *_PROXY) unset "$name" ;;
	esac
done
export AWS_ACCESS_KEY_ID=dummy AWS_SECRET_ACCESS_KEY=dummy AWS_EC2_METADATA_DISABLED=true \
	AWS_CONFIG_FILE=/dev/null AWS_SHARED_CREDENTIALS_FILE=/dev/null SAM_CLI_TELEMETRY=0 GOPROXY=off

# The PID namespace ends every peer with the tests, even if they crash.
namespaces=(--net --mount --pid --fork --kill-child --mount-proc)
[[ $(id -u) == 0 ]] || namespaces+=(--map-root-user)
# Bash stays as process 1, which reaps orphans.
exec unshare "${namespaces[@]}" bash -c \
	'ip link set lo up && go test -tags e2e -count=1 -timeout 40m ./test/e2e/... "$@"; exit' e2e "$@"
