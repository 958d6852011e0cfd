# shellcheck shell=sh
# This part has a function for each of the agent's commands. 00-header.sh has their usage.

command_checkin() {
	if [ $# -eq 0 ]; then
		hold_seconds=120
	elif [ $# -eq 2 ] && [ "$1" = --hold ] && is_decimal_number "$2"; then
		hold_seconds=$2
		# The hold does not limit the wait for secret files, because what needs one must not start without it.
		if [ -z "$AWAITS_SECRET_FILES" ]; then
			start_hold "$hold_seconds"
		fi
	else
		exit_with_usage
	fi

	if ! has_state checked-in; then
		ensure_checked_in || return
		# The remaining steps always have a hold, since `agent finish` takes up whatever they leave undone.
		if ! has_hold; then
			start_hold "$hold_seconds"
		fi
		report_if_due
		if has_state directory-due && [ "$(reply_field state)" != unapproved ]; then
			retry try_directory
		fi
	fi
	if has_state withheld; then
		die "the secret files were withheld: $(cat "$STATE_DIR/withheld")"
	fi
}

# is_decimal_number refuses a leading zero, because the shell would read such a number as octal.
is_decimal_number() {
	case $1 in
	'' | *[!0-9]* | 0?*) false ;;
	*) true ;;
	esac
}

# command_finish runs in the background at every boot, with no hold, and does whatever is still due.
command_finish() {
	if has_state refused; then
		return 0
	fi
	ensure_checked_in || return
	scrub_if_due
	report_if_due
	if has_state directory-due; then
		retry try_directory_until_approved
	fi
}

# command_refresh repeats the status for the timer. It stops for good once the machine is revoked or deleted.
command_refresh() {
	if ! has_state checked-in || has_state ended; then
		return 0
	fi
	start_hold 60
	retry try_report "$STATE_DIR/addresses"
	refresh_result=$?
	if was_refused_with 401 "$refresh_result" || was_refused_with 410 "$refresh_result"; then
		set_flag ended
		return 0
	fi
	return "$refresh_result"
}

command_status() {
	apply_status_options "$@" || return
	require_checkin
	start_hold 60
	if [ ! -f "$WORK_DIR/addresses" ]; then
		retry try_report "$STATE_DIR/addresses"
		return
	fi
	retry try_report "$WORK_DIR/addresses"
	report_result=$?
	# Addresses that the service refused are not kept, or it would refuse every later report too.
	if [ "$report_result" -ne "$FAILED" ]; then
		save_file "$STATE_DIR/addresses" 600 <"$WORK_DIR/addresses"
	fi
	return "$report_result"
}

# apply_status_options stores or clears the failure at once, and gathers new addresses in WORK_DIR.
apply_status_options() {
	while [ $# -gt 0 ]; do
		if [ "$1" = --ok ]; then
			remove_state failed || return
			shift
		elif [ "$1" = --failed ] && [ -n "${2-}" ]; then
			printf '%s' "$2" >"$STATE_DIR/failed"
			shift 2
		elif [ "$1" = --address ] && [ -n "${2-}" ]; then
			gather_address "$2"
			shift 2
		else
			exit_with_usage
		fi
	done
}

# gather_address ADDRESS adds to the new addresses. `auto` empties them, so that the agent detects its own again.
gather_address() {
	case $1 in
	auto) : >"$WORK_DIR/addresses" ;;
	*[!0-9A-Fa-f.:]*) die "--address takes one IP address, with no prefix length" ;;
	*) printf '%s\n' "$1" >>"$WORK_DIR/addresses" ;;
	esac
}

command_directory() {
	if [ $# -eq 0 ]; then
		format=json
	elif [ $# -eq 2 ] && [ "$1" = --format ]; then
		format=$2
	else
		exit_with_usage
	fi
	case $format in
	json) printed_file=directory.json ;;
	hosts | known_hosts) printed_file=$format ;;
	*) exit_with_usage ;;
	esac

	require_checkin
	start_hold 60
	retry try_directory || return
	if [ "$format" != json ] && ! got_hosts_files; then
		return "$FAILED"
	fi
	cat "$AGENT_DIR/$printed_file"
}

require_checkin() {
	if ! has_state checked-in; then
		die "this machine has not checked in: see \`sh $0 checkin\`"
	fi
}
