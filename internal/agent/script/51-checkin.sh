# shellcheck shell=sh
# This part checks in. The check-in spends the machine's token, binds the machine key and purges the bundle.

last_announcement=''

# This is `yes` while cloud-init has not come to the config's scripts, and may still add users, mounts and packages.
CHECKIN_IS_EARLY=no

is_early() {
	[ "$CHECKIN_IS_EARLY" = yes ]
}

# ensure_checked_in returns 0 with the machine checked in, or else the result of the last try. While it is early, 0
# may also mean that the bundle is purged and the check-in is to be repeated.
ensure_checked_in() {
	if has_state checked-in; then
		remove_spent_secret
		return 0
	fi
	retry try_find_curl || return
	#if role trust
	run_proof_step require_tools
	#end
	#if sealed
	if sealed_config_is_due; then
		require_sealing_tools
	fi
	#end
	checkin_secret=$(print_first_line "$AGENT_DIR/checkin-secret")
	if [ -z "$checkin_secret" ]; then
		# Another run of the agent may have checked in and removed it just now.
		has_state checked-in || die "the check-in secret is missing"
	fi
	# After the purge, this disk has the only copy of the config.
	flush_disks_once
	ensure_machine_key
	machine_key=$(print_machine_key)
	if [ -z "$machine_key" ]; then
		die "cannot write the machine key: is $AGENT_DIR full or read-only?"
	fi

	retry try_checkin "$checkin_secret" "$machine_key"
	checkin_result=$?
	if [ "$checkin_result" -eq "$FAILED" ]; then
		set_flag refused
		#if files sealed
		report_secrets_failure
		#end
	elif [ "$checkin_result" -eq "$TRY_AGAIN" ]; then
		say "no final answer yet; the boot goes on"
	fi
	return "$checkin_result"
}

# report_secrets_failure puts a failure to write into the timeline, since nobody may be able to log in to the machine.
report_secrets_failure() {
	if has_secrets_failure; then
		set_flag report-due
		start_hold 20
		report_if_due
	fi
}

try_find_curl() {
	if ! has_program curl; then
		return "$TRY_AGAIN"
	fi
}

# hold_for_checkin SECONDS is ensure_checked_in for a caller that keeps the boot waiting.
hold_for_checkin() {
	if ! has_state checked-in && ! has_program curl; then
		# What is held may be what installs curl, so only the background waits for it.
		say "curl is missing, so the check-in waits in the background until it is installed"
		#if files sealed
		if sealed_config_is_due; then
			die "the sealed config cannot be received in time: add curl to the image"
		elif [ -n "$AWAITS_SECRET_FILES" ]; then
			die "the secret files cannot be written in time: add curl to the image"
		fi
		#end
		return "$TRY_AGAIN"
	fi
	# The hold does not limit the wait for secret files or a sealed config, because what needs them must not start
	# without them.
	#if files sealed
	if awaits_release; then
		ensure_checked_in || return
		# The remaining steps have a hold, since `agent finish` takes up whatever they leave undone.
		start_hold "$1"
		return
	fi
	#end
	start_hold "$1"
	ensure_checked_in
}

# try_checkin CHECKIN_SECRET MACHINE_KEY
try_checkin() {
	# Another run of the agent may have checked in while this one paused.
	if has_state checked-in; then
		return 0
	fi
	#if tpm
	try_bind_attestation_key "$1" || return
	#end
	#if files sealed
	failure_before=$(print_secrets_failure)
	#end
	take_release "$1" "$2"
	release_result=$?

	if [ "$release_result" -eq 0 ]; then
		end_checkin
	#if files sealed
	elif [ "$release_result" -eq "$TRY_AGAIN" ] && [ "$(print_secrets_failure)" != "$failure_before" ]; then
		try_report "$STATE_DIR/addresses"
		return "$TRY_AGAIN"
	elif awaits_release; then
		return "$release_result"
	#end
	elif was_refused_with 401 "$release_result"; then
		# An earlier try may have checked in and lost its reply, and the key that signed the secret may have been
		# retired since. If so, the service accepts a report with the machine key.
		try_report "$STATE_DIR/addresses" || return
		record_checkin
	else
		return "$release_result"
	fi
}

# end_checkin follows a check-in that has brought all that it can.
end_checkin() {
	#if files tpm
	if must_repeat_checkin; then
		set_flag purged
		return 0
	fi
	#end
	record_checkin || return
	#if files
	if has_state secret-files; then
		reload_early_units
	fi
	#end
}

# awaits_release tests whether the check-in is to bring something that the boot cannot do without.
awaits_release() {
	[ -n "$AWAITS_SECRET_FILES" ] || sealed_config_is_due
}

