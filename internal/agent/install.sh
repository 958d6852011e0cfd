#!/bin/sh
# This script installs Kindling's agent and checks in. It only defines functions until its last
# lines, so a copy that was cut short does nothing.
set -eu

# The agent exits with this status when it still has no final answer at the end of the hold.
readonly TRY_AGAIN=75

# make_folder PATH makes a folder and its parents, open to everyone.
make_folder() {
	(
		umask 022
		mkdir -p "$1"
	)
}

# write_file MODE PATH writes standard input to PATH. A new file is private until it has its mode,
# because it may hold a secret.
write_file() {
	make_folder "${2%/*}"
	(
		umask 077
		cat >"$2"
	)
	chmod "$1" "$2"
}

# enable_unit UNIT TARGET makes the link that `systemctl enable` would, since systemd may be absent.
enable_unit() {
	make_folder "/etc/systemd/system/$2.wants"
	ln -sf "/etc/systemd/system/$1" "/etc/systemd/system/$2.wants/$1"
}

# start_agent checks in, and leaves the rest to the background. An outage does not fail the boot,
# because the background goes on trying.
start_agent() {
	set +e
	sh /etc/kindling/agent checkin --hold 120
	checkin_result=$?
	set -e
	if [ -d /run/systemd/system ]; then
		systemctl daemon-reload
		# This script runs inside cloud-final.service, where waiting for a unit would deadlock.
		systemctl start --no-block kindling-finish.service kindling-status.timer
	else
		nohup sh /etc/kindling/agent finish </dev/null >>/var/log/kindling.log 2>&1 &
	fi
	if [ "$checkin_result" -ne "$TRY_AGAIN" ]; then
		return "$checkin_result"
	fi
}
