#!/usr/bin/env bash
# Builds what the tests on virtual machines and the benchmarks need into .peers/vm/, unless it is up to date.
# The images need root.
# Usage: scripts/vm-peers.sh images|release|matchbox...
set -euo pipefail

cd "$(dirname "$0")/.."
built=.peers/vm
mkdir -p "$built"

# The release whose pointers and agents must keep working, and against which the benchmark measures.
readonly RELEASE=93ebb5d
# Another server of first-boot configs, against which the benchmark measures too.
readonly MATCHBOX=github.com/poseidon/matchbox@v0.11.0

# once NAME INPUTS COMMAND... runs COMMAND unless it last succeeded with the same arguments and inputs.
once() {
	local stamp=$built/$1.stamp wanted="${*:2}"
	shift 2
	if [[ -f $stamp && $(<"$stamp") == "$wanted" ]]; then
		return
	fi
	echo "vm-peers: $*" >&2
	rm -f "$stamp"
	"$@"
	echo "$wanted" >"$stamp"
}

# digest PATH... prints one hash of the files' names and contents.
digest() {
	find "$@" -type f -print0 | LC_ALL=C sort -z | xargs -0 sha256sum | sha256sum
}

# build_image VERSION SUITE PACKAGE... takes two steps, so that a change to the second installs no package again.
build_image() {
	local root=root-$1 image=debian-$1
	shift
	once "$root" "$(digest scripts/vm-root.sh)" scripts/vm-root.sh "$built/$root" "$@"
	once "$image" "$(digest scripts/vm-image.sh test/vm/image "$built/$root.stamp")" \
		scripts/vm-image.sh "$built/$root" "$built/$image"
}

build_images() {
	local debian_12 debian_13 result=0
	scripts/peers.sh qemu tpm
	build_image 12 bookworm ignition dracut dracut-network &
	debian_12=$!
	# The kernel's package insists on some maker of an initramfs, and tiny-initramfs is the smallest.
	build_image 13 trixie tiny-initramfs tpm2-tools &
	debian_13=$!
	wait "$debian_12" || result=$?
	wait "$debian_13" || result=$?
	return "$result"
}

# build_release COMMIT needs a clone with that commit in its history.
build_release() {
	local source=$built/release-source
	rm -rf "$source"
	mkdir "$source"
	git archive "$1" | tar -x -C "$source"
	CGO_ENABLED=0 go build -C "$source" -buildvcs=false -o "$PWD/$built/release/" ./cmd/kindling
	rm -rf "$source"
}

build_matchbox() {
	go mod download "$1"
	CGO_ENABLED=0 go build -C "$(go env GOMODCACHE)/$1" -o "$PWD/$built/" ./cmd/matchbox
}

for name in "$@"; do
	case $name in
	images) build_images ;;
	release) once release '' build_release "$RELEASE" ;;
	matchbox) once matchbox '' build_matchbox "$MATCHBOX" ;;
	*)
		echo "vm-peers: give images, release or matchbox, not $name" >&2
		exit 2
		;;
	esac
done
