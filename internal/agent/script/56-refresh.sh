# shellcheck shell=sh
# This part asks for the secrets that have been rotated.

# report_and_refresh_secrets runs under the lock. It makes one request if nothing has changed.
report_and_refresh_secrets() {
	if ! undo_interrupted_swap; then
		report_for_timer
		return "$FAILED"
	fi
	report_for_timer || return
	if [ "$(reply_value refresh)" != due ]; then
		withdraw_secrets_failure
		return
	fi

	start_hold 60
	retry try_fetch_rotated_secrets
	fetch_result=$?
	if was_refused_with 429 "$fetch_result" || [ "$fetch_result" -eq "$TRY_AGAIN" ]; then
		return "$TRY_AGAIN"
	elif was_refused_with 410 "$fetch_result" || was_refused_with 401 "$fetch_result"; then
		# The report gets the same answer if it is about the machine, and knows what to do about it.
		note_secrets_failure "the service does not accept this machine's key for a refresh"
	elif [ "$fetch_result" -ne 0 ]; then
		note_secrets_failure "the refresh was refused: $(print_problem_detail)"
	else
		swap_secret_files
	fi

	report_for_timer
	last_report_result=$?
	if has_secrets_failure && ! has_state ended && ! has_state backoff; then
		return "$FAILED"
	fi
	return "$last_report_result"
}

# withdraw_secrets_failure acts when nothing is due any more, as after a secret was set back to the machine's version.
withdraw_secrets_failure() {
	if has_secrets_failure && [ "$HTTP_STATUS" = 200 ]; then
		clear_secrets_failure
		report_for_timer
	fi
}

try_fetch_rotated_secrets() {
	CREDENTIALS=$(printf '"machine":"%s","key":"%s"' "$KINDLING_MACHINE_NAME" "$(print_machine_key)")
	run_proof_step prepare >"$WORK_DIR/proof" || return
	refresh_body="{$CREDENTIALS,\"proof\":\"$PROOF\",\"secretVersions\":{$(print_secret_versions)}}"
	call_service POST "/v1/refresh$ROUTE_SUFFIX" "$refresh_body" <"$WORK_DIR/proof"
	refresh_call_result=$?
	if [ "$refresh_call_result" -eq "$TRY_AGAIN" ]; then
		run_proof_step explain_retry
	fi
	return "$refresh_call_result"
}

# print_secret_versions prints the members of a JSON object. It leaves out a file that is gone, so that it comes again.
print_secret_versions() {
	secret_versions=$(for_each_secret_file "$STATE_DIR/secret-files" print_secret_version)
	printf '%s' "${secret_versions#,}"
}

print_secret_version() {
	if [ "$SECRET_VERSION" != - ] && [ -f "$SECRET_PATH" ] && [ ! -L "$SECRET_PATH" ]; then
		printf ',"%s":"%s"' "$(printf '%s' "$SECRET_PATH" | sed 's/["\\]/\\&/g')" "$SECRET_VERSION"
	fi
}
