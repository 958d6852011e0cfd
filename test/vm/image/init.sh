#!/busybox sh
# shellcheck shell=sh
# This is the whole initramfs of a cloud-init guest. It loads the disk's drivers and starts systemd.
set -e

/busybox mount -t devtmpfs dev /dev
for module in /modules/*; do
	/busybox insmod "$module"
done
until [ -b /dev/vda ]; do
	/busybox sleep 0.1
done
/busybox mount -t ext4 /dev/vda /root
exec /busybox switch_root /root /lib/systemd/systemd
