#!/usr/bin/env bash
# Makes a guest's disk, kernel and initramfs from a folder that scripts/vm-root.sh filled. It needs root.
# If Ignition is installed there, it also makes an initramfs that runs Ignition.
# Usage: scripts/vm-image.sh ROOT OUTPUT
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
output=$2
root=$output/root
PATH=$PATH:/usr/sbin:/sbin

configure() {
	cp -r --remove-destination "$project/test/vm/image/root/." "$root"
	# The host's files would otherwise name its resolver and mirror. An empty machine ID is what Debian's images have.
	rm -f "$root"/etc/{resolv.conf,hostname,machine-id,apt/sources.list} "$root/var/lib/dbus/machine-id"
	touch "$root/etc/machine-id"
	chroot "$root" systemctl --quiet enable systemd-networkd.service systemd-networkd-wait-online.service \
		test-shell.service test-boot-ended.service ignition-firstboot-complete.service
	# These would ask questions, take over the console, or only cost time.
	chroot "$root" systemctl --quiet mask systemd-firstboot.service systemd-network-generator.service \
		getty.target serial-getty@ttyS0.service ldconfig.service systemd-journal-catalog-update.service \
		systemd-hwdb-update.service e2scrub_reap.service \
		apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer
}

make_busybox_initramfs() {
	local dir=$output/initramfs number=10 module
	mkdir -p "$dir"/{dev,modules,root}
	cp "$root/bin/busybox" "$dir/busybox"
	cp "$project/test/vm/image/init.sh" "$dir/init"
	chroot "$root" modprobe --set-version "$kernel_version" --show-depends --all virtio_pci virtio_blk ext4 |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' >"$output/modules"
	# The numbers keep the order in which the modules must be loaded.
	while read -r module; do
		cp "$root$module" "$dir/modules/$number-${module##*/}"
		number=$((number + 1))
	done <"$output/modules"
	(cd "$dir" && find . | ./busybox cpio -o -H newc) >"$output/initramfs-busybox"
	rm -r "$dir" "$output/modules"
}

make_ignition_initramfs() {
	# Ignition calls setfiles to restore SELinux labels, and this guest has none.
	cp "$root/bin/true" "$root/usr/sbin/setfiles"
	# shellcheck disable=SC2016 # The inner shell expands its own arguments.
	unshare --mount sh -ec 'mount -t proc proc "$1/proc"; mount --rbind /dev "$1/dev"; exec chroot "$@"' sh "$root" \
		dracut --quiet --no-hostonly --no-compress --nostrip --no-early-microcode \
		--modules 'base bash systemd systemd-initrd dracut-systemd kernel-modules rootfs-block network-legacy ignition' \
		--drivers 'virtio_pci virtio_blk virtio_net virtio_rng qemu_fw_cfg ext4' \
		/initramfs-ignition "$kernel_version"
	mv "$root/initramfs-ignition" "$output/"
	rm "$root/usr/sbin/setfiles"
}

rm -rf --one-file-system "$output"
mkdir -p "$output"
# Hard links make the copy quick. No step may therefore change a file in place.
cp -al "$1" "$root"
kernel_version=$(ls "$root/lib/modules")

configure
make_busybox_initramfs
if [[ -d $root/usr/lib/dracut/modules.d/30ignition ]]; then
	make_ignition_initramfs
fi
mv "$root/boot/vmlinuz-$kernel_version" "$output/kernel"
# Every guest gets a copy of the disk, so it should be small.
rm -rf "$root/usr/lib/dracut" "$root/usr/bin/ignition-validate"
mkfs.ext4 -q -L root -E lazy_itable_init=0 -d "$root" "$output/disk" 1G
rm -rf --one-file-system "$root"
