# shellcheck shell=sh
# This part finds out how applying the config ended, and reports it. A config may take several boots, so the steps
# that failed are gathered until one boot runs to its end. Only their names are kept, never their output.

command_outcome() {
	case $* in
	'') await_and_report_outcome ;;
	--stopping) note_shutdown ;;
	*) exit_with_usage ;;
	esac
}

await_and_report_outcome() {
	if has_state outcome; then
		return 0
	fi
	#if cloud-init
	if ! has_systemd; then
		trap 'note_shutdown; exit "$INTERRUPTED"' TERM
	fi
	#end
	ensure_outcome || return
	report_outcome
}

# ensure_outcome waits for the end of the boot, unless the outcome is known.
ensure_outcome() {
	if has_state outcome; then
		return 0
	fi
	#if cloud-init
	wait_for_cloud_init
	gather_failed_modules
	#end
	#if ignition
	begin_provisioning
	sync_paths "$STATE_DIR"
	wait_for_units
	gather_failed_units
	#end
	record_outcome
}

# begin_provisioning is called once in each boot until there is an outcome. If it finds its own flag, the last boot
# was cut short.
begin_provisioning() {
	if ! has_state provisioning; then
		set_flag provisioning
	#if cloud-init
	elif has_begun_module; then
		add_failed_step interrupted
	#end
	#if ignition
	else
		set_flag cut
	#end
	fi
}

add_failed_step() {
	echo "$1" >>"$STATE_DIR/failed-steps"
}

# record_outcome flushes the disks first, so that no power cut can undo an `ok`.
record_outcome() {
	outcome=ok
	if [ -s "$STATE_DIR/failed-steps" ]; then
		outcome=failed
	fi
	sync
	echo "$outcome" | save_news outcome
}

# report_outcome leaves it to the check-in to send the outcome, if that is still to come.
report_outcome() {
	if has_state checked-in; then
		retry try_report "$STATE_DIR/addresses"
	#if files sealed
	elif has_secrets_failure; then
		retry try_report "$STATE_DIR/addresses"
	#end
	fi
}

# note_shutdown keeps what this boot found, and tells the next that this one was not cut short.
note_shutdown() {
	#if cloud-init
	if ! has_state outcome; then
		note_cloud_init_shutdown
	fi
	#end
	if ! has_state outcome; then
		remove_state provisioning
	elif has_state report-due; then
		# The config may have powered the machine off for good.
		start_hold 5
		report_outcome
	fi
}

# print_failed_steps prints each name once. It leaves out any that the service would refuse, with the whole report.
print_failed_steps() {
	if [ -s "$STATE_DIR/failed-steps" ]; then
		grep -x '[A-Za-z0-9:_.@\\-]\{1,\}' "$STATE_DIR/failed-steps" | sort -u
	fi
}
