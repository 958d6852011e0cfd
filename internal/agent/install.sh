#!/bin/sh
# This script installs Kindling's agent and checks in. It only defines functions until its last
# line, so a copy that was cut short does nothing.
#
# The part handler runs it with the argument `early`. Where the handler cannot run, cloud-init runs
# it with no argument, as the first of the config's scripts.
set -eu

# write_file UMASK PATH TEXT starts no program, because the boot waits.
write_file() {
	umask "$1"
	printf '%s' "$3" >"$2"
	umask 022
}

# unpack_file PATH BASE64 falls back on Python, which an image with cloud-init has.
unpack_file() {
	if command -v base64 >/dev/null && command -v gzip >/dev/null; then
		printf '%s' "$2" | base64 -d | gzip -d >"$1"
	else
		printf '%s' "$2" | python3 -m base64 -d | python3 -m gzip -d >"$1"
	fi
}

# enable_units TARGET PATH... makes the links that `systemctl enable` would, since systemd may be absent.
enable_units() {
	wants=/etc/systemd/system/$1.wants
	shift
	if [ ! -d "$wants" ]; then
		mkdir "$wants"
	fi
	ln -sf "$@" "$wants/"
}

install_agent() {
	umask 022
	mkdir -p /etc/kindling /etc/systemd/system
	write_agent_files
	if command -v restorecon >/dev/null; then
		restorecon -R /etc/kindling /etc/systemd/system/kindling-* /etc/systemd/system/*.wants || true
	fi
}

# main MACHINE_ID [early]
main() {
	if [ ! -e "/etc/kindling/state/$1/installed" ]; then
		install_agent
	elif [ ! -e /etc/kindling/agent.env ]; then
		# The machine was told to forget.
		return 0
	fi
	sh /etc/kindling/agent cloud-init early </dev/null
	if [ "${2-}" != early ]; then
		sh /etc/kindling/agent cloud-init hold
	fi
}
