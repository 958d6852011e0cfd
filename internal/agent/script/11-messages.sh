# shellcheck shell=sh
# This part prints messages. They all go to standard error.

say() {
	printf 'kindling: %s\n' "$*" >&2
}

# announce says something on the console too, because an operator compares the key's fingerprint there. Under
# Ignition the unit already copies the output to the console.
announce() {
	say "$*"
	#if cloud-init
	if [ -c /dev/console ]; then
		say "$*" 2>/dev/console
	fi
	#end
}

die() {
	say "$*"
	exit "$FAILED"
}

# exit_with_usage prints the indented lines of the comment at the top of this script.
exit_with_usage() {
	sed -n 's/^#   //p' "$0" >&2
	exit "$WRONG_USAGE"
}
