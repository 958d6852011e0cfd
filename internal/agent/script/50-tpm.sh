# shellcheck shell=sh
# This part makes an attestation key in the machine's TPM, and binds it to the machine's record before the check-in.

# try_bind_attestation_key CHECKIN_SECRET returns 0 or TRY_AGAIN. Neither a refusal nor a missing TPM stops the
# check-in, because not every machine has a TPM.
try_bind_attestation_key() {
	if ! attestation_is_due; then
		return 0
	fi
	# The config may be about to install the tools.
	if is_early && ! has_program tpm2_createek; then
		return 0
	fi
	ensure_attestation_key >/dev/null 2>"$WORK_DIR/tpm.log"
	tpm_result=$?
	if [ "$tpm_result" -eq 0 ]; then
		send_attestation_key "$1" || return
	else
		tpm_error=$(tail -n 1 "$WORK_DIR/tpm.log")
		say "going on without an attestation key, for want of a TPM or of tpm2-tools: $tpm_error"
	fi
	set_flag attested
}

attestation_is_due() {
	[ -n "$USES_TPM" ] && ! has_state attested
}

# ensure_attestation_key makes a key under the endorsement key, unless there is one. The copy in STATE_DIR is saved
# last, because it is what shows that the key is whole.
ensure_attestation_key() {
	if [ -s "$STATE_DIR/ak.pub" ]; then
		return 0
	fi
	tpm2_createek --key-algorithm rsa --ek-context "$WORK_DIR/ek.ctx" || return
	tpm2_flushcontext --transient-object || return
	tpm2_createak --ek-context "$WORK_DIR/ek.ctx" --ak-context "$WORK_DIR/ak.ctx" \
		--key-algorithm rsa --hash-algorithm sha256 --signing-algorithm rsassa \
		--public "$WORK_DIR/ak.pub" --private "$WORK_DIR/ak.priv" || return
	tpm2_flushcontext --transient-object || return
	save_file "$AGENT_DIR/ak.priv" 600 <"$WORK_DIR/ak.priv" || return
	save_file "$AGENT_DIR/ak.pub" 644 <"$WORK_DIR/ak.pub" || return
	save_file "$STATE_DIR/ak.pub" 600 <"$WORK_DIR/ak.pub"
}

# send_attestation_key CHECKIN_SECRET returns 0 once the service has given a final answer, whichever it is.
send_attestation_key() {
	public_key=$(base64 <"$STATE_DIR/ak.pub" | tr -d '\n')
	call_service PUT /v1/attestation-key "{\"secret\":\"$1\",\"public\":\"$public_key\"}" </dev/null
	bind_result=$?
	if [ "$bind_result" -eq "$TRY_AGAIN" ]; then
		return "$TRY_AGAIN"
	elif [ "$bind_result" -eq 0 ]; then
		say "attestation key $(reply_field fingerprint) is bound"
	fi
}
