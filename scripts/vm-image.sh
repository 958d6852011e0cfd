#!/usr/bin/env bash
# Makes a guest's disk, kernel and initramfs from a folder that scripts/vm-root.sh filled. It needs root.
# If Ignition is installed there, it also makes an initramfs that runs Ignition.
# Usage: scripts/vm-image.sh ROOT OUTPUT
set -euo pipefail

project=$(cd "$(dirname "$0")/.." && pwd)
output=$(realpath "$2")
root=$output/root
PATH=$PATH:/usr/sbin:/sbin

# in_root COMMAND... runs the command in the root, with mounts that end with it.
in_root() {
	# shellcheck disable=SC2016 # The inner shell expands its own arguments.
	local enter='mount -t proc proc "$1/proc"; mount -R /dev "$1/dev"; mount -R /sys "$1/sys"; exec chroot "$@"'
	unshare --mount sh -ec "$enter" sh "$root" "$@"
}

configure() {
	cp -r --remove-destination "$project/test/vm/image/root/." "$root"
	# The host's files would otherwise name its resolver and mirror. An empty machine ID is what Debian's images have.
	rm -f "$root"/etc/{resolv.conf,hostname,machine-id,apt/sources.list} "$root/var/lib/dbus/machine-id"
	touch "$root/etc/machine-id"
	# These tell systemd that its caches and system users are up to date.
	touch "$root"/{etc,var}/.updated
	in_root systemctl --root=/ --quiet enable systemd-networkd.service systemd-networkd-wait-online.service \
		test-shell.service test-boot-ended.service ignition-firstboot-complete.service
	# These would ask questions, take over the console, or only cost time.
	in_root systemctl --root=/ --quiet mask systemd-firstboot.service systemd-network-generator.service \
		getty.target serial-getty@ttyS0.service ldconfig.service systemd-journal-catalog-update.service \
		systemd-udev-load-credentials.service systemd-update-utmp{,-runlevel}.service \
		systemd-hwdb-update.service e2scrub_reap.service systemd-binfmt.service modprobe@.service \
		dev-hugepages.mount dev-mqueue.mount sys-fs-fuse-connections.mount sys-kernel-{config,debug,tracing}.mount \
		apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer e2scrub_all.timer fstrim.timer
}

make_busybox_initramfs() {
	local dir=$output/initramfs number=10 module
	mkdir -p "$dir"/{dev,modules,root}
	cp "$root/bin/busybox" "$dir/busybox"
	cp "$project/test/vm/image/init.sh" "$dir/init"
	in_root modprobe --set-version "$kernel_version" --show-depends --all virtio_pci virtio_blk ext4 |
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
	in_root dracut --quiet --no-hostonly --no-compress --nostrip --no-early-microcode \
		--modules 'base bash systemd systemd-initrd dracut-systemd kernel-modules rootfs-block ignition' \
		--drivers 'virtio_blk virtio_net virtio_rng qemu_fw_cfg ext4' --force-drivers virtio_pci \
		--install /etc/systemd/system/systemd-udev-trigger.service.d/few-devices.conf \
		--install /etc/systemd/system.conf.d/slow-machine.conf \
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
mkfs.ext4 -q -L root -E lazy_itable_init=0 -d "$root" "$output/disk" 1G >/dev/null
rm -rf --one-file-system "$root"
