# shellcheck shell=sh
# This part checks in. The check-in spends the machine's token, binds the machine key and purges the bundle.

last_announcement=''

# ensure_checked_in returns 0 with the machine checked in, or else the result of the last try.
ensure_checked_in() {
	if has_state checked-in; then
		return 0
	fi
	if ! command -v curl >/dev/null; then
		die "curl is missing: add it to the image"
	fi
	run_proof_step require_tools
	checkin_secret=$(cat "$AGENT_DIR/checkin-secret") || die "the check-in secret is missing"
	ensure_machine_key
	machine_key=$(print_machine_key) || die "cannot write the machine key: is $AGENT_DIR full or read-only?"

	retry try_checkin "$checkin_secret" "$machine_key"
	checkin_result=$?
	if [ "$checkin_result" -eq "$FAILED" ]; then
		set_flag refused
	elif [ "$checkin_result" -eq "$TRY_AGAIN" ]; then
		say "no final answer yet; the boot goes on"
	fi
	return "$checkin_result"
}

# try_checkin CHECKIN_SECRET MACHINE_KEY
try_checkin() {
	# Another run of the agent may have checked in while this one paused.
	if has_state checked-in; then
		return 0
	fi
	try_bind_attestation_key "$1" || return
	run_proof_step prepare >"$WORK_DIR/proof" || return
	call_service POST "$CHECKIN_PATH" "$(print_checkin_body "$1" "$2")" <"$WORK_DIR/proof"
	call_result=$?

	if [ "$call_result" -eq 0 ]; then
		announce_machine_state
		receive_secret_files || return
		record_checkin
	elif [ "$call_result" -eq "$TRY_AGAIN" ]; then
		run_proof_step explain_retry
		return "$TRY_AGAIN"
	elif was_refused_with 401 "$call_result" && [ -z "$AWAITS_SECRET_FILES" ]; then
		# An earlier try may have checked in and lost its reply, and the key that signed the secret may have been
		# retired since. If so, the service accepts a report with the machine key.
		try_report "$STATE_DIR/addresses" || return
		record_checkin
	else
		return "$FAILED"
	fi
}

# print_checkin_body CHECKIN_SECRET MACHINE_KEY
print_checkin_body() {
	printf '{"secret":"%s","key":"%s","status":{%s}}' "$1" "$2" "$(print_status_fields "$STATE_DIR/addresses")"
}

# announce_machine_state speaks only when there is a change, since a machine may ask many times before it is approved.
announce_machine_state() {
	announcement="$KINDLING_MACHINE_NAME is $(reply_field state); key fingerprint $(reply_field fingerprint)"
	if [ "$announcement" != "$last_announcement" ]; then
		announce "$announcement"
	fi
	last_announcement=$announcement
}

# record_checkin notes on the disk that the check-in is complete. The other flags are flushed first, so that a power
# cut cannot leave a machine that is checked in and has forgotten what is still due.
record_checkin() {
	if [ -n "$KINDLING_CLUSTER" ]; then
		set_flag directory-due
	fi
	sync_paths "$STATE_DIR"
	save_file "$STATE_DIR/checked-in" 600 </dev/null || return "$TRY_AGAIN"
	rm -f "$AGENT_DIR/checkin-secret" "$STATE_DIR/refused"
}