# take_release CHECKIN_SECRET MACHINE_KEY checks in, as often as it takes to get what the service releases. The
# sealed config comes first, so that the secret files are the last to be written.
take_release() {
	#if sealed
	if sealed_config_is_due; then
		receive_sealed_config "$1" "$2" || return
		if [ -z "$AWAITS_SECRET_FILES" ] || sealed_config_is_due || must_repeat_checkin; then
			return 0
		fi
	fi
	#end
	send_checkin "$1" "$2" || return
	#if sealed
	# An earlier run stored the sealed config, and was cut short before it could confirm that.
	if [ -z "$AWAITS_SECRET_FILES" ] && [ "$(reply_value files)" = released ]; then
		confirm_release
		return 0
	fi
	#end
	#if files
	if ! must_repeat_checkin; then
		receive_secret_files
	fi
	#end
}

# send_checkin CHECKIN_SECRET MACHINE_KEY [SEALED_FROM] checks in once, with a new proof.
send_checkin() {
	CREDENTIALS=$(printf '"secret":"%s","key":"%s"' "$1" "$2")
	: >"$WORK_DIR/proof"
	#if role trust
	run_proof_step prepare >"$WORK_DIR/proof" || return
	#end
	#if sealed
	usual_time_limit=$CALL_TIME_LIMIT
	if [ -n "${3-}" ]; then
		CALL_TIME_LIMIT=$PIECE_TIME_LIMIT
		printf '%b\n' "$PIECE_OPTIONS" >>"$WORK_DIR/proof"
	fi
	#end
	call_service POST "/v1/checkin$ROUTE_SUFFIX" "$(print_checkin_body "${3-}")" <"$WORK_DIR/proof"
	call_result=$?
	#if sealed
	CALL_TIME_LIMIT=$usual_time_limit
	#end

	if [ "$call_result" -eq 0 ]; then
		announce_machine_state
	#if role trust
	elif [ "$call_result" -eq "$TRY_AGAIN" ]; then
		run_proof_step explain_retry
	#end
	fi
	return "$call_result"
}

# must_repeat_checkin tests whether a step has to wait for later in the boot. Secret files do, because their folders
# may not be mounted yet.
must_repeat_checkin() {
	is_early && ! has_state withheld && { [ -n "$AWAITS_SECRET_FILES" ] || attestation_is_due; }
}

# print_checkin_body SEALED_FROM takes an empty argument unless a piece of the sealed config is wanted.
print_checkin_body() {
	printf '{%s,' "$CREDENTIALS"
	#if trust
	if [ -n "$PROOF" ]; then
		printf '"proof":"%s",' "$PROOF"
	fi
	#end
	#if sealed
	if [ -n "$1" ]; then
		printf '"sealedFrom":%s,' "$1"
	fi
	#end
	printf '"status":{%s}}' "$(print_status_fields "$STATE_DIR/addresses")"
}

# announce_machine_state speaks only when there is a change, since a machine may ask many times before it is approved.
announce_machine_state() {
	announcement="$KINDLING_MACHINE_NAME is $(reply_value state); key fingerprint $(reply_value fingerprint)"
	if [ "$announcement" != "$last_announcement" ]; then
		announce "$announcement"
	fi
	last_announcement=$announcement
}

# record_checkin notes on the disk that the check-in is complete. The other flags are flushed first, so that a power
# cut cannot leave a machine that is checked in and has forgotten what is still due.
record_checkin() {
	#if cluster
	if [ -n "$KINDLING_CLUSTER" ]; then
		set_flag directory-due
	fi
	#end
	sync_paths "$STATE_DIR"
	# With `:` in place of `true`, a file that cannot be written would end the shell.
	true >"$STATE_DIR/checked-in" || return "$TRY_AGAIN"
	remove_state refused
	#if cloud-init
	remove_state purged
	#end
	remove_spent_secret
}

# remove_spent_secret flushes the flag first, so that a power cut cannot leave the machine with neither.
remove_spent_secret() {
	if [ -e "$AGENT_DIR/checkin-secret" ]; then
		sync_paths "$STATE_DIR/checked-in" "$STATE_DIR"
		rm -f "$AGENT_DIR/checkin-secret"
		sync_paths "$AGENT_DIR"
	fi
}

fail_if_files_were_withheld() {
	if has_state withheld && sealed_config_is_due; then
		die "the sealed config was withheld: $(cat "$STATE_DIR/withheld")"
	elif has_state withheld; then
		die "the secret files were withheld: $(cat "$STATE_DIR/withheld")"
	fi
}
