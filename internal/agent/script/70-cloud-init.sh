# shellcheck shell=sh
# This part fits the check-in into cloud-init's boot, in two steps. The early step runs before any of the config's
# code, and keeps the boot waiting for a few seconds at most. The hold runs before the config's scripts, and only if
# the early step left something that they may need. For a sealed config the early step waits as long as it takes,
# since there is nothing to run without it.

# cloud-init runs this folder's scripts in the order of their names, and lets no part's name begin with a `!`.
readonly HOLD_LINK='/var/lib/cloud/instance/scripts/!kindling-hold'

# This is how many seconds the background leaves to the hold, in a boot that may never come to it.
readonly LONGEST_WAIT_FOR_HOLD=1800

command_cloud_init() {
	case $* in
	early) take_early_step ;;
	hold) take_hold_step ;;
	*) exit_with_usage ;;
	esac
}

# take_early_step runs at every boot. A failed check-in does not fail it, because the later steps try again.
take_early_step() {
	if has_state outcome; then
		# The units are enabled by now, and do whatever is left.
		return 0
	fi
	begin_provisioning
	flush_disks_once
	set_flag installed
	if has_program curl && ! has_state refused && ! has_state purged; then
		# The subshell keeps a fatal error from ending this step.
		(check_in_early)
	fi
	#if sealed
	if sealed_config_is_due; then
		announce "the sealed config did not come: $(print_why_still_sealed)"
		start_background
		return
	fi
	#end
	if ! has_state checked-in || has_state directory-due; then
		set_flag hold-due
		# A link to a script under /etc runs even if /var is mounted noexec.
		ln -sf "$AGENT_DIR/hold" "$HOLD_LINK" || return
	fi
	start_background
}

check_in_early() {
	CHECKIN_IS_EARLY=yes
	#if sealed
	if sealed_config_is_due; then
		announce "the boot waits for its sealed config"
		ensure_checked_in
		return
	fi
	#end
	start_hold 10
	ensure_checked_in
}

print_why_still_sealed() {
	if has_state withheld; then
		echo "it was withheld: $(cat "$STATE_DIR/withheld")"
	elif ! has_program curl; then
		echo "curl is missing: add it to the image"
	elif has_state refused && [ -f "$WORK_DIR/reply" ] && [ -n "$(print_problem_detail)" ]; then
		echo "the check-in was refused: $(print_problem_detail)"
	else
		echo "the check-in failed: see /var/log/cloud-init-output.log"
	fi
}

start_background() {
	if ! has_systemd; then
		nohup sh "$AGENT_DIR/agent" finish </dev/null >>/var/log/kindling.log 2>&1 &
		nohup sh "$AGENT_DIR/agent" outcome </dev/null >>/var/log/kindling.log 2>&1 &
		return 0
	fi
	set -- kindling-shutdown.service kindling-outcome.service
	if [ "$STATUS_INTERVAL" -gt 0 ]; then
		set -- "$@" kindling-status.timer
	fi
	if has_state hold-due || [ -n "$SCRUB_TARGETS" ]; then
		set -- "$@" kindling-finish.service
	fi
	# This runs inside one of cloud-init's units, where waiting for another would deadlock.
	systemctl start --no-block "$@"
}

# take_hold_step does not fail for an outage, because the background goes on trying.
take_hold_step() {
	prepare_for_scripts
	hold_result=$?
	call_off_hold
	if [ "$hold_result" -ne 0 ] && [ "$hold_result" -ne "$TRY_AGAIN" ]; then
		return "$hold_result"
	fi
	#if files sealed
	fail_if_files_were_withheld
	#end
}

prepare_for_scripts() {
	hold_for_checkin 120 || return
	#if cluster
	if has_state directory-due; then
		# The early check-in had no SSH host key, and the directory should have this machine's.
		set_flag report-due
	fi
	#end
	report_and_fetch_directory
}

call_off_hold() {
	remove_state hold-due
	remove_hold_link
}

remove_hold_link() {
	if [ -L "$HOLD_LINK" ]; then
		rm -f "$HOLD_LINK"
	fi
}

# leave_time_for_hold has the background go on with the early step, and leaves the rest to the hold. It returns once
# the hold has run, or will not run.
leave_time_for_hold() {
	if ! has_state hold-due; then
		return 0
	fi
	if ! has_state purged; then
		CHECKIN_IS_EARLY=yes
		ensure_checked_in || return
		# shellcheck disable=SC2034 # The check-in reads it.
		CHECKIN_IS_EARLY=no
	fi
	seconds_waited=0
	while has_state hold-due && [ "$seconds_waited" -lt "$LONGEST_WAIT_FOR_HOLD" ]; do
		if ! cloud_init_is_running "$seconds_waited"; then
			call_off_hold
			return 0
		fi
		sleep 1
		seconds_waited=$((seconds_waited + 1))
	done
}

wait_for_cloud_init() {
	polls=0
	while cloud_init_is_running "$polls"; do
		sleep 1
		polls=$((polls + 1))
	done
}

# cloud_init_is_running POLLS goes by the file that cloud-init writes last. One that was killed writes none, so every
# thirtieth poll asks systemd too.
cloud_init_is_running() {
	if [ ! -d /run/cloud-init ] || [ -e /run/cloud-init/disabled ] || [ -e /run/cloud-init/result.json ]; then
		return 1
	fi
	if [ $(($1 % 30)) -eq 0 ] && has_systemd; then
		case $(systemctl is-active cloud-final.service) in
		active | failed) return 1 ;;
		esac
	fi
}
