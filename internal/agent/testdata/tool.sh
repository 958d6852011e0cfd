#!/bin/sh
# This script stands in for every tool on the agent's PATH, through links that have the tools' names. It logs the
# command line and the environment, and then runs the real tool unless a test is better off without it.
tool=${0##*/}
printf '%s\n' "$tool $*" >>"$TEST_LOGS/commands"
export -p >>"$TEST_LOGS/environments"

case $tool in
sleep | sync | restorecon)
	# These would only make the tests slow, or need SELinux. The log shows that they were called.
	exit 0
	;;
ip)
	# Other machines can reach only the first two of these addresses.
	printf '%s\n' \
		'2: eth0    inet 192.0.2.1/24 brd 192.0.2.255 scope global dynamic eth0' \
		'2: eth0    inet6 2001:db8::1/64 scope global' \
		'2: eth0    inet6 2001:db8::ffff/64 scope global temporary dynamic' \
		'3: docker0    inet 172.17.0.1/16 brd 172.17.255.255 scope global docker0'
	exit 0
	;;
mktemp)
	# The agent then falls back to TMPDIR, so a test that runs as root stays out of /run.
	case $* in
	*/run/*) exit 1 ;;
	esac
	;;
esac

PATH=$TEST_REAL_PATH
exec "$tool" "$@"
