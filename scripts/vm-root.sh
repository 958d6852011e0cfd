#!/usr/bin/env bash
# Installs Debian into a folder, from which scripts/vm-image.sh makes a disk. It needs root.
# Usage: scripts/vm-root.sh DIR SUITE PACKAGE...
set -euo pipefail

scripts=$(cd "$(dirname "$0")" && pwd)
tools=$scripts/../.peers/qemu
root=$1
suite=$2
shift 2

packages=(systemd systemd-sysv udev dbus kmod iproute2 curl e2fsprogs openssh-client busybox-static
	linux-image-cloud-amd64 cloud-init "$@")
options=(--variant=apt --include="${packages[*]}" --dpkgopt=force-unsafe-io
	--aptopt='APT::Sandbox::User "root"' --aptopt='Acquire::Retries "3"')
for unused in doc info locale man; do
	options+=(--dpkgopt="path-exclude=/usr/share/$unused/*")
done
# Some packages make links in these folders.
options+=(--dpkgopt='path-include=/usr/share/man/man[1-9]')

mirror=$("$scripts/debian-mirror.sh")
rm -rf --one-file-system "$root"
# INITRD=No stops the kernel's package from making an initramfs that nothing would boot.
# The mount namespace ensures that an interrupted run leaves nothing mounted in the folder.
INITRD=No PATH=$tools/usr/bin:$PATH:/usr/sbin:/sbin \
	unshare --mount mmdebstrap "${options[@]}" "$suite" "$root" "$mirror"
