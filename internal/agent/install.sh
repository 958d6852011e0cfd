#!/bin/sh
# Installs Kindling's agent and checks in. Nothing runs before the last lines, so a copy that
# was cut short does nothing.
set -eu

# put MODE PATH writes standard input to PATH.
put() {
	(umask 022 && mkdir -p "${2%/*}")
	(umask 077 && cat >"$2")
	chmod "$1" "$2"
}

enable_unit() {
	(umask 022 && mkdir -p "/etc/systemd/system/$2.wants")
	ln -sf "/etc/systemd/system/$1" "/etc/systemd/system/$2.wants/$1"
}

start() {
	status=0
	sh /etc/kindling/agent checkin --hold 120 || status=$?
	# Waiting for a unit from inside cloud-final would deadlock.
	if [ -d /run/systemd/system ]; then
		systemctl daemon-reload
		systemctl start --no-block kindling-finish.service kindling-status.timer
	else
		nohup sh /etc/kindling/agent finish </dev/null >>/var/log/kindling.log 2>&1 &
	fi
	[ "$status" = 75 ] || return "$status"
}
