# shellcheck shell=sh
# This part has a function for each of the agent's commands. 00-header.sh has their usage.

command_checkin() {
	if [ $# -eq 0 ]; then
		set -- check_in_without_hold
	elif [ $# -eq 2 ] && [ "$1" = --hold ] && is_decimal_number "$2"; then
		set -- hold_for_checkin "$2"
	else
		exit_with_usage
	fi

	#if files sealed
	repair_secret_files
	#end
	if has_state checked-in; then
		remove_spent_secret
	else
		"$@" || return
		report_and_fetch_directory
	fi
	#if files sealed
	fail_if_files_were_withheld
	#end
}

# repair_secret_files clears up after a run that was killed while it wrote files. It leaves them to one that is alive.
repair_secret_files() {
	#if refresh
	if can_refresh_secrets && { has_state lock-holder || has_state swap-files; }; then
		with_lock 0 undo_interrupted_swap
		return
	fi
	#end
	if has_state lock-holder; then
		with_lock 0 discard_stages
	fi
}

# check_in_without_hold limits only the steps that follow the check-in.
check_in_without_hold() {
	ensure_checked_in || return
	start_hold 120
}

# report_and_fetch_directory takes the steps that follow a check-in, for as long as the hold lasts. Their failure is
# not the check-in's.
report_and_fetch_directory() {
	report_if_due
	#if cluster
	if has_state directory-due && [ "$(reply_value state)" != unapproved ]; then
		retry try_directory
	fi
	#end
	return 0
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
	#if files sealed
	repair_secret_files
	#end
	if is_refused_for_good; then
		report_if_due
		return 0
	fi
	#if cloud-init
	leave_time_for_hold || return
	#end
	#if files sealed
	wait_for_missing_owner
	#end
	ensure_checked_in || return
	#if scrub
	scrub_if_due
	#end
	report_if_due
	#if cluster
	if has_state directory-due; then
		retry try_directory_until_approved || return
	fi
	#end
	return 0
}

# is_refused_for_good is false after a file could not be written, since that may work by now.
is_refused_for_good() {
	#if files sealed
	has_secrets_failure && return 1
	#end
	has_state refused
}

# command_refresh repeats the status for the timer, and then fetches the secrets that have been rotated.
command_refresh() {
	#if files sealed
	repair_secret_files
	#end
	if ! has_state checked-in || has_state ended; then
		return 0
	fi
	runs_to_skip=0 next_backoff=0
	if has_state backoff; then
		read -r runs_to_skip next_backoff <"$STATE_DIR/backoff"
	fi
	if [ "${runs_to_skip:-0}" -gt 0 ]; then
		echo "$((runs_to_skip - 1)) $next_backoff" >"$STATE_DIR/backoff"
		return 0
	fi

	#if refresh
	if can_refresh_secrets; then
		refresh_under_lock
		return
	fi
	#end
	report_for_timer
}

refresh_under_lock() {
	if ! has_program flock; then
		note_secrets_failure "the secret files cannot be refreshed: add flock to the image"
		report_for_timer
		return "$FAILED"
	fi
	with_lock 60 report_and_refresh_secrets
}

# report_for_timer stops the timer's work for good only once the service says that the machine is revoked. A 401 may
# mean that it was deleted, but also that its record is being restored.
report_for_timer() {
	start_hold 60
	retry try_report "$STATE_DIR/addresses"
	refresh_result=$?
	if was_refused_with 410 "$refresh_result"; then
		set_flag ended
	elif was_refused_with 401 "$refresh_result"; then
		back_off "${next_backoff:-0}"
	else
		return "$refresh_result"
	fi
}

# back_off RUNS has the timer skip so many runs. In a row of 401s it skips 0, 1, 2, 4 and so on, but never more than
# fit into four hours. A machine with no timer skips none.
back_off() {
	most_runs=0
	if [ "$STATUS_INTERVAL" -gt 0 ]; then
		most_runs=$((4 * 3600 / STATUS_INTERVAL))
	fi
	skipped_runs=$(($1 < most_runs ? $1 : most_runs))
	echo "$skipped_runs $((skipped_runs > 0 ? skipped_runs * 2 : 1))" >"$STATE_DIR/backoff"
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
	format=json wanted_members='' directory_hold=''
	while [ $# -gt 0 ]; do
		if [ "$1" = --format ] && [ $# -ge 2 ]; then
			format=$2
		elif [ "$1" = --wait ] && is_from_one_to 10000 "${2-}"; then
			wanted_members=$2
		elif [ "$1" = --hold ] && is_from_one_to 86400 "${2-}"; then
			directory_hold=$2
		else
			exit_with_usage
		fi
		shift 2
	done
	case $format in
	json) printed_file=directory.json ;;
	hosts | known_hosts) printed_file=$format ;;
	*) exit_with_usage ;;
	esac

	require_checkin
	if [ -n "$wanted_members" ]; then
		wait_for_members "$wanted_members" "${directory_hold:-1800}" || return
	else
		start_hold "${directory_hold:-60}"
		retry try_directory || return
	fi
	if [ "$format" != json ] && ! got_hosts_files; then
		return "$FAILED"
	fi
	cat "$AGENT_DIR/$printed_file"
}

# is_from_one_to MOST TEXT looks at the length first, because the shell's numbers overflow.
is_from_one_to() {
	is_decimal_number "$2" && [ "${#2}" -le "${#1}" ] && [ "$2" -ge 1 ] && [ "$2" -le "$1" ]
}

# wait_for_members MEMBERS SECONDS
wait_for_members() {
	start_hold "$2"
	retry try_directory_of_size "$1"
	wait_result=$?
	if [ "$wait_result" -eq "$TRY_AGAIN" ]; then
		say "gave up waiting for $1 members within $2 seconds: start the others, or give a longer --hold"
	fi
	return "$wait_result"
}

require_checkin() {
	if ! has_state checked-in; then
		die "this machine has not checked in: see \`sh $0 checkin\`"
	fi
}
